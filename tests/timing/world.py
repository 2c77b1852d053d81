"""Tracks without pictures: a fast simulator with known skew, and the flaws of real recordings."""

from dataclasses import dataclass

import numpy as np

from rigd.timing.frames import Points
from rigd.timing.monitor import measure
from rigd.timing.rig.footage import Footage
from rigd.timing.rig.learned import ArmModel, CameraModel
from tests.timing.corners import FINGER_CORNERS, Camera
from tests.timing.dynamics import Gearbox
from tests.timing.follower import Follower
from tests.timing.geometry import NAMES
from tests.timing.motion import STEP_S, commanded, swung

MARGIN_S = 2.0
CORNERS = 60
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
    stick_rad: float = 0.0  # How far a drive winds up before its link moves.
    hang_rad: float = 0.0  # How far the shoulder sags. Weight holds it to one side of its play.
    flex_hz: float | None = None
    gearbox: Gearbox | None = None  # In place of those four: links that obey forces. It is slow.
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
    camera: CameraModel  # The truth, before any knock. Of the gears, it has backlash and flex.
    knocked: CameraModel  # The truth after it.

    @property
    def footage(self):
        return Footage(self.frames, self.joints, self.camera.lens.size)

    def windows(self):
        return measure(self.joints, "camera", self.frames)


def simulate(case):
    rng = np.random.default_rng(case.seed)
    grid_s = np.arange(-MARGIN_S, case.seconds + MARGIN_S, STEP_S)
    commands = [commanded(rng, grid_s, case, activity) for activity in case.arms]
    arms = [Follower(rng, f"arm{i}", grid_s, command, case) for i, command in enumerate(commands)]
    stamp_s, shown_s, source = _timing(rng, case)
    movers = {
        "follower": {arm.name: arm.move_links(rng) for arm in arms},
        "leader": {f"leader{index}": command for index, command in enumerate(commands)},
        "person": {"person": commanded(rng, grid_s, case, "works")},
        "scenery": {"scenery": np.zeros((len(grid_s), len(NAMES)))},
    }
    camera = Camera(rng, grid_s, shown_s, case)
    first = movers["follower"]["arm0"]
    count = CORNERS - case.cable_corners - FINGER_CORNERS * len(case.fingers)
    if case.wrist:
        parts = [camera.scenery(first, count)]
        parts += [camera.finger(first, *finger) for finger in enumerate(case.fingers)]
    else:
        seen = [mover for who in case.sees for mover in movers[who].items()]
        parts = [camera.arm(name, q, count // len(seen)) for name, q in seen]
    if case.cable_corners:
        parts.append(camera.cable(first, swung(first, CABLE_HZ), case.cable_corners))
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
