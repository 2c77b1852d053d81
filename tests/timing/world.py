"""Tracks without pictures: a fast simulator with known skew, and the flaws of real recordings."""

from dataclasses import dataclass

import numpy as np
from scipy.ndimage import gaussian_filter1d
from scipy.signal import lfilter

from rigd.timing.frames import Points
from rigd.timing.monitor import measure
from rigd.timing.tracking import SEED_EVERY_FRAMES
from rigd_drivers.streams import Gripper, JointStream
from tests.timing.dynamics import Gearbox

STEP_S = 0.004
MARGIN_S = 2.0
NAMES = ("waist", "shoulder", "elbow", "roll", "pitch", "twist", "gripper")
AXES = (2, 1, 1, 0, 1, 0)
LINKS_M = np.array([[0, 0, 0.12], [0.05, 0, 0.25], [0.15, 0, 0], *[[0.09, 0, 0]] * 3])
REACH_RAD = np.array([0.4, 0.35, 0.35, 0.4, 0.45, 0.5, 0.5])
FOCAL_PX = 260
SIZE_PX = np.array([320, 240])
CORNERS = 60


@dataclass(frozen=True)
class Case:
    seed: int = 0
    seconds: float = 20.0
    skew_ms: float = 0.0
    step_ms: float = 0.0
    step_at_s: float = 0.0
    drift_ms: float = 0.0  # Over the whole take.
    # The motion.
    arms: tuple[str, ...] = ("works",)  # Each "works", "wipes" or is "idle".
    pace: float = 1.0
    tremor_rad: float = 0.002
    lag_ms: float = 80.0
    servo_share: float = 0.5  # Of the lag, the part that smooths. The rest only delays.
    backlash_rad: float = 0.0
    flex_hz: float | None = None
    gearbox: Gearbox | None = None  # In place of those two, which are the estimator's own models.
    # The joint streams.
    joint_hz: float = 100.0
    count_rad: float = 2 * np.pi / 4096
    joint_jitter_ms: float = 0.0
    has_command: bool = True
    # The camera.
    wrist: bool = False
    sees: tuple[str, ...] = ("follower",)  # Or "leader", "person", "scenery"; in equal shares.
    fps: float = 30.0
    polled_fps: float | None = None  # A loop at `fps` takes the newest frame of such a camera.
    jitter_ms: float = 0.0
    readout_ms: float = 0.0
    dropped: float = 0.0
    repeated: float = 0.0
    noise_px: float = 0.03
    flicker_px: float = 0.0  # Changes of exposure shift every corner a little.


@dataclass(frozen=True)
class Take:
    joints: list
    frames: list
    skew_ms: float  # The mean over the frames that were not repeated by accident.

    def windows(self):
        return measure(self.joints, "camera", self.frames)


