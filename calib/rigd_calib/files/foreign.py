"""Takes the cameras out of an OpenCV, ROS `camera_info` or Kalibr document."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np

from rigd_calib import Array
from rigd_calib.geometry import inverse
from rigd_calib.model import Camera, require_rigid

Fields = Mapping[str, Any]

# Keys are compared in lower case, without underscores. A stereo pair's end in 1 and 2.
_MATRIX_KEYS = ("cameramatrix", "k", "mtx", "intrinsicmatrix", "intrinsic", "m")
_DISTORTION_KEYS = (
    *(
        f"{kind}{terms}"
        for kind in ("distortion", "dist")
        for terms in ("coefficients", "coeffs", "coeff", "coefs", "coef")
    ),
    *("d", "dist", "distortion"),
)
_SIZE_KEYS = ("imagesize", "cameraresolution", "resolution")
_MODELS = {
    **dict.fromkeys(("", "none", "plumb_bob", "rational_polynomial"), "pinhole"),
    **dict.fromkeys(("radtan", "radial-tangential"), "pinhole"),
    **dict.fromkeys(("equidistant", "equi", "fisheye"), "fisheye"),
}
SAME_PX = 1e-3


@dataclass(frozen=True)
class Rectified:
    """One camera's rectified view in a ROS stereo pair, whose two views look the same way."""

    turn: Array  # R, which takes the camera's points into the view.
    projection: Array  # P. Its last column is zero for a pair's first camera, and for a lone one.

    @property
    def is_second(self) -> bool:
        return bool(self.projection[:, 3].any())

    @property
    def pair_from_camera(self) -> Array:
        pose = np.eye(4)
        pose[:3, :3] = self.turn
        pose[:3, 3] = -np.linalg.solve(self.projection[:, :3], self.projection[:, 3])
        return pose

    def pairs_with(self, second: "Rectified") -> bool:
        """Whether the two projections differ only in their centres along the baseline."""
        differs = np.abs(self.projection - second.projection)[:2, :3] > SAME_PX
        differs[np.abs(second.projection[:2, 3]).argmax(), 2] = False
        return not self.is_second and not differs.any()


def cameras_in(document: Fields, stem: str, warnings: list[str]) -> dict[str, Camera]:
    """The document's cameras by name. A KeyError names a missing key.

    What was assumed or left out is added to `warnings`.
    """
    if "cam0" in document:
        return _kalibr(document, warnings)
    fields = _fields(document)
    name = str(fields.get("cameraname") or stem)
    if any(f"{key}1" in fields and f"{key}2" in fields for key in _MATRIX_KEYS) and not any(
        key in fields for key in _MATRIX_KEYS
    ):
        return dict(zip((f"{name}_1", f"{name}_2"), _stereo(fields, warnings), strict=True))
    return {name: _single(fields, warnings)}


def rectified_in(document: Fields, warnings: list[str]) -> Rectified | None:
    """A `camera_info`'s R and P, or None. A lone camera needs neither, so they may be wrong."""
    fields = _fields(document)
    turn = fields.get("rectificationmatrix", fields.get("r"))
    if (projection := fields.get("projectionmatrix", fields.get("p"))) is None:
        return None
    with suppress(ValueError, TypeError, KeyError):
        view = Rectified(_numbers(turn).reshape(3, 3), _numbers(projection).reshape(3, 4))
        if view.is_second or view.turn.any():
            require_rigid(tuple(map(tuple, view.pair_from_camera.tolist())))
            return view
        return None  # Zeros, as from a driver that rectifies nothing.
    warnings.append("Its rectification or projection matrix is malformed, and is left out.")
    return None


def _fields(document: Fields) -> Fields:
    return {str(key).lower().replace("_", ""): value for key, value in document.items()}


def _single(fields: Fields, warnings: list[str], suffix: str = "") -> Camera:
    def first(keys: Sequence[str], what: str) -> Array:
        key = next((key + suffix for key in keys if key + suffix in fields), what + suffix)
        return _numbers(fields[key])

    matrix = first(_MATRIX_KEYS, "camera_matrix").reshape(3, 3)
    distortion = first(_DISTORTION_KEYS, "distortion_coefficients")
    size, matrix = _as_published(fields, _size(fields), matrix, warnings)
    model = "fisheye" if fields.get("fisheyemodel") else fields.get("distortionmodel", "")
    if len(distortion) == 4 and distortion.any() and not model and "fisheyemodel" not in fields:
        raise ValueError(
            "four distortion terms may be a fisheye's or a pinhole's. Add the key "
            "distortion_model, as equidistant or plumb_bob"
        )
    if skew := matrix[0, 1]:
        matrix[0, 1] = 0
        error_px = abs(skew) * size[1] / 2 / (matrix[1, 1] or 1)
        warnings.append(
            f"rigd's lenses have no skew, so a skew of {skew:g} is left out. That moves the "
            f"picture's top and bottom by about {error_px:.2f} px."
        )
    pose = fields.get("worldfromcamera")
    return Camera.of(
        **_lens(model, distortion),
        matrix=matrix,
        size=size.tolist(),
        rms_px=fields.get("avgreprojectionerror"),
        world_from_camera=None if pose is None else _pose(pose),
    )


def _size(fields: Fields) -> Array:
    for keys in (*zip(_SIZE_KEYS), ("imagewidth", "imageheight"), ("width", "height")):
        if all(key in fields for key in keys):
            return np.concatenate([_numbers(fields[key]) for key in keys]).reshape(2)
    raise ValueError(
        "it does not give the pictures' size. Add the keys image_width and image_height, in pixels"
    )


