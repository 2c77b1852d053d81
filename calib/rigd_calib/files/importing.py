"""Reads OpenCV, ROS `camera_info` and Kalibr calibrations, and rigd's own."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any
from unicodedata import normalize

import cv2
import numpy as np
import yaml
from pydantic import ValidationError

from rigd_calib.board import Board
from rigd_calib.errors import CalibError
from rigd_calib.geometry import Array, inverse
from rigd_calib.model import Calibration, Camera, describe

# Keys are compared in lower case, without underscores.
_MATRIX_KEYS = ("cameramatrix", "k", "mtx", "intrinsicmatrix")
_DISTORTION_KEYS = ("distortioncoefficients", "distcoeffs", "distcoeff", "d", "dist")
_SIZE_KEYS = ("imagesize", "cameraresolution", "resolution")
_MODELS = {
    **dict.fromkeys(("", "none", "plumb_bob", "rational_polynomial", "radtan"), "pinhole"),
    **dict.fromkeys(("equidistant", "equi", "fisheye"), "fisheye"),
}


class _Loader(yaml.SafeLoader):
    """Takes OpenCV's tagged matrices as plain mappings."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        mapping = super().construct_mapping(node, deep)
        if len(mapping) < len(node.value):
            raise yaml.YAMLError("a key is given twice")
        return mapping


_Loader.add_multi_constructor(
    "tag:yaml.org,2002:opencv", lambda loader, _, node: loader.construct_mapping(node, True)
)


def import_files(files: Sequence[tuple[str | None, Path]], board: Board | None) -> Calibration:
    """Each file comes with its camera's name, or with None to take the name that it gives."""
    if len(files) == 1 and b'"format_version"' in files[0][1].read_bytes():
        if files[0][0]:
            raise CalibError(f"{files[0][1]} names its own cameras. Leave out '{files[0][0]}='.")
        ours = Calibration.load(files[0][1])
        return ours.changed(board=str(board)) if board else ours
    cameras: dict[str, Camera] = {}
    for given, path in files:
        found = _read(path)
        names = given.split(",") if given else list(found)
        if len(names) != len(found):
            raise CalibError(f"{path} has {len(found)} cameras. Name them as A,B={path}.")
        for name, camera in zip(names, found.values(), strict=True):
            if name in cameras:
                raise CalibError(f"Two cameras are called '{name}'. Name one, as NAME={path}.")
            cameras[name] = camera
    poses = {n: np.array(c.world_from_camera) for n, c in cameras.items() if c.world_from_camera}
    if sum(np.array_equal(pose, np.eye(4)) for pose in poses.values()) > 1:
        # Each file has its own first camera for a world, and nothing ties them together.
        cameras, poses = {n: c.changed(world_from_camera=None) for n, c in cameras.items()}, {}
    first = next(iter(poses or cameras))
    for name, pose in poses.items():
        rebased = np.eye(4) if name == first else inverse(poses[first]) @ pose
        cameras[name] = cameras[name].changed(world_from_camera=rebased)
    return Calibration(board=board and str(board), world=f"camera:{first}", cameras=cameras)


def _read(path: Path) -> dict[str, Camera]:
    try:
        document = _document(path)
        if "cam0" in document:
            return _kalibr(document)
        fields = {str(key).lower().replace("_", ""): value for key, value in document.items()}
        return {str(fields.get("cameraname") or path.stem): _single(fields)}
    except ValidationError as error:
        raise CalibError(f"{path} is not a valid calibration. {describe(error)}") from error
    except KeyError as error:
        raise CalibError(
            f"{path} has no {error.args[0]}. It must be an OpenCV, ROS or Kalibr calibration."
        ) from error
    except (ValueError, TypeError, yaml.YAMLError, cv2.error, SystemError) as error:
        reason = " ".join(str(error).split()).rstrip(".")
        raise CalibError(f"{path} cannot be read as a calibration: {reason}.") from error


