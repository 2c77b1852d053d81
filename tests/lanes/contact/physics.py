"""Writes takes of an SO-101 under MuJoCo's physics: it presses, wipes, bumps and grasps.

usage: physics.py MODEL.xml FIRST_SEED COUNT OUT.npz
"""

import sys

import mujoco
import numpy as np

RATE_HZ, SECONDS, STEP_S = 30, 14, 1 / 600
HOME = np.array([0, -0.9, 0.9, 0.9, 0])
COUNT_RAD = 2 * np.pi / 4096
OPEN_RAD = 1.6


def build(file, rng):
    spec = mujoco.MjSpec.from_file(file)
    spec.option.timestep, spec.option.integrator = STEP_S, mujoco.mjtIntegrator.mjINT_IMPLICITFAST
    for geom in spec.geoms:
        geom.contype = geom.conaffinity = 0
    rough = {"friction": [rng.uniform(0.2, 1), 0.005, 0.0001]}
    tip = spec.site("gripperframe").pos
    spec.body("gripper").add_geom(size=[0.008] * 3, pos=tip, mass=rng.uniform(0, 0.15), **rough)
    spec.worldbody.add_geom(type=mujoco.mjtGeom.mjGEOM_PLANE, size=[1, 1, 1], **rough)
    # A low wall at the edge of the work, which a reach may run into.
    wall = {"size": [0.2, 0.01, 0.05], "pos": [0.25, rng.choice([-1, 1]) * 0.125, 0.05]}
    spec.worldbody.add_geom(type=mujoco.mjtGeom.mjGEOM_BOX, **wall, **rough)
    model = spec.compile()
    gain = rng.uniform(10, 60)
    model.actuator_gainprm[:, 0], model.actuator_biasprm[:, 1] = gain, -gain
    model.actuator_biasprm[:, 2] = -gain * rng.uniform(0, 0.05)
    model.actuator_forcerange[:] = np.array([-1, 1]) * rng.uniform(1.6, 3)
    model.dof_frictionloss[:] = rng.uniform(0.03, 0.3)
    return model


def reach(model, start, target):
    data, jacobian = mujoco.MjData(model), np.zeros((3, model.nv))
    data.qpos[:5], site = start, model.site("gripperframe").id
    for _ in range(30):
        mujoco.mj_forward(model, data)
        mujoco.mj_jacSite(model, data, jacobian, None, site)
        step = np.linalg.pinv(jacobian[:, :4]) @ (target - data.site_xpos[site])
        data.qpos[:4] = (data.qpos[:4] + 0.5 * step).clip(*(0.95 * model.jnt_range[:4].T))
    return data.qpos[:5].copy()


def plan(model, rng):
    """Waypoints: how long the move takes, and the angles with the gripper's opening."""
    angles, opening = HOME, 0.05
    yield 0, [*angles, opening]
    while True:
        spot = np.array([rng.uniform(0.16, 0.28), rng.uniform(-0.1, 0.1), 0])
        depth_m = rng.uniform(0, 0.05)
        steps = [(0, 0, 0.1), (0, 0, -depth_m), (0, 0, -depth_m * rng.uniform(0.5, 1))]
        match rng.integers(3):
            case 0:
                steps += [(*rng.uniform(-0.04, 0.04, 2), -depth_m) for _ in range(rng.integers(5))]
            case 1:
                steps += [(0, np.sign(spot[1]) * 0.15 - spot[1], 0.02), (0, 0, 0.02)]
        for index, step in enumerate([*steps, (0, 0, 0.12)]):
            angles = reach(model, angles, spot + step)
            if index == 0:
                angles[4] = rng.uniform(-0.8, 0.8)
            if index == 2 or opening == 0.05:
                opening = rng.uniform(0.4, 0.9) if opening < 0.2 else rng.uniform(0, 0.1)
            yield rng.uniform(0.5, 1.5), [*angles, opening]


def take(file, seed):
    rng = np.random.default_rng(seed)
    model, time_s = build(file, rng), np.arange(RATE_HZ * SECONDS) / RATE_HZ
    waypoints = plan(model, rng)
    (now_s, last), action = next(waypoints), np.zeros((len(time_s), 6))
    action += last
    while now_s < SECONDS:
        length_s, values = next(waypoints)
        share = ((time_s - now_s) / length_s).clip(0, 1)[:, None]
        action += np.subtract(values, last) * share**3 * (10 - 15 * share + 6 * share**2)
        now_s, last = now_s + length_s + rng.exponential(0.2), values
    action[:, :5] += 0.004 * np.sin(np.outer(time_s, rng.uniform(3, 12, 5)))
    action[:, 5] *= OPEN_RAD
    action = np.rint(action / COUNT_RAD) * COUNT_RAD
    data, state, width = mujoco.MjData(model), [], rng.uniform(0.15, 0.35) * OPEN_RAD
    data.qpos[:] = action[0]
    for row in range(len(time_s)):
        state.append(np.rint(data.qpos / COUNT_RAD) * COUNT_RAD)
        data.ctrl[:] = action[max(0, row - 1)]
        if data.qpos[5] > width:  # From here on there is an object between the jaws.
            model.jnt_range[5, 0] = width
        mujoco.mj_step(model, data, round(1 / RATE_HZ / STEP_S))
    return np.array([state, action]) / [1, 1, 1, 1, 1, OPEN_RAD]


if __name__ == "__main__":
    file, first, count, out = sys.argv[1:]
    np.savez(out, takes=[take(file, int(first) + index) for index in range(int(count))])