def simulate(case):
    rng = np.random.default_rng(case.seed)
    grid_s = np.arange(-MARGIN_S, case.seconds + MARGIN_S, STEP_S)
    commands = [_command(rng, grid_s, case, activity) for activity in case.arms]
    states = [_follow(grid_s, command, case) for command in commands]
    joints = []
    for index, (command, state) in enumerate(zip(commands, states, strict=True)):
        joints.append(_stream(rng, f"arm{index}", "state", grid_s, state, case))
        if case.has_command:
            joints.append(_stream(rng, f"arm{index}", "command", grid_s, command, case))
    stamp_s, shown_s, source = _timing(rng, case)
    movers = {
        "follower": [_links(rng, state, case) for state in states],
        "leader": commands,
        "person": [_command(rng, grid_s, case, "works")],
        "scenery": [np.zeros((len(grid_s), len(NAMES)))],
    }
    seen = movers["follower"][:1] if case.wrist else [q for who in case.sees for q in movers[who]]
    parts = [_corners(rng, grid_s, q, shown_s, CORNERS // len(seen), case) for q in seen]
    born, xy = (np.concatenate(column, axis=1) for column in zip(*parts, strict=True))
    ids = (born * born.shape[1] + np.arange(born.shape[1])).astype(np.uint32)
    visible = np.isfinite(xy[..., 0])
    frames = [
        (round(stamp * 1e9), Points(ids[row, visible[row]], xy[row, visible[row]].astype("f4")))
        for stamp, row in zip(stamp_s, source, strict=True)
        if rng.random() >= case.dropped
    ]
    return Take(joints, frames, 1e3 * float(np.mean(stamp_s - shown_s)))


def _wobble(rng, shape, width):
    noise = gaussian_filter1d(rng.normal(size=shape), width, axis=0, mode="wrap")
    return noise * np.sqrt(2 * np.sqrt(np.pi) * width)


def _command(rng, grid_s, case, activity):
    """Reaches of least jerk with pauses between them, and a hand's tremor."""
    q = np.zeros((len(grid_s), len(NAMES)))
    if activity == "idle":
        return q + 0.3 * case.count_rad * _wobble(rng, q.shape, 5)
    if activity == "wipes":
        phase = 2 * np.pi * rng.uniform(0.7, 2) * grid_s + 0.2 * _wobble(rng, len(grid_s), 300)
        q += np.sin(phase[:, None] + rng.normal(0, 0.4, 7)) * rng.normal(0, 0.25, 7) * REACH_RAD
    else:
        for group in (slice(0, 3), slice(3, 6), slice(6, 7)):
            q[:, group] = _reaches(rng, grid_s, REACH_RAD[group], case.pace)
    return q + case.tremor_rad * _wobble(rng, q.shape, 0.07 / STEP_S)


def _reaches(rng, grid_s, reach, pace):
    count = int((grid_s[-1] - grid_s[0]) * pace / 0.7) + 2
    moving_s = rng.uniform(0.7, 2.2, count) / pace
    resting_s = rng.exponential(0.3, count) / pace
    starts_s = grid_s[0] + np.concatenate([[0], np.cumsum(moving_s + resting_s)])
    goals = rng.uniform(-1, 1, (count + 1, len(reach))) * reach
    move = np.searchsorted(starts_s, grid_s, "right") - 1
    x = np.minimum((grid_s - starts_s[move]) / moving_s[move], 1)[:, None]
    return goals[move] + (goals[move + 1] - goals[move]) * x**3 * (10 - 15 * x + 6 * x**2)


def _at(grid_s, q, time_s):
    return np.stack([np.interp(time_s, grid_s, joint) for joint in q.T], axis=-1)


def _follow(grid_s, command, case):
    servo_s = case.servo_share * case.lag_ms / 1e3
    keep = servo_s / (servo_s + STEP_S)
    smoothed = command[0] + lfilter([1 - keep], [1, -keep], command - command[0], axis=0)
    return _at(grid_s, smoothed, grid_s - (case.lag_ms / 1e3 - servo_s))


def _links(rng, state, case):
    """Where the links really are: behind the gears' play, and swinging on their springs."""
    if case.gearbox:
        return case.gearbox.links(rng, state, STEP_S)
    q = state.copy()
    if case.backlash_rad:
        play = case.backlash_rad / 2 * rng.uniform(0.5, 1.5, len(NAMES))
        for row in range(1, len(q)):
            q[row] = np.minimum(np.maximum(q[row - 1], state[row] - play), state[row] + play)
    if case.flex_hz:
        turn = 2 * np.pi * case.flex_hz * STEP_S
        decay = np.exp(-0.1 * turn)
        poles = [1, -2 * decay * np.cos(turn), decay**2]
        q -= lfilter([1], poles, np.diff(q, 2, axis=0, prepend=q[:1], append=q[-1:]), axis=0)
    return q


def _stream(rng, arm, role, grid_s, q, case):
    time_s = np.arange(0, case.seconds, 1 / case.joint_hz)
    position = _at(grid_s, q, time_s + rng.normal(0, case.joint_jitter_ms / 1e3, len(time_s)))
    stream = JointStream(
        name=f"{arm}_{role}",
        role=role,
        arm=arm,
        names=NAMES,
        units=("rad",) * len(NAMES),
        grippers={"gripper": Gripper(open=0.5, closed=-0.5)},
    )
    counts = np.round(position / case.count_rad + rng.random(len(NAMES)))
    return stream, np.round(time_s * 1e9).astype(np.int64), counts * case.count_rad


def _timing(rng, case):
    """Each frame's stamp, the instant that it shows, and the frame whose picture it carries."""
    stamp_s = np.arange(0, case.seconds, 1 / case.fps)
    skew_ms = case.skew_ms + case.drift_ms * stamp_s / case.seconds
    skew_ms += case.step_ms * (stamp_s >= case.step_at_s)
    shown_s = stamp_s - (skew_ms + rng.normal(0, case.jitter_ms, len(stamp_s))) / 1e3
    fresh = rng.random(len(stamp_s)) >= case.repeated
    if case.polled_fps:
        phase = rng.random()
        exposure = np.floor(shown_s * case.polled_fps + phase)
        shown_s = (exposure - phase + 0.5) / case.polled_fps
        fresh &= np.diff(exposure, prepend=-np.inf) != 0
    return stamp_s, shown_s, np.maximum.accumulate(np.where(fresh, np.arange(len(fresh)), 0))


def _poses(q):
    """Each link's rotation and origin, as [frame, link, ...]."""
    rotation, origin = np.tile(np.eye(3), (len(q), 1, 1)), np.zeros((len(q), 3))
    rotations, origins = [], []
    for angle, axis, link in zip(q.T, AXES, LINKS_M, strict=False):
        turn = np.tile(np.eye(3), (len(q), 1, 1))
        a, b = (axis + 1) % 3, (axis + 2) % 3
        turn[:, a, a] = turn[:, b, b] = np.cos(angle)
        turn[:, a, b], turn[:, b, a] = -np.sin(angle), np.sin(angle)
        rotation = rotation @ turn
        origin = origin + rotation @ link
        rotations.append(rotation)
        origins.append(origin)
    return np.stack(rotations, axis=1), np.stack(origins, axis=1)


def _corners(rng, grid_s, q, shown_s, count, case):
    """For each frame and slot: the frame at which its corner was found, and where that is now."""
    frame = np.arange(len(shown_s))[:, None]
    found = (rng.random((len(frame), count)) < 1 / ((1.5 if case.wrist else 6) * case.fps)) * frame
    slot = np.arange(count)
    rotation, origin = _poses(_at(grid_s, q, shown_s))
    draw = rng.uniform(-1, 1, (len(frame), count, 4))
    if case.wrist:
        born, view = _from_wrist(found, draw, rotation[:, -1], origin[:, -1])
    else:
        born = np.maximum.accumulate(found)
        draw = draw[born, slot]
        link = (1 + 2.5 * (draw[..., 3] + 1)).astype(int)
        local = 0.04 * draw[..., :3] - LINKS_M[link] / 2
        world = origin[frame, link] + np.einsum("fsij,fsj->fsi", rotation[frame, link], local)
        camera = np.linalg.qr(rng.normal(size=(3, 3)))[0]
        view = (world - [0.25, 0, 0.3]) @ camera + [rng.uniform(0.8, 1.3), 0, 0]
    xy = FOCAL_PX * view[..., 1:] / view[..., :1]
    xy = xy + _tracking_error(rng, xy, born, shown_s, case)
    lost = np.maximum.accumulate(np.where(_is_in_view(view), -1, frame)) >= born
    return born, np.where(lost[..., None], np.nan, xy + SIZE_PX / 2)


def _from_wrist(found, draw, rotation, origin):
    """Corners in the scenery. Like the tracker, it replaces those that have left the picture."""
    slot = np.arange(found.shape[1])
    ray = np.dstack([np.ones(found.shape), draw[..., :2] * SIZE_PX / 2 / FOCAL_PX])
    world = origin[:, None] + (ray * (0.4 + 0.15 * draw[..., 2:3])) @ rotation.transpose(0, 2, 1)
    born = np.maximum.accumulate(found)
    for frame in range(SEED_EVERY_FRAMES, len(born), SEED_EVERY_FRAMES):
        gone = ~_is_in_view((world[born[frame], slot] - origin[frame]) @ rotation[frame])
        born[frame:, gone] = np.maximum(born[frame:, gone], frame)
    return born, (world[born, slot] - origin[:, None]) @ rotation


def _is_in_view(view):
    within = FOCAL_PX * np.abs(view[..., 1:]) < SIZE_PX / 2 * view[..., :1]
    return within.all(axis=-1) & (view[..., 0] > 0.05)


def _tracking_error(rng, xy, born, shown_s, case):
    frame, slot = np.arange(len(xy))[:, None], np.arange(xy.shape[1])
    step = np.diff(xy, axis=0, prepend=xy[:1]) * (born != frame)[..., None]
    # Most corners are good. Some lie on an edge or on the background, and slide.
    badness = rng.lognormal(0, 0.9, born.shape)[born, slot][..., None]
    slide = 0.02 * np.linalg.norm(step, axis=2, keepdims=True) * _wobble(rng, xy.shape, 2)
    walk = np.cumsum(badness * (slide + 0.5 * case.noise_px * rng.normal(size=xy.shape)), axis=0)
    exposure = np.cumsum(rng.normal(size=len(xy)) * (rng.random(len(xy)) < 0.05))
    walk += case.flicker_px * exposure[:, None, None] * rng.normal(size=xy.shape[1:])
    after = np.diff(xy, axis=0, append=xy[-1:]) * (np.roll(born, -1, axis=0) == born)[..., None]
    period_s = np.maximum(np.gradient(shown_s), 0.5 / case.fps)[:, None, None]
    row_s = case.readout_ms / 1e3 * xy[..., 1:] / SIZE_PX[1]
    white = badness * case.noise_px * rng.normal(size=xy.shape)
    return walk - walk[born, slot] + white + row_s * (step + after) / 2 / period_s
