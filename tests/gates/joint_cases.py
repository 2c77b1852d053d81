"""Random faults of each kind, put into a sound state and action. Angles are in radians."""

from dataclasses import dataclass, replace

import numpy as np

from rigd.gates.judge import final_refusals, judge
from rigd.gates.recording import Recording
from rigd.gates.rules import Rules
from rigd.timing.lag import lags_of
from rigd_drivers.datasets.arms import split
from rigd_drivers.datasets.columns import Vector
from rigd_drivers.series import Series
from rigd_drivers.sim.offline import OfflineStation
from rigd_drivers.sim.settings import SimArm

COUNT_RAD = 2 * np.pi / 4096
WORKS_RAD = np.radians(20)  # A fault shows only in a joint that has work to do.
WORKS_TRAVEL = 0.3


class Unfit(Exception):
    """No joint of this take works enough for the fault to matter."""


@dataclass(frozen=True)
class Sheet:
    """An episode's state and action as a dataset holds them. Grippers run from 0 to 1."""

    names: tuple
    state: np.ndarray
    action: np.ndarray
    rate_hz: float = 30
    named: bool = True

    def copy(self):
        return replace(self, state=self.state.copy(), action=self.action.copy())

    def beside(self, names, state, action):
        state, action = np.column_stack([self.state, state]), np.column_stack([self.action, action])
        return replace(self, names=(*self.names, *names), state=state, action=action)

    def unnamed(self):
        return replace(self, names=tuple(f"dim_{i}" for i in range(len(self.names))), named=False)

    @property
    def time_s(self):
        return np.arange(len(self.state)) / self.rate_hz

    @property
    def joints(self):
        return [i for i, n in enumerate(self.names) if "gripper" not in n and "Hand" not in n]

    def arm_of(self, joint):
        side = next((s for s in ("left", "right") if s in self.names[joint].lower()), "")
        return [i for i, name in enumerate(self.names) if side in name.lower()]

    def recording(self):
        state, action = (Vector(v, self.names, self.named) for v in (self.state, self.action))
        time_ns, streams = np.rint(self.time_s * 1e9).astype(np.int64), {}
        for stream, values in split(state, action, self.rate_hz):
            columns = {
                "time_ns": time_ns,
                "position" if stream.kind == "joints" else "values": values,
            }
            streams[stream.name] = Series(stream, columns, measured_time=False)
        return Recording(0, int(time_ns[-1]) + 1, streams, {}, lags_of(streams))

    def complaints(self):
        verdict = judge(self.recording(), Rules())
        return [*verdict.refusals, *verdict.flags]


def simulated(seed, sides=("left", "right"), seconds=12, **settings):
    """Pick and place, with grasps and contact."""
    settings = {"rate_hz": 30, "contact": True} | settings
    station = OfflineStation({side: SimArm(side=side, **settings) for side in sides}, seed=seed)
    rows = {name: [] for name in station.streams}
    for side in sides:
        for _, reading in station.samples(side, 1, 1 + seconds):
            rows[reading.stream].append(reading.values / [1, 1, 1, 1, 1, 1, 0.07])
    count = min(map(len, rows.values()))
    names = [f"{side}_{name}" for side in sides for name in station.streams[f"{side}_state"].names]
    state, action = (
        np.hstack([rows[f"{side}_{role}"][:count] for side in sides])
        for role in ("state", "command")
    )
    return Sheet(tuple(names), state, action, settings["rate_hz"])


def _part(sheet, rng, to_end=False):
    rows = len(sheet.state)
    first = int(rng.uniform(0.15, 0.55) * rows)
    return slice(first, rows if to_end else first + int(rng.uniform(0.25, 0.35) * rows))


def _working(sheet, rng, rows=slice(None), count=1):
    """Joints that go well away from where those rows begin."""
    reach = np.abs(sheet.state[rows] - sheet.state[rows][0]).max(axis=0)
    joints = [joint for joint in sheet.joints if reach[joint] > WORKS_RAD]
    if len(joints) < count:
        raise Unfit
    return rng.choice(joints, count, replace=False).squeeze()[()]


