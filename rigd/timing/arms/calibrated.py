"""Turns a calibration, or a camera's factory lens, into a start for learning the rig."""

from collections.abc import Mapping

import numpy as np

from rigd.timing.rig.learned import ArmModel, ArmView, CameraModel, Lens
from rigd_calib.model import Calibration, Camera
from rigd_calib.optics.lens import Lens as FullLens
from rigd_drivers.streams import CameraStream

SHAPE_WITHIN = 0.01  # A picture of another shape is cropped in a way that is not known.
WIDEST_RAY_RAD = np.radians(60)  # A pinhole follows no fisheye further from its axis.
RAYS_A_SIDE = 41


def known_lens(
    stream: CameraStream, calibration: Calibration | None, size: tuple[int, int]
) -> Lens | None:
    """The calibration's lens, or else the factory's, for tracked pictures of this size."""
    if camera := _calibrated(stream, calibration):
        return tracked_lens(camera, size)
    if stream.intrinsics is None:
        return None
    try:
        return tracked_lens(
            Camera(size=(stream.width, stream.height), **dict(stream.intrinsics)), size
        )
    except ValueError:  # Such as the zeros of a camera that was never calibrated.
        return None


def calibrated_start(
    stream: CameraStream,
    calibration: Calibration | None,
    arms: Mapping[str, ArmModel],
    size: tuple[int, int],
) -> CameraModel | None:
    """The camera as the calibration has it, with those of `arms` that it was solved with."""
    camera = _calibrated(stream, calibration)
    if calibration is None or camera is None:
        return None
    views = {}
    for name, model in arms.items():
        arm = calibration.arms.get(name)
        if arm is None or arm.kinematics != model.kinematics:
            continue
        if camera.world_from_camera:
            carrier, pose = None, np.linalg.inv(arm.world_from_base) @ camera.world_from_camera
        elif camera.arm == name and arm.kinematics:
            carrier = len(arm.kinematics.joints) - 1
            pose = np.array(arm.kinematics.last_from_flange) @ np.array(camera.flange_from_camera)
        elif camera.arm == name:
            carrier, pose = 0, np.array(camera.flange_from_camera)
        else:
            continue
        pose[3] = 0, 0, 0, 1
        views[name] = ArmView(model=model, carrier=carrier, mount_from_camera=pose.tolist())
    return CameraModel(lens=tracked_lens(camera, size), arms=views) if views else None


def tracked_lens(camera: Camera, size: tuple[int, int]) -> Lens:
    """The lens with two radial terms that is nearest to this one, for a shrunk picture."""
    full, scale = FullLens.of(camera), size[0] / camera.size[0]
    focal_px, centre_px = full.values[:2], full.values[2:4]
    reach = np.minimum(np.array(camera.size) / 2 / focal_px, np.tan(WIDEST_RAY_RAD))
    across = np.linspace(-1, 1, RAYS_A_SIDE)
    rays = np.stack(np.meshgrid(across, across), axis=-1).reshape(-1, 2) * reach
    pixels = full.project(np.column_stack([rays, np.ones(len(rays))]))[0]
    squares = (rays**2).sum(axis=1, keepdims=True)
    terms = np.stack([rays * squares**power for power in range(3)], axis=-1).reshape(-1, 3)
    focal, *radial = np.linalg.lstsq(terms, (pixels - centre_px).ravel())[0]
    x, y = (centre_px + 0.5) * scale - 0.5
    return Lens(
        size=size,
        focal_px=focal * scale,
        centre_px=(x, y),
        distortion=(radial[0] / focal, radial[1] / focal),
    )


def _calibrated(stream: CameraStream, calibration: Calibration | None) -> Camera | None:
    """The calibration's entry, if it is for this very camera and this shape of picture."""
    camera = calibration.cameras.get(stream.name) if calibration else None
    if camera is None or camera.replaced_by(stream.hardware.serial):
        return None
    stretch = camera.size[0] * stream.height / (camera.size[1] * stream.width)
    return camera if abs(stretch - 1) < SHAPE_WITHIN else None
