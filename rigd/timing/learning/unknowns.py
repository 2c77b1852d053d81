"""A camera's model as one vector for the solver, with what is believed of it beforehand."""

from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from rigd.timing.learning.clips import Clip
from rigd.timing.rig.learned import ArmModel, ArmView, CameraModel
from rigd.timing.rig.links import CAUSES, joint_table
from rigd.timing.smoothing import Floats
from rigd_calib.geometry import from_step, inverse, nearest_rigid

OPTICS = 6  # The log of the focal length, the centre, two radial terms, and the readout in ms.
POSE = 6  # A turn and a shift.
# Standard deviations. A lens that was calibrated is held this much more firmly.
FOCAL_SHARE, CENTRE_WIDTHS, RADIAL, READOUT_MS, KNOWN_LENS_SHARE = 0.3, 0.015, (0.15, 0.05), 25, 0.1
POSE_ERROR = (1.0,) * POSE  # In radians and metres. It only keeps the equations solvable.
ZEROED, UNZEROED = (0.07, 0.02), (1.0, 0.3)  # Of a zero in radians, and of a scale as a share.
PLAY_RAD, FLEX_S2, FRICTION_RAD = 0.008, 0.002, 0.002  # Those of a worn hobby arm.
FRICTION_LOG = 0.5  # Of its speed.
SKEW_MS, FIXED = 200.0, 1e-6  # One leaves a number free, and the other holds it.


class Unknowns:
    """The optics, each clip's skew, and for each arm its pose, its joints and its friction's speed.

    A pose's place holds a step from the model's own pose, so it reads as zero.
    """

    def __init__(self, start: CameraModel, clips: Sequence[Clip], is_lens_known: bool) -> None:
        skews_ms = [clip.skew_ms for clip in clips]
        self.skews = slice(OPTICS, OPTICS + len(skews_ms))
        self.arms: dict[str, slice] = {}
        width, firm = start.lens.size[0], KNOWN_LENS_SHARE if is_lens_known else 1
        lens_errors = firm * np.array([FOCAL_SHARE, *[CENTRE_WIDTHS * width] * 2, *RADIAL])
        errors = [*lens_errors, READOUT_MS, *[SKEW_MS] * len(skews_ms)]
        for name, view in start.arms.items():
            own = _arm_errors(view)
            self.arms[name] = slice(len(errors), len(errors) + len(own))
            errors += own
        self.errors = np.array(errors)
        self.expected = self.vector(_expected(start, clips[0].arms, is_lens_known), skews_ms)

    def vector(self, model: CameraModel, skews_ms: Sequence[float]) -> Floats:
        lens = model.lens
        values = [np.log(lens.focal_px), *lens.centre_px, *lens.distortion, model.readout_ms]
        values += skews_ms
        for view in model.arms.values():
            values += [*[0.0] * POSE, *joint_table(view).ravel(), np.log(view.friction_rad_s)]
        return np.array(values)

    def least(self) -> Floats:
        """The lowest values. Only play has one."""
        least = np.full(len(self.errors), -np.inf)
        for arm in self.arms.values():
            least[arm][of_joints("play")] = 0
        return least

    def is_friction(self) -> NDArray[np.bool_]:
        found = np.zeros(len(self.errors), bool)
        for arm in self.arms.values():
            found[arm][of_joints("friction")] = True
        return found

    def model(self, like: CameraModel, vector: Floats) -> CameraModel:
        focal, cx, cy, k1, k2, readout_ms = vector[:OPTICS].tolist()
        optics = {"focal_px": float(np.exp(focal)), "centre_px": (cx, cy), "distortion": (k1, k2)}
        arms = {name: _view(view, vector[self.arms[name]]) for name, view in like.arms.items()}
        lens = like.lens.model_copy(update=optics)
        return CameraModel(lens=lens, readout_ms=readout_ms, arms=arms)


def of_joints(cause: str) -> slice:
    """Where one of CAUSES is for each joint, among an arm's unknowns."""
    return slice(POSE + CAUSES.index(cause), -1, len(CAUSES))


def _arm_errors(view: ArmView) -> list[float]:
    zero_rad, scale_share = ZEROED if view.model.is_zeroed else UNZEROED
    errors = [*POSE_ERROR]
    for reading in view.model.readings:
        errors += [zero_rad, scale_share * abs(reading.scale), PLAY_RAD, FLEX_S2, FRICTION_RAD]
    if count := len(view.model.readings):
        # The zeros at the chain's two ends cannot be told from the camera's pose, or the points'.
        for joint in 0, count - 1 if view.carrier is None else view.carrier:
            errors[POSE + len(CAUSES) * joint] = FIXED
    return [*errors, FRICTION_LOG]


def _expected(start: CameraModel, arms: Mapping[str, ArmModel], is_lens_known: bool) -> CameraModel:
    """What the fit is drawn toward. An earlier fit's guesses must not count as evidence."""
    width, height = start.lens.size
    plain = {"centre_px": ((width - 1) / 2, (height - 1) / 2), "distortion": (0, 0)}
    views = {
        name: ArmView(
            model=arms[name] if arms[name].is_zeroed else view.model,
            carrier=view.carrier,
            mount_from_camera=view.mount_from_camera,
        )
        for name, view in start.arms.items()
    }
    lens = start.lens if is_lens_known else start.lens.model_copy(update=plain)
    return CameraModel(lens=lens, arms=views)


def _view(like: ArmView, vector: Floats) -> ArmView:
    offsets, scales, play, flex, friction = vector[POSE:-1].reshape(-1, len(CAUSES)).T.tolist()
    readings = tuple(
        reading.model_copy(update={"offset": offset, "scale": scale})
        for reading, offset, scale in zip(like.model.readings, offsets, scales, strict=True)
    )
    pose = nearest_rigid(np.array(like.mount_from_camera) @ inverse(from_step(vector[:POSE])))
    return ArmView(
        model=like.model.model_copy(update={"readings": readings}),
        carrier=like.carrier,
        mount_from_camera=pose.tolist(),
        play_rad=play,
        flex_s2=flex,
        friction_rad=friction,
        friction_rad_s=np.exp(vector[-1]),
    )
