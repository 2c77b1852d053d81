"""Tracks without pictures: a fast simulator with known skew, and the flaws of real recordings."""

import zlib
from dataclasses import dataclass

import numpy as np
from scipy.ndimage import gaussian_filter1d
from scipy.signal import lfilter
from scipy.spatial.transform import Rotation

from rigd.timing.frames import Points
from rigd.timing.monitor import measure
from rigd.timing.rig.footage import Footage
from rigd.timing.rig.learned import ArmModel, ArmView, CameraModel
from rigd.timing.tracking import SEED_EVERY_FRAMES
from rigd_calib.model import Reading
from rigd_drivers.streams import Gripper, JointStream, SignalStream
from tests.timing import geometry
from tests.timing.dynamics import Gearbox
from tests.timing.geometry import AXES, LINKS_M, NAMES, SIZE_PX, link_poses, moved, project

STEP_S = 0.004
MARGIN_S = 2.0
REACH_RAD = np.array([0.4, 0.35, 0.35, 0.4, 0.45, 0.5, 0.5])
CORNERS = 60
FINGER_CORNERS = 6
CABLE_HZ = 1.4


@dataclass(frozen=True)
class Case:
    seed: int = 0
    # Takes with one rig seed share a camera's pose and real lens, and each joint's zero, play and
    # flex. Without one, a take has a rig of its own, with a perfect lens and true zeros.
    rig_seed: int | None = None
    seconds: float = 20.0
    skew_ms: float = 0.0
    step_ms: float = 0.0
    step_at_s: float = 0.0
    drift_ms: float = 0.0  # Over the whole take.
    # The motion.
    arms: tuple[str, ...] = ("works",)  # Each "works", "checks", "wipes" or is "idle".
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
    flange_only: bool = False  # In place of its joints, an arm gives its flange's pose.
    # What is wrong with the owner's model of the arm.
    urdf_error_mm: float = 0.0  # In each link.
    zero_error_deg: float = 1.0  # At most. It needs a rig seed, as does the next.
    is_zeroed: bool = True  # Otherwise a joint has any zero, and either direction.
    # The camera.
    wrist: bool = False
    sees: tuple[str, ...] = ("follower",)  # Or "leader", "person", "scenery"; in equal shares.
    fingers: tuple[str, ...] = ()  # In a wrist camera's view. Each is "fixed" or "moving".
    cable_corners: int = 0  # On a loose cable, which swings behind the first arm.
    knock_deg: float = 0.0  # In directions that the rig's seed chooses.
    knock_mm: float = 0.0
    knock_at_s: float = -1.0  # By default, before the take.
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
    arms: dict[str, ArmModel]  # As the rig's owner has them.
    wrist_of: str | None
    camera: CameraModel  # The truth, before any knock. A gearbox's play and flex are not in it.
    knocked: CameraModel  # The truth after it.

    @property
    def footage(self):
        return Footage(self.frames, self.joints, self.camera.lens.size)

    def windows(self):
        return measure(self.joints, "camera", self.frames)