def _document(path: Path) -> Mapping[str, Any]:
    # YAML takes neither tabs nor the no-break spaces of text that was copied from a page.
    text = normalize("NFKC", path.read_text(encoding="utf-8-sig")).expandtabs().lstrip()
    if text.startswith("<"):
        storage = cv2.FileStorage(text, cv2.FILE_STORAGE_READ | cv2.FILE_STORAGE_MEMORY)
        document = _plain(storage.root())
    else:
        # OpenCV's first line is not YAML, and `ros2 topic echo` ends with an empty document.
        document = next(yaml.load_all(re.sub(r"(?m)^%YAML.*", "", text), _Loader), None)
    if not isinstance(document, dict):
        raise ValueError("it holds no keys")
    return document


def _plain(node: cv2.FileNode) -> Any:
    if node.isMap():
        keys = node.keys()
        return {key: _plain(node.getNode(key)) for key in keys}
    if node.isSeq():
        return [_plain(node.at(index)) for index in range(node.size())]
    return node.string() if node.isString() else node.real()


def _single(fields: Mapping[str, Any]) -> Camera:
    def first(keys: Sequence[str], what: str) -> Any:
        return fields[next((key for key in keys if key in fields), what)]

    if any(key in fields for key in _SIZE_KEYS):
        size = _numbers(first(_SIZE_KEYS, "image_size")).tolist()
    else:
        size = [first((f"image{side}", side), f"image_{side}") for side in ("width", "height")]
    model = "fisheye" if fields.get("fisheyemodel") else fields.get("distortionmodel", "")
    distortion = _numbers(first(_DISTORTION_KEYS, "distortion_coefficients"))
    if len(distortion) == 4 and distortion.any() and not model and "fisheyemodel" not in fields:
        raise ValueError(
            "four distortion terms may be a fisheye's or a pinhole's. Add the key "
            "distortion_model, as equidistant or plumb_bob"
        )
    pose = fields.get("worldfromcamera")
    return Camera.model_validate(
        {
            "matrix": _numbers(first(_MATRIX_KEYS, "camera_matrix")).reshape(3, 3),
            "model": _model(model),
            "size": size,
            "distortion": distortion,
            "rms_px": fields.get("avgreprojectionerror"),
            "world_from_camera": None if pose is None else _numbers(pose).reshape(4, 4),
        }
    )


def _kalibr(document: Mapping[str, Any]) -> dict[str, Camera]:
    cameras: dict[str, Camera] = {}
    pose: Array | None = np.eye(4)
    for index in range(sum(bool(re.fullmatch(r"cam\d+", str(key))) for key in document)):
        entry = document[key := f"cam{index}"]
        if str(entry["camera_model"]).lower() != "pinhole":
            raise ValueError(f"{key} is a '{entry['camera_model']}' camera, and not a pinhole")
        if cameras and pose is not None:
            link = entry.get("T_cn_cnm1")
            pose = None if link is None else pose @ inverse(_numbers(link).reshape(4, 4))
        fx, fy, cx, cy = _numbers(entry["intrinsics"])
        topic = re.fullmatch(r"/?(\w+)/image\w*", entry.get("rostopic", ""))
        cameras[topic[1] if topic and topic[1] not in cameras else key] = Camera.model_validate(
            {
                "model": _model(entry["distortion_model"]),
                "size": entry["resolution"],
                "matrix": [[fx, 0, cx], [0, fy, cy], [0, 0, 1]],
                "distortion": _numbers(entry.get("distortion_coeffs", [])),
                "world_from_camera": pose,
            }
        )
    return cameras


def _model(name: object) -> str:
    if (key := str(name).strip().lower()) not in _MODELS:
        raise ValueError(f"its distortion model '{name}' is none of{', '.join(_MODELS)[1:]}")
    return _MODELS[key]


def _numbers(value: Any) -> Array:
    return np.array(value["data"] if isinstance(value, dict) else value, float).ravel()