def _gripper(sheet, rng, rows=slice(None)):
    """One that both opens and closes in those rows."""
    steps = np.diff(sheet.state[rows], axis=0)
    way = np.minimum(steps.clip(min=0).sum(axis=0), -steps.clip(max=0).sum(axis=0))
    way = np.minimum(way, np.ptp(sheet.state[rows], axis=0))
    found = [i for i, n in enumerate(sheet.names) if "gripper" in n and way[i] > WORKS_TRAVEL]
    if not found:
        raise Unfit
    return rng.choice(found)


def _freeze(values, rows, columns, rng):
    """With a flicker of up to two counts, or none."""
    counts = rng.integers(0, 3)
    flicker = rng.integers(-counts, counts + 1, values[rows, columns].shape) * COUNT_RAD
    values[rows, columns] = values[rows, columns][0] + flicker


def dead(sheet, rng, rows=slice(None)):
    _freeze(sheet.state, rows, joint := _working(sheet, rng, rows), rng)
    return joint


def dies(sheet, rng):
    return dead(sheet, rng, _part(sheet, rng, to_end=True))


def dead_for_a_while(sheet, rng):
    return dead(sheet, rng, _part(sheet, rng))


def arm_dead(sheet, rng, rows=slice(None)):
    _freeze(sheet.state, rows, sheet.arm_of(_working(sheet, rng, rows)), rng)


def arm_dies(sheet, rng):
    arm_dead(sheet, rng, _part(sheet, rng, to_end=True))


def state_zero(sheet, rng, rows=slice(None)):
    sheet.state[rows, joint := _working(sheet, rng, rows)] = 0
    return joint


def runs_to_its_limit(sheet, rng):
    rows = _part(sheet, rng, to_end=True)
    joint, side = _working(sheet, rng, rows), rng.choice([-1, 1])
    limit = side * (np.max(side * sheet.state[:, joint]) + rng.uniform(0, 0.5))
    since_s = sheet.time_s[rows] - sheet.time_s[rows][0]
    start = sheet.state[rows, joint][0]
    sheet.state[rows, joint] = np.interp(since_s, [0, 1], [start, limit])
    return joint


def goes_limp(sheet, rng):
    rows = _part(sheet, rng, to_end=True)
    joint, since_s = _working(sheet, rng, rows), sheet.time_s[rows] - sheet.time_s[rows][0]
    sag = rng.choice([-1, 1]) * rng.uniform(0.5, 1) * (1 - np.exp(-since_s / 1.5))
    sheet.state[rows, joint] = sheet.state[rows, joint][0] + sag
    return joint


def reversed_(sheet, rng, rows=slice(None)):
    joint = _working(sheet, rng, rows)
    sheet.state[rows, joint] = 2 * sheet.state[rows, joint][0] - sheet.state[rows, joint]
    return joint


def reverses(sheet, rng):
    return reversed_(sheet, rng, _part(sheet, rng, to_end=True))


def joints_swapped(sheet, rng, rows=slice(None)):
    pair = _working(sheet, rng, rows, count=2)
    sheet.state[rows, pair] = sheet.state[rows, pair[::-1]]


def arms_swapped(sheet, rng):
    left, right = (
        [i for i, n in enumerate(sheet.names) if s in n.lower()] for s in ("left", "right")
    )
    if not left or _working(sheet, rng) is None:
        raise Unfit
    sheet.state[:, left + right] = sheet.state[:, right + left]


def command_zero(sheet, rng):
    sheet.action[:, joint := _working(sheet, rng)] = 0
    return joint


def arm_command_zero(sheet, rng, rows=slice(None)):
    sheet.action[rows, sheet.arm_of(_working(sheet, rng, rows))] = 0


def commands_turn_zero(sheet, rng):
    rows = _part(sheet, rng, to_end=rng.random() < 0.5)
    _working(sheet, rng, rows)
    sheet.action[rows] = 0


def commands_go_stale(sheet, rng):
    rows = slice(None) if rng.random() < 0.3 else _part(sheet, rng, to_end=True)
    _working(sheet, rng, rows)
    sheet.action[rows] = sheet.action[rows][0]


def commands_out_of_time(sheet, rng):
    _working(sheet, rng)
    rows = np.arange(len(sheet.action)) + rng.choice([-1, 1]) * rng.uniform(0.5, 3) * sheet.rate_hz
    sheet.action[:] = sheet.action[rows.astype(int).clip(0, len(rows) - 1)]


def roles_swapped(sheet, rng):
    _working(sheet, rng)
    sheet.state[:], sheet.action[:] = sheet.action.copy(), sheet.state.copy()


