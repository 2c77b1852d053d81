"""A rig with an arm, whose joints have slack and zeros of their own."""

from dataclasses import dataclass, field, replace

import numpy as np
from scipy.interpolate import PchipInterpolator

from rigd_calib.arms.shipped import load_kinematics
from rigd_calib.solve import RigSetup
from rigd_calib.sweep import FlangeTrack, JointTrack, Sweep
from tests.calib import rigs
from tests.calib.rigs import BOARD, SECOND_NS, centred, pose

HOME = {
    "so101": (0, -0.3, 0.2, 1.2, 0),
    "so100": (0, 1.5, -1.3, 0.9, 0),
    "viperx300s": (0, -0.3, 0.4, 0, 1.0, 0),
    "ur5e": (0, -1.6, 1.7, -1.7, -1.5, 0),
}
HOBBY_SLACK_DEG = 0.4  # Backlash each way, and as much again that varies with the pose.
WAVING_S = 12
POSE_S = 1.0


@dataclass(frozen=True)
class ArmRig:
    """The world is the middle of the board as it lay for the solve."""

    model: str
    fixed: dict
    wrist: rigs.TrueCamera  # Its pose is `flange_from_camera`.
    base: np.ndarray
    zeros: np.ndarray
    slack_deg: float
    signs: np.ndarray = field(default_factory=lambda: np.ones(1))

    @property
    def kinematics(self):
        return load_kinematics(self.model)

    def setup(self):
        return RigSetup(wrists={"wrist": "arm"}, arms={"arm": self.kinematics})

    def sweep(self, seed, poses=20, waving_s=WAVING_S, held=False, reach=0.5, flange_poses=False):
        """The board is waved; then it lies under the wrist camera, or is `held` by the gripper."""
        random, chain = np.random.default_rng([seed, 7]), self.kinematics
        lying = pose((0, 0, random.uniform(-0.4, 0.4)), (*random.uniform(-0.02, 0.02, 2), 0))
        path = self._path(random, poses, waving_s, reach)
        wobble = 100 * self.wrist.focal * np.arange(1, len(chain.joints) + 1)  # This arm's own.

        def flange(time_s):
            moving = np.sign(path(time_s - 0.05, 1))
            slack = moving + np.sin(5 * path(time_s) + wobble)
            return self.base @ forward(chain, path(time_s) + np.radians(self.slack_deg) * slack)

        waved, grip = rigs.hand(seed), np.linalg.inv(self.base @ forward(chain, HOME[self.model]))

        def board(time_s):
            if time_s < waving_s:
                return waved(1.5 * time_s)
            return (flange(time_s) @ grip if held else lying) @ centred(BOARD)

        wrist = {"wrist": lambda time_s: replace(self.wrist, pose=flange(time_s) @ self.wrist.pose)}
        seconds = waving_s + poses * POSE_S
        cameras = rigs.live_sweep(
            self.fixed | ({} if held else wrist), board, seed, seconds
        ).cameras
        time_s = np.arange(0, seconds, 0.02)
        time_ns = np.round(time_s * SECOND_NS).astype(int)
        if flange_poses:
            flanges = np.array([forward(chain, row) for row in path(time_s)])
            return Sweep(cameras, flanges={"arm": FlangeTrack(time_ns, flanges)})
        degrees = np.degrees((path(time_s) - self.zeros) * self.signs)
        names = [f"{joint.name}.pos" for joint in chain.joints]
        position = np.column_stack([degrees, 0 * time_s])
        track = JointTrack(
            time_ns, position, [*names, "gripper.pos"], ["deg"] * len(names) + ["percent"]
        )
        return Sweep(cameras, {"arm": track})

    def _path(self, random, poses, start_s, reach):
        home, chain = np.array(HOME[self.model]), self.kinematics
        stops = [home, home]
        while len(stops) < poses + 2:
            stop = home + random.uniform(-1, 1, len(home)) * reach
            target = np.linalg.inv(self.base @ forward(chain, stop) @ self.wrist.pose)[:3, 3]
            if 0.22 < target[2] < 0.5 and np.hypot(*target[:2]) < 0.35 * target[2]:
                stops.append(stop)
        return PchipInterpolator([-1, *(start_s + POSE_S * np.arange(poses + 1))], stops)


def forward(chain, position):
    flange = np.eye(4)
    for joint, value in zip(chain.joints, position, strict=True):
        flange = flange @ joint.parent_from_joint @ pose(np.multiply(joint.axis, value))
    return flange @ chain.last_from_flange


def arm_rig(seed, model="so101", places=None, slack_deg=HOBBY_SLACK_DEG, size=(640, 480)):
    random = np.random.default_rng([seed, 8])
    flange = forward(load_kinematics(model), HOME[model])
    # The camera looks down, from beside the flange.
    base_from_camera = pose((np.pi, 0, 0), flange[:3, 3] + (0.04, 0.02, 0)) @ pose((0.1, 0.1, 0))
    mount = np.linalg.inv(flange) @ base_from_camera
    return ArmRig(
        model,
        rigs.rig(seed, {"top": (10, -25)} if places is None else places, size=size)
        if places != {}
        else {},
        replace(rigs.looking_in(0, 0, random, size=size), pose=mount),
        pose(shift=(0, 0, -0.35)) @ np.linalg.inv(base_from_camera),
        np.radians([0, *random.uniform(-12, 12, len(HOME[model]) - 2), 0]),
        slack_deg,
    )
