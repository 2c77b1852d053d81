"""Writes a calibration's cameras as OpenCV, ROS `camera_info` or Kalibr files."""

from dataclasses import replace
from typing import Any
from urllib.parse import quote

import cv2
import numpy as np
import yaml

from rigd_calib import Array
from rigd_calib.errors import CalibError
from rigd_calib.geometry import inverse
from rigd_calib.model import Calibration, Camera
from rigd_calib.optics.lens import Lens

ROS_MOST_TERMS = 8
ROS_HAS_NO_POSES = (
    "These files hold only the lenses. The cameras' poses, and so a stereo pair's baseline, are "
    "left out. Export as opencv or kalibr to keep them."
)
REFIT_STEPS = 10
REFIT_REACH = 0.85  # Of the picture. Its very corners are seldom calibrated, and would mislead.

Exported = tuple[dict[str, str], list[str]]  # Each file's name and text, and warnings.


def _opencv(calibration: Calibration) -> Exported:
    files = {}
    for name, camera in calibration.cameras.items():
        storage = cv2.FileStorage(".yml", cv2.FILE_STORAGE_WRITE | cv2.FILE_STORAGE_MEMORY)
        values: dict[str, Any] = {
            "camera_name": name,
            "image_width": camera.size[0],
            "image_height": camera.size[1],
            "fisheye_model": int(camera.model == "fisheye"),
            "camera_matrix": camera.matrix,
            "distortion_coefficients": (tuple(Lens.of(camera).values[4:]),),
            "avg_reprojection_error": camera.rms_px,
            "world_from_camera": camera.world_from_camera,
            "flange_from_camera": camera.flange_from_camera,
        }
        for key, value in values.items():
            if value is not None:
                storage.write(key, np.array(value, float) if isinstance(value, tuple) else value)
        files[f"{quote(name, safe='')}.yml"] = storage.releaseAndGetString()
    return files, []


def _ros(calibration: Calibration) -> Exported:
    def matrix(values: Array) -> dict[str, Any]:
        return {"rows": len(values), "cols": values.shape[1], "data": values.ravel().tolist()}

    files = {}
    for name, camera in calibration.cameras.items():
        terms = Lens.of(camera).values[4:]
        if terms[ROS_MOST_TERMS:].any():
            raise CalibError(f"ROS has no model for the lens of '{name}'. Export it as opencv.")
        terms = terms[:ROS_MOST_TERMS]
        model = {4: "equidistant", 5: "plumb_bob", 8: "rational_polynomial"}[len(terms)]
        document = {
            "image_width": camera.size[0],
            "image_height": camera.size[1],
            "camera_name": name,
            "camera_matrix": matrix(np.array(camera.matrix)),
            "distortion_model": model,
            "distortion_coefficients": matrix(terms[None]),
            "rectification_matrix": matrix(np.eye(3)),
            "projection_matrix": matrix(np.array(camera.matrix) @ np.eye(3, 4)),
        }
        files[f"{quote(name, safe='')}.yaml"] = _yaml(document)
    poses = len(calibration.fixed_cameras) > 1 or calibration.arms
    return files, [ROS_HAS_NO_POSES] if poses else []


def _kalibr(calibration: Calibration) -> Exported:
    chain: dict[str, Any] = {}
    warnings, previous = [], None
    for name, camera in (calibration.fixed_cameras | calibration.cameras).items():
        values = Lens.of(camera).values
        if values[8:].any():
            values, error_px = _with_four_terms(camera)
            warnings.append(
                f"Kalibr's lenses have four distortion terms, so '{name}' was fitted again. "
                f"It differs by up to {error_px:.2f} px, and more in the picture's corners."
            )
        entry = chain[f"cam{len(chain)}"] = {
            "camera_model": "pinhole",
            "intrinsics": values[:4].tolist(),
            "distortion_model": "equidistant" if camera.model == "fisheye" else "radtan",
            "distortion_coeffs": values[4:8].tolist(),
            "resolution": list(camera.size),
            "rostopic": f"/{name}/image_raw",
        }
        if camera.arm:
            warnings.append(f"Kalibr has no arms, so where '{name}' sits on its arm is left out.")
        if previous and camera.world_from_camera:
            entry["T_cn_cnm1"] = (inverse(np.array(camera.world_from_camera)) @ previous).tolist()
        previous = camera.world_from_camera
    return {"camchain.yaml": _yaml(chain)}, warnings


def _with_four_terms(camera: Camera) -> tuple[Array, float]:
    """The nearest lens with only k1, k2, p1 and p2, and its largest error."""
    lens = Lens.of(camera)
    across = 0.5 + REFIT_REACH * np.linspace(-0.5, 0.5, 15)
    pixels = np.stack(np.meshgrid(across, across), axis=-1).reshape(-1, 1, 2) * camera.size
    rays = cv2.undistortPoints(pixels, lens.matrix, lens.values[4:]).reshape(-1, 2)
    points = np.column_stack([rays, np.ones(len(rays))])
    wanted, values = lens.project(points)[0], np.append(lens.values[:8], 0)
    for _ in range(REFIT_STEPS):
        found, _, by_lens = replace(lens, values=values).project(points)
        values[:8] += np.linalg.lstsq(by_lens[..., :8].reshape(-1, 8), (wanted - found).ravel())[0]
    return values, float(np.linalg.norm(wanted - found, axis=1).max())


def _yaml(document: dict[str, Any]) -> str:
    return yaml.safe_dump(document, sort_keys=False, default_flow_style=None, width=200)


EXPORTERS = {"opencv": _opencv, "ros": _ros, "kalibr": _kalibr}