def gripper_dead(sheet, rng):
    gripper = _gripper(sheet, rng)
    sheet.state[:, gripper] = rng.choice([0, 1, sheet.state[0, gripper]])
    _freeze(sheet.state, slice(None), gripper, rng)
    return gripper


def gripper_dies(sheet, rng):
    rows = _part(sheet, rng, to_end=True)
    _freeze(sheet.state, rows, gripper := _gripper(sheet, rng, rows), rng)
    return gripper


def clipped(sheet, rng):
    joint, side = _working(sheet, rng), rng.choice([-1, 1])
    toward = side * sheet.state[:, joint]
    limit = toward.max() - rng.uniform(0.32, 0.6)
    if not 0.08 < np.mean(toward > limit) < 0.45:
        raise Unfit
    sheet.state[:, joint] = side * toward.clip(max=limit)
    return joint


def swings(sheet, rng):
    joint, hz = rng.choice(sheet.joints), rng.uniform(0.8, 4)
    since_s = (sheet.time_s - rng.choice([0, 0.4]) * sheet.time_s[-1]).clip(min=0)
    sheet.state[:, joint] += rng.uniform(0.06, 0.2) * np.sin(2 * np.pi * hz * since_s)
    return joint


def opposite_sign(sheet, rng):
    joint = _working(sheet, rng)
    if abs(sheet.state[0, joint]) < 0.05:
        raise Unfit  # Then it is also a reversed joint.
    sheet.action[:, joint if rng.random() < 0.5 else slice(None)] *= -1


def arm_padded(sheet, rng):
    arm = sheet.arm_of(rng.choice(sheet.joints))
    if len(arm) == len(sheet.names):
        raise Unfit
    sheet.state[:, arm] = sheet.action[:, arm] = 0


DEAD = ("dead_joint", "frozen_joints")
# Each fault's right effect, and the gates that name its cause.
CASES = {
    dead: ("refuse", DEAD),
    dies: ("refuse", DEAD),
    dead_for_a_while: ("refuse", DEAD),
    arm_dead: ("refuse", DEAD),
    arm_dies: ("refuse", DEAD),
    state_zero: ("refuse", DEAD),
    runs_to_its_limit: ("refuse", DEAD),
    goes_limp: ("refuse", (*DEAD, "off_command")),
    gripper_dead: ("refuse", DEAD),
    gripper_dies: ("refuse", DEAD),
    reversed_: ("refuse", ("reversed_joint",)),
    reverses: ("refuse", ("reversed_joint",)),
    joints_swapped: ("refuse", ("swapped_joints",)),
    arms_swapped: ("refuse", ("swapped_joints",)),
    command_zero: ("refuse", ("dead_command",)),
    arm_command_zero: ("refuse", ("dead_command",)),
    commands_turn_zero: ("refuse", ("dead_command",)),
    commands_go_stale: ("refuse", ("dead_command",)),
    commands_out_of_time: ("refuse", ("lag", "off_command")),
    roles_swapped: ("refuse", ("lag",)),
    clipped: ("flag", ("clipped_joint",)),
    swings: ("flag", ("swinging_joint",)),
    opposite_sign: ("flag", ("opposite_sign",)),
    arm_padded: ("flag", ("padded_arm",)),
}
MAY_LOOK_BLOCKED = (dies, dead_for_a_while, arm_dies, goes_limp, gripper_dies, clipped)


def trial(case, sheet, seed):
    """Whether the effect is right, whether the cause is also named first, and what was said."""
    sheet, (effect, gates) = sheet.copy(), CASES[case]
    joint = case(sheet, np.random.default_rng(seed))
    said = sheet.complaints()
    if not said or said[0].effect != effect:
        return False, False, said
    named = [f for f in (said[:1] if effect == "refuse" else said) if f.name in gates]
    is_named = any(joint is None or sheet.names[joint] in f.message for f in named)
    return effect == "refuse" or is_named, is_named, said


def first_alarm(sheet):
    """As the monitor sees a take: each second, the last eight."""
    recording = sheet.recording()
    for now_s in range(1, round(sheet.time_s[-1])):
        window = replace(recording, start_ns=max(0, now_s - 8) * 10**9, stop_ns=now_s * 10**9)
        if found := final_refusals(window, Rules()):
            return now_s, found[0].name
    return None, None
