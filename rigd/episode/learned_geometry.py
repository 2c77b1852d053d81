"""A camera's learned lens and poses, in the pixels and conventions of the calibration file."""

from typing import Literal

import numpy as np
from pydantic import BaseModel, ConfigDict

from rigd.timing.rig.learned import ArmView, CameraModel
from rigd_calib.model import Matrix, Reading
from rigd_drivers.streams import CameraStream


class _Part(BaseModel):
    model_config = ConfigDict(frozen=True, extra="allow")


class LearnedPose(_Part):
    """A camera's pose against one arm. Exactly one of the three poses is given."""

    base_from_camera: Matrix | None = None
    flange_from_camera: Matrix | None = None
    link_from_camera: Matrix | None = None  # If it rides on a link before the last.
    link: str | None = None  # The joint that this link follows.
    readings: tuple[Reading, ...] = ()  # The pose holds only with these zeros.
    error_mm: float | None = None  # As a 95% bound.
    error_deg: float | None = None


class LearnedGeometry(_Part):
    """What ordinary motion showed of a camera. No board has measured or confirmed it."""

    source: Literal["learned"] = "learned"
    model: Literal["pinhole"] = "pinhole"
    size: tuple[int, int]
    matrix: Matrix
    distortion: tuple[float, ...]
    focal_error_px: float | None = None  # As a 95% bound.
    readout_ms: float
    arms: dict[str, LearnedPose]


def learned_geometry(model: CameraModel, stream: CameraStream) -> LearnedGeometry:
    """The model, which is in pixels of the tracked picture, for the stream's whole picture."""
    lens = model.lens
    across, down = stream.width / lens.size[0], stream.height / lens.size[1]
    # A pixel's centre is at a whole number, so the picture's edge is at -0.5.
    x, y = (lens.centre_px[0] + 0.5) * across - 0.5, (lens.centre_px[1] + 0.5) * down - 0.5
    return LearnedGeometry(
        size=(stream.width, stream.height),
        matrix=((lens.focal_px * across, 0, x), (0, lens.focal_px * down, y), (0, 0, 1)),
        distortion=(*lens.distortion, 0, 0),
        focal_error_px=model.focal_error_px and model.focal_error_px * across,
        readout_ms=model.readout_ms,
        arms={arm: _pose(view) for arm, view in model.arms.items()},
    )


def _pose(view: ArmView) -> LearnedPose:
    kinematics, pose = view.model.kinematics, view.mount_from_camera
    fields: dict[str, object]
    if view.carrier is None:
        fields = {"base_from_camera": pose}
    elif kinematics is None:
        fields = {"flange_from_camera": pose}
    elif view.carrier == len(kinematics.joints) - 1:
        fields = {"flange_from_camera": np.linalg.solve(kinematics.last_from_flange, pose).tolist()}
    else:
        fields = {"link_from_camera": pose, "link": kinematics.joints[view.carrier].name}
    errors = {"error_mm": view.error_mm, "error_deg": view.error_deg}
    return LearnedPose.model_validate(fields | errors | {"readings": view.model.readings})