def _as_published(
    fields: Fields, size: Array, matrix: Array, warnings: list[str]
) -> tuple[Array, Array]:
    """The size and matrix of a `camera_info`'s pictures, after their cropping and binning."""
    binning = _numbers([fields.get(f"binning{axis}") or 1 for axis in "xy"])
    roi = fields["roi"] if isinstance(fields.get("roi"), dict) else {}
    corner = _numbers([roi.get(f"{axis}_offset", 0) for axis in "xy"])
    window = _numbers([roi.get("width") or size[0], roi.get("height") or size[1]])
    if (binning == 1).all() and not corner.any() and (window == size).all():
        return size, matrix
    size, matrix = window // binning, matrix.copy()
    matrix[:2, 2] += 0.5 - corner  # Binning scales about the first pixel's corner, not its centre.
    matrix[:2] /= binning[:, None]
    matrix[:2, 2] -= 0.5
    warnings.append(f"Its binning and roi are applied, for pictures of {size[0]:g}x{size[1]:g}.")
    return size, matrix


def _stereo(fields: Fields, warnings: list[str]) -> tuple[Camera, Camera]:
    """The pair from `cv2.stereoCalibrate`, whose R and T take points from camera 1 to 2."""
    one, two = (_single(fields, warnings, suffix) for suffix in "12")
    if "r" not in fields or "t" not in fields:
        warnings.append("Its cameras get no poses, since that takes both of the keys R and T.")
        return one, two
    two_from_one, turn = np.eye(4), _numbers(fields["r"])
    two_from_one[:3, :3] = cv2.Rodrigues(turn)[0] if len(turn) == 3 else turn.reshape(3, 3)
    two_from_one[:3, 3] = shift = _numbers(fields["t"]).reshape(3)
    warnings.append(
        f"T is taken as metres, which puts the cameras {np.linalg.norm(shift):.3f} m apart. "
        "If they are not, write T in metres."
    )
    return (
        one.changed(world_from_camera=np.eye(4)),
        two.changed(world_from_camera=inverse(two_from_one)),
    )


def _kalibr(document: Fields, warnings: list[str]) -> dict[str, Camera]:
    count = sum(bool(re.fullmatch(r"cam\d+", str(key))) for key in document)
    chain = {f"cam{index}": document[f"cam{index}"] for index in range(count)}
    cameras, names = [], []
    for key, entry in chain.items():
        if str(entry["camera_model"]).lower() != "pinhole":
            raise ValueError(f"{key} is a '{entry['camera_model']}' camera, and not a pinhole")
    for (key, entry), pose in zip(chain.items(), _chain_poses([*chain.values()]), strict=True):
        if pose is None:
            warnings.append(
                f"{key} gets no pose, since no T_cn_cnm1, T_cam_imu or T_imu_cam ties it to cam0."
            )
        fx, fy, cx, cy = _numbers(entry["intrinsics"])
        topic = re.fullmatch(r"/?(\w+)/image\w*", entry.get("rostopic", ""))
        names.append(topic[1] if topic else key)
        lens = _lens(entry["distortion_model"], _numbers(entry.get("distortion_coeffs", [])))
        size, matrix = entry["resolution"], [[fx, 0, cx], [0, fy, cy], [0, 0, 1]]
        cameras.append(Camera.of(**lens, size=size, matrix=matrix, world_from_camera=pose))
    return dict(zip(names if len(set(names)) == count else chain, cameras, strict=True))


def _chain_poses(chain: Sequence[Fields]) -> list[Array | None]:
    """Each camera's pose in the first one's frame, through the previous camera or the IMU."""
    poses: list[Array | None] = []
    world_from_imu = None
    for entry in chain:
        imu_from_camera = _imu_from_camera(entry)
        pose: Array | None = None
        if not poses:
            pose = np.eye(4)
        elif poses[-1] is not None and entry.get("T_cn_cnm1") is not None:
            pose = poses[-1] @ inverse(_pose(entry["T_cn_cnm1"]))
        elif world_from_imu is not None and imu_from_camera is not None:
            pose = world_from_imu @ imu_from_camera
        if world_from_imu is None and pose is not None and imu_from_camera is not None:
            world_from_imu = pose @ inverse(imu_from_camera)
        poses.append(pose)
    return poses


def _imu_from_camera(entry: Fields) -> Array | None:
    if entry.get("T_imu_cam") is not None:
        return _pose(entry["T_imu_cam"])
    return None if entry.get("T_cam_imu") is None else inverse(_pose(entry["T_cam_imu"]))


def _lens(name: object, distortion: Array) -> dict[str, Any]:
    if (key := str(name).strip().lower()) not in _MODELS:
        raise ValueError(f"its distortion model '{name}' is none of{', '.join(_MODELS)[1:]}")
    is_padded = _MODELS[key] == "fisheye" and not distortion[4:].any()
    return {"model": _MODELS[key], "distortion": distortion[:4] if is_padded else distortion}


def _pose(value: Any) -> Array:
    return _numbers(value).reshape(4, 4)


def _numbers(value: Any) -> Array:
    return np.array(value["data"] if isinstance(value, dict) else value, float).ravel()


def paired_poses(views: Mapping[str, Rectified], warnings: list[str]) -> dict[str, Array]:
    """The poses of each stereo pair's cameras, in the frame of its first."""
    poses = {}
    for name, second in views.items():
        if not second.is_second:
            continue
        firsts = [other for other, view in views.items() if view.pairs_with(second)]
        if len(firsts) == 1:
            poses[firsts[0]] = np.eye(4)
            poses[name] = inverse(views[firsts[0]].pair_from_camera) @ second.pair_from_camera
        else:
            warnings.append(
                f"'{name}' is the second camera of a stereo pair, and gets no pose. Import it with "
                "the file of the first, and with no other that has the same projection matrix."
            )
    return poses