def simulate(case):
    rng = np.random.default_rng(case.seed)
    grid_s = np.arange(-MARGIN_S, case.seconds + MARGIN_S, STEP_S)
    commands = [_command(rng, grid_s, case, activity) for activity in case.arms]
    arms = [_Arm(rng, f"arm{i}", grid_s, command, case) for i, command in enumerate(commands)]
    stamp_s, shown_s, source = _timing(rng, case)
    movers = {
        "follower": {arm.name: arm.move_links(rng) for arm in arms},
        "leader": {f"leader{index}": command for index, command in enumerate(commands)},
        "person": {"person": _command(rng, grid_s, case, "works")},
        "scenery": {"scenery": np.zeros((len(grid_s), len(NAMES)))},
    }
    camera = _Camera(rng, grid_s, shown_s, case)
    first = movers["follower"]["arm0"]
    count = CORNERS - case.cable_corners - FINGER_CORNERS * len(case.fingers)
    if case.wrist:
        parts = [camera.scenery(first, count)]
        parts += [camera.finger(first, *finger) for finger in enumerate(case.fingers)]
    else:
        seen = [mover for who in case.sees for mover in movers[who].items()]
        parts = [camera.arm(name, q, count // len(seen)) for name, q in seen]
    if case.cable_corners:
        parts.append(camera.cable(first, _swung(first, CABLE_HZ), case.cable_corners))
    born, xy = (np.concatenate(column, axis=1) for column in zip(*parts, strict=True))
    ids = (born * born.shape[1] + np.arange(born.shape[1])).astype(np.uint32)
    visible, xy = np.isfinite(xy[..., 0]), xy.astype("f4")
    frames = [
        (round(stamp * 1e9), Points(ids[row][visible[row]], xy[row][visible[row]]))
        for stamp, row in zip(stamp_s.tolist(), source, strict=True)
        if rng.random() >= case.dropped
    ]
    return Take(
        [stream for arm in arms for stream in arm.streams],
        frames,
        1e3 * float(np.mean(stamp_s - shown_s)),
        {arm.name: arm.owners_model() for arm in arms},
        "arm0" if case.wrist else None,
        camera.model(arms, np.eye(4)),
        camera.model(arms, camera.knock),
    )


def _own_rng(case, part):
    """A generator for one part of the rig, whatever else the case holds."""
    seed = case.seed if case.rig_seed is None else case.rig_seed
    return np.random.default_rng([seed, zlib.crc32(part.encode())])


def _rig_rng(rng, case, part):
    return rng if case.rig_seed is None else _own_rng(case, part)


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
            q[:, group] = _reaches(rng, grid_s, REACH_RAD[group], case.pace, activity == "checks")
    return q + case.tremor_rad * _wobble(rng, q.shape, 0.07 / STEP_S)


def _reaches(rng, grid_s, reach, pace, is_check):
    count = int((grid_s[-1] - grid_s[0]) * pace / 0.7) + 2
    moving_s = rng.uniform(0.7, 2.2, count) / pace
    resting_s = rng.exponential(0.3, count) / pace
    goals = rng.uniform(-1, 1, (count + 1, len(reach))) * reach
    if is_check:  # To and fro, twice slowly and twice quickly.
        is_slow = (np.arange(count) + rng.integers(4)) % 4 < 2
        moving_s = np.where(is_slow, 1.7, 0.6) * rng.uniform(0.8, 1.2, count) / pace
        turns = np.cumsum(rng.random(goals.shape) < 0.8, axis=0)
        goals = (-1) ** turns * (0.3 * reach + 0.7 * np.abs(goals))
    starts_s = grid_s[0] + np.concatenate([[0], np.cumsum(moving_s + resting_s)])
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


class _Arm:
    """A follower: its streams, its links, and the models that describe it."""

    def __init__(self, rng, name, grid_s, command, case):
        self.name, self._case, self._grid_s = name, case, grid_s
        self._state = _follow(grid_s, command, case)
        self._play_rad = self._flex_s2 = np.zeros(len(NAMES))
        self._zero_rad, self._sign = np.zeros(len(NAMES)), np.ones(len(NAMES))
        if case.rig_seed is not None and not case.flange_only:
            own = _own_rng(case, f"{name} zeros")
            most_deg = case.zero_error_deg if case.is_zeroed else 180
            self._zero_rad[:-1] = np.radians(most_deg) * own.uniform(-1, 1, len(AXES))
            self._sign[:-1] = 1 if case.is_zeroed else own.choice([-1, 1], len(AXES))
        state, phase = self._stream(rng, "state", self._state)
        self._offset_rad = self._zero_rad - self._sign * phase * case.count_rad
        self.streams = [_flange(*state, phase * case.count_rad) if case.flange_only else state]
        if case.has_command and not case.flange_only:
            self.streams.append(self._stream(rng, "command", command)[0])

    def move_links(self, rng):
        """Where the links really are: behind the gears' play, and swinging on their springs."""
        case, q = self._case, self._state
        gears = _rig_rng(rng, case, f"{self.name} gears")
        if case.gearbox:
            return case.gearbox.links(gears, q, STEP_S)
        if case.backlash_rad:
            self._play_rad = case.backlash_rad / 2 * gears.uniform(0.5, 1.5, len(NAMES))
            q = _behind_play(q, self._play_rad)
        if case.flex_hz:
            spread = 0 if case.rig_seed is None else 0.2
            shares = _own_rng(case, f"{self.name} flex").uniform(-spread, spread, len(NAMES))
            hz = case.flex_hz * (1 + shares)
            self._flex_s2 = STEP_S**2 / np.sum([_poles(own) for own in hz], axis=1)
            q = np.column_stack([_swung(*joint) for joint in zip(q.T, hz, strict=True)])
        return q

    def owners_model(self):
        case = self._case
        directions = geometry.directions(_own_rng(case, f"{self.name} urdf"), len(AXES))
        model = self._model(case.urdf_error_mm / 1e3 * directions, [1] * 6, [0] * 6)
        return model.model_copy(update={"is_zeroed": case.is_zeroed})

    def view(self, mount_from_camera):
        joints, carrier = 0 if self._case.flange_only else len(AXES), None
        if self._case.wrist:
            carrier = max(joints - 1, 0)
            if joints:  # A link's frame is at its joint.
                mount_from_camera = geometry.pose(np.eye(3), LINKS_M[-1]) @ mount_from_camera
        return ArmView(
            model=self._model(0, self._sign, self._offset_rad),
            carrier=carrier,
            mount_from_camera=mount_from_camera.tolist(),
            play_rad=self._play_rad[:joints].tolist(),
            flex_s2=self._flex_s2[:joints].tolist(),
        )

    def _model(self, errors_m, scales, offsets):
        stream = self.streams[0][0].name
        if self._case.flange_only:
            return ArmModel(stream=stream)
        readings = [
            Reading(channel=name, scale=scale, offset=offset)
            for name, scale, offset in zip(NAMES[:-1], scales, offsets, strict=False)
        ]
        return ArmModel(stream=stream, kinematics=geometry.kinematics(errors_m), readings=readings)

    def _stream(self, rng, role, q):
        """The stream with its rows, and what its encoders add to each joint, in counts."""
        case = self._case
        time_s = np.arange(0, case.seconds, 1 / case.joint_hz)
        read_s = time_s + rng.normal(0, case.joint_jitter_ms / 1e3, len(time_s))
        position = self._sign * (_at(self._grid_s, q, read_s) - self._zero_rad)
        stream = JointStream(
            name=f"{self.name}_{role}",
            role=role,
            arm=self.name,
            names=NAMES,
            units=("rad",) * len(NAMES),
            grippers={"gripper": Gripper(open=0.5, closed=-0.5)},
        )
        phase = _rig_rng(rng, case, stream.name).random(len(NAMES))
        rows = np.round(position / case.count_rad + phase) * case.count_rad
        return (stream, np.round(time_s * 1e9).astype(np.int64), rows), phase


def _flange(joints, time_ns, rows, zero_rad):
    """The pose that an arm works out from its encoders."""
    stream = SignalStream(
        name=f"{joints.arm}_flange",
        role="state",
        arm=joints.arm,
        names=("x", "y", "z", "rx", "ry", "rz"),
        units=("m",) * 3 + ("rad",) * 3,
        frame="base",
        rotation="rotvec",
    )
    poses = link_poses(rows - zero_rad)[:, -1]
    turns = Rotation.from_matrix(poses[:, :3, :3]).as_rotvec()
    return stream, time_ns, np.hstack([poses[:, :3, 3], turns])


def _behind_play(q, play):
    """A dead band. Each row clips the last, and two clips make one, so spans double each pass."""
    low, high, span = q - play, q + play, 1
    while span < len(q):
        low[span:], high[span:] = (end[:-span].clip(low[span:], high[span:]) for end in (low, high))
        span *= 2
    return q[0].clip(low, high)


def _poles(hz):
    turn = 2 * np.pi * hz * STEP_S
    decay = np.exp(-0.1 * turn)
    return [1, -2 * decay * np.cos(turn), decay**2]


def _swung(q, hz):
    return q - lfilter([1], _poles(hz), np.diff(q, 2, axis=0, prepend=q[:1], append=q[-1:]), axis=0)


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


class _Camera:
    """Follows corners. A part's are, for each frame and slot, the frame of birth and the pixel."""

    def __init__(self, rng, grid_s, shown_s, case):
        self._rng, self._grid_s, self._shown_s, self._case = rng, grid_s, shown_s, case
        self._frame = np.arange(len(shown_s))[:, None]
        self._lens, self._mounts = geometry.PLAIN_LENS, {}
        if case.rig_seed is not None:
            self._lens = geometry.real_lens(_own_rng(case, "lens"))
        if case.wrist:
            bracket = None if case.rig_seed is None else _own_rng(case, "bracket")
            self._mounts["arm0"] = geometry.wrist_camera(bracket)
        self.knock = geometry.knock(_own_rng(case, "knock"), case.knock_deg, case.knock_mm)
        self._knocks = np.where((shown_s >= case.knock_at_s)[:, None, None], self.knock, np.eye(4))

    def model(self, arms, knock):
        seen = [arm for arm in arms if arm.name in self._mounts]
        views = {arm.name: arm.view(self._mounts[arm.name] @ knock) for arm in seen}
        return CameraModel(lens=self._lens, readout_ms=self._case.readout_ms, arms=views)

    def arm(self, name, q, count):
        """Corners on the links of an arm before a fixed camera."""
        born, draw = self._lasting(count)
        link = (1 + 2.5 * (draw[..., 3] + 1)).astype(int)
        local = 0.04 * draw[..., :3] - LINKS_M[link] / 2
        if name not in self._mounts:
            rng = _rig_rng(self._rng, self._case, f"{name} base")
            is_upright = self._case.rig_seed is not None
            self._mounts[name] = geometry.fixed_camera(rng, is_upright=is_upright)
        camera_from_base = np.linalg.inv(self._mounts[name] @ self._knocks)[:, None]

        def view(time_s):
            poses = camera_from_base @ link_poses(_at(self._grid_s, q, time_s))
            return moved(poses[self._frame, link], local)

        return self._tracked(born, view)

    def scenery(self, q, count):
        """Corners around a wrist camera. Like the tracker, it replaces those that have left."""
        born, draw = self._births(count, 1.5)
        poses = self._base_from_camera(q, self._shown_s)
        depth_m = 0.4 + 0.15 * draw[..., 2:3]
        world = moved(poses[:, None], geometry.rays(self._lens, draw[..., :2]) * depth_m)
        slot, latest = np.arange(count), np.zeros(count, int)
        replaced = np.zeros_like(born)
        for frame in range(SEED_EVERY_FRAMES, len(born), SEED_EVERY_FRAMES):
            latest = np.maximum(latest, born[frame])
            view = (world[latest, slot] - poses[frame, :3, 3]) @ poses[frame, :3, :3]
            gone = ~project(self._lens, view)[1]
            latest[gone] = replaced[frame, gone] = frame
        born = np.maximum(born, np.maximum.accumulate(replaced))
        world = world[born, slot]

        def view(time_s):
            poses = self._base_from_camera(q, time_s)
            return (world - poses[:, None, :3, 3]) @ poses[:, :3, :3]

        return self._tracked(born, view)

    def finger(self, q, index, kind):
        """Corners on a finger, low in a wrist camera's picture and about 10 cm from it."""
        born, draw = self._lasting(FINGER_CORNERS)
        side = (-1) ** index
        shares = [0.35 * side, 0.65] + draw[..., :2] * [0.1, 0.25]
        local = geometry.rays(self._lens, shares) * (0.1 + 0.02 * draw[..., 2:3])
        opening_m = {"fixed": 0, "moving": 0.03}[kind] * np.array([side, 0, 0])

        def view(time_s):
            opened = local + _at(self._grid_s, q, time_s)[:, None, -1:] * opening_m
            return moved(np.linalg.inv(self._knocks)[:, None], opened)

        return self._tracked(born, view)

    def cable(self, q, swung, count):
        """Corners that go part of the way from the arm's own motion to its swinging."""
        slack = q + 0.3 * (swung - q)
        if not self._case.wrist:
            return self.arm("arm0", slack, count)
        born, draw = self._lasting(count)
        local = geometry.rays(self._lens, [0.6, -0.4] + 0.25 * draw[..., :2]) * 0.15

        def view(time_s):
            hung = link_poses(_at(self._grid_s, slack, time_s))[:, -1] @ self._mounts["arm0"]
            return moved((np.linalg.inv(self._base_from_camera(q, time_s)) @ hung)[:, None], local)

        return self._tracked(born, view)

    def _base_from_camera(self, q, time_s):
        return link_poses(_at(self._grid_s, q, time_s))[:, -1] @ self._mounts["arm0"] @ self._knocks

    def _births(self, count, life_s):
        """The frame at which each corner was found, and four numbers for one found at each."""
        shape = (len(self._frame), count)
        found = (self._rng.random(shape) < 1 / (life_s * self._case.fps)) * self._frame
        return np.maximum.accumulate(found), self._rng.uniform(-1, 1, (*shape, 4))

    def _lasting(self, count):
        born, draw = self._births(count, 6)
        return born, draw[born, np.arange(count)]

    def _tracked(self, born, view):
        """`view` gives the corners in the camera's frame, at one instant for each frame."""
        xy, is_in_view = project(self._lens, view(self._shown_s))
        if readout_s := self._case.readout_ms / 1e3:
            top, bottom = (
                project(self._lens, view(self._shown_s + end * readout_s))[0] for end in (-0.5, 0.5)
            )
            middle, sweep, bend = xy, bottom - top, 2 * (top + bottom - 2 * xy)
            for _ in range(2):  # A corner's row tells when it was seen, which moves its row.
                share = (xy[..., 1:] / SIZE_PX[1] - 0.5).clip(-1, 1)
                xy = middle + share * (sweep + share * bend)
        xy = xy + _tracking_error(self._rng, xy, born, self._case)
        lost = np.maximum.accumulate(np.where(is_in_view, -1, self._frame)) >= born
        return born, np.where(lost[..., None], np.nan, xy)


def _tracking_error(rng, xy, born, case):
    frame, slot = np.arange(len(xy))[:, None], np.arange(xy.shape[1])
    step = np.diff(xy, axis=0, prepend=xy[:1]) * (born != frame)[..., None]
    # Most corners are good. Some lie on an edge or on the background, and slide.
    badness = rng.lognormal(0, 0.9, born.shape)[born, slot][..., None]
    slide = 0.02 * np.linalg.norm(step, axis=2, keepdims=True) * _wobble(rng, xy.shape, 2)
    walk = np.cumsum(badness * (slide + 0.5 * case.noise_px * rng.normal(size=xy.shape)), axis=0)
    exposure = np.cumsum(rng.normal(size=len(xy)) * (rng.random(len(xy)) < 0.05))
    walk += case.flicker_px * exposure[:, None, None] * rng.normal(size=xy.shape[1:])
    white = badness * case.noise_px * rng.normal(size=xy.shape)
    return walk - walk[born, slot] + white
