"""One way in which a camera may be tied to one arm, and what a guess at its numbers predicts."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from rigd.timing.learning.start.misfit import misfits
from rigd.timing.learning.start.sample import Sample
from rigd.timing.rig.learned import ArmModel, ArmView, CameraModel, Lens
from rigd.timing.rig.links import chain_poses
from rigd.timing.smoothing import Floats, JointPath
from rigd_calib.geometry import inverse, rigid

# A guess is a row of numbers. After the skew come the joints' zeros, scales and flips, in turn.
TURN, SHIFT, ZOOM, SKEW = slice(0, 3), slice(3, 6), 6, 7
# How far each may be from zero, as a standard deviation. The zoom and the scales are logarithms.
ZOOM_ERROR, SKEW_ERROR_S, ZERO_ERROR_RAD, SCALE_ERROR = 0.4, 0.3, 2.0, 0.2
USUAL_REACH_M = 0.8  # For an arm that gives only its flange's pose.
HAND, THICKNESS = 0.3, 0.15  # As shares of the arm's reach.
NOISE_PX = 0.5  # What a piece's frames may be off by in all, however little it moves.


@dataclass(frozen=True)
class Problem:
    """A camera that one link carries, or that is fixed and sees the arm."""

    name: str
    arm: ArmModel
    carrier: int | None
    path: JointPath  # Of the arm's readings.
    lens: Lens
    is_lens_known: bool

    @cached_property
    def reach_m(self) -> float:
        return float(np.linalg.norm(self._spans_m, axis=1).sum()) or USUAL_REACH_M

    @cached_property
    def errors(self) -> Floats:
        """How far each of a guess's numbers may be from zero. One that is known has none."""
        joints = 0 if self.arm.is_zeroed else len(self.arm.readings)
        zeros = np.full(joints, ZERO_ERROR_RAD)
        # The first zero only turns the whole arm, and the last that shows only turns its link.
        zeros[:1] = 0
        zeros[joints - 1 if self.carrier is None else self.carrier :] = 0
        shift_m = 10 if self.carrier is None else HAND * self.reach_m
        zoom = ZOOM_ERROR * (not self.is_lens_known)
        camera = [*[1e3] * 3, *[shift_m] * 3, zoom]
        return np.array([*camera, SKEW_ERROR_S, *zeros, *[SCALE_ERROR] * joints, *[0] * joints])

    @cached_property
    def pivot(self) -> Floats:
        """The point that a guess turns about: the hand's usual place, or the carrier's origin."""
        if self.carrier is not None:
            return np.zeros(3)
        rows = self.path.position[:: 1 + len(self.path.position) // 100]
        return np.asarray(self._poses(rows, np.zeros((1, 0)))[:, -1, :3, 3].mean(axis=0))

    def focals_px(self, guesses: Floats) -> Floats:
        return np.asarray(self.lens.focal_px * np.exp(guesses[:, ZOOM]))

    def mounts(self, guesses: Floats) -> Floats:
        """Each guess's `mount_from_camera`. Its shift is the pivot as the camera sees it."""
        poses, seen = rigid(guesses[:, TURN]), guesses[:, SHIFT].copy()
        if self.carrier is None:  # Zooming backs the camera away, so the arm keeps its size.
            seen[:, 2] *= np.exp(guesses[:, ZOOM])
        poses[:, :3, 3] = self.pivot - np.einsum("gij,gj->gi", poses[:, :3, :3], seen)
        return poses

    def camera(self, guess: Floats) -> CameraModel:
        arm = self.arm
        if not arm.is_zeroed:
            scales, offsets = self._readings(guess[None, SKEW + 1 :])
            changes = zip(arm.readings, scales[0], offsets[0], strict=True)
            fitted = tuple(each.changed(scale=a, offset=b) for each, a, b in changes)
            arm = arm.model_copy(update={"readings": fitted})
        pose = self.mounts(guess[None])[0]
        view = ArmView(model=arm, carrier=self.carrier, mount_from_camera=pose.tolist())
        lens = self.lens.model_copy(update={"focal_px": float(self.focals_px(guess[None])[0])})
        return CameraModel(lens=lens, arms={self.name: view})

    def motions(self, sample: Sample, numbers: Floats) -> Floats:
        """The `poses` of `misfits`, for each row of a guess's numbers from the skew on."""
        rows = self.path.at(sample.time_s - numbers[:, :1, None])
        poses = self._poses(rows, numbers[:, None, None, 1:])
        return poses if self.carrier is None else inverse(poses[..., self.carrier, None, :, :])

    def misfits(
        self, sample: Sample, guesses: Floats, tolerance: float, on: NDArray[np.intp] | None = None
    ) -> tuple[Floats, NDArray[np.intp]]:
        """Residuals as [guess, piece, term], and the body that each piece is on.

        They sum to one, squared, where a piece is wrong by `tolerance` of its travel.
        """
        numbers, motions = np.unique(guesses[:, SKEW:], axis=0, return_inverse=True)
        on = np.full((len(guesses), len(sample)), -1) if on is None else on
        residuals = misfits(
            self.mounts(guesses),
            self.focals_px(guesses),
            motions.ravel(),
            self.motions(sample, numbers),
            self.lines,
            THICKNESS * self.reach_m if self.carrier is None else 0.0,
            sample.xy - self.lens.centre_px,
            np.hypot(tolerance * sample.travel_px, NOISE_PX),
            on,
        )
        return residuals, on

    @cached_property
    def _spans_m(self) -> Floats:
        """From each joint to the next."""
        joints = self.arm.kinematics.joints[1:] if self.arm.kinematics else ()
        return np.reshape([joint.parent_from_joint for joint in joints], (-1, 4, 4))[:, :3, 3]

    @cached_property
    def lines(self) -> Floats:
        """Each link's start and span in its own frame. The hand may point either way."""
        axis = self.arm.kinematics.joints[-1].axis if self.arm.kinematics else (0, 0, 1)
        hand = HAND * self.reach_m * np.array(axis)
        return np.array([*([0 * span, span] for span in self._spans_m), [-hand, 2 * hand]])

    def _readings(self, changes: Floats) -> tuple[Floats, Floats]:
        """Each joint's scale and offset, after changes that are made about its usual reading."""
        scales, offsets = np.array([(each.scale, each.offset) for each in self.arm.readings]).T
        if not changes.shape[-1]:
            return scales, offsets
        zeros, stretches, flips = np.split(changes, 3, axis=-1)
        stretched = scales * np.exp(stretches) * (1 - 2 * flips)
        return stretched, offsets + zeros + (scales - stretched) * self._usual

    @cached_property
    def _usual(self) -> Floats:
        return np.asarray(self.path.position.mean(axis=0))

    def _poses(self, rows: Floats, changes: Floats) -> Floats:
        """`base_from_link` as [..., link, 4, 4] for rows of readings."""
        if self.arm.kinematics is None:
            last_row = np.broadcast_to([0, 0, 0, 1], (*rows.shape[:-1], 4))
            return np.concatenate([rows, last_row], axis=-1).reshape(*rows.shape[:-1], 1, 4, 4)
        scales, offsets = self._readings(changes)
        angles = rows * scales + offsets
        poses = chain_poses(self.arm.kinematics, angles.reshape(-1, angles.shape[-1]))
        return poses.reshape(*angles.shape, 4, 4)
