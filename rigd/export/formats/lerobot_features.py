"""What a LeRobot dataset says about itself, in both layouts."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from rigd.export.manifest import ExportSettings, Manifest
from rigd.export.shape import DepthShape
from rigd.export.staging import replace_file
from rigd.export.table import capture_dtypes

CHUNK_SIZE = 1000
LANGUAGE = "language_persistent"
INDICES = ("frame_index", "episode_index", "index", "task_index")
AXES = ["height", "width", "channels"]


def vector_key(key: str) -> str:
    return key if key == "action" else f"observation.{key}"


def camera_key(name: str) -> str:
    return f"observation.images.{name}"


@dataclass(frozen=True)
class Version:
    """What differs between LeRobot's layouts, in an episode's own files."""

    name: str
    data_path: Callable[[int], str]  # By the episode's index.
    video_path: Callable[[int, str], str]  # By that and the camera's key.
    has_depth_maps: bool  # Without, an image needs three channels, and 16 bits are read as signed.
    has_language: bool
    rounds_stamps_up: bool

    def files(
        self, settings: ExportSettings, split: str, index: int, index_in_split: int
    ) -> list[str]:
        keys = map(camera_key, settings.shape.cameras)
        return [self.data_path(index), *(self.video_path(index, key) for key in keys)]

    def depth_key(self, name: str) -> str:
        return camera_key(name) if self.has_depth_maps else f"observation.depth.{name}"

    def depth_unit(self, depth: DepthShape) -> str:
        return "mm" if self.has_depth_maps and depth.in_millimetres else "m"


def write_info(folder: Path, manifest: Manifest, version: Version, **layout: Any) -> None:
    settings, totals = manifest.settings, manifest.totals
    info = {
        "codebase_version": version.name,
        "robot_type": next(iter(totals.robots)),
        "total_episodes": len(totals),
        "total_frames": totals.rows,
        "total_tasks": len(totals.tasks),
        "chunks_size": CHUNK_SIZE,
        "fps": settings.shape.fps,
        "splits": totals.ranges,
        **layout,
        "features": _features(settings, version),
    }
    write_json(folder / "meta/info.json", info)


def write_json(path: Path, value: object) -> None:
    # In ASCII, as LeRobot reads it in the locale's encoding.
    replace_file(path, json.dumps(value, indent=2) + "\n")


def _features(settings: ExportSettings, version: Version) -> dict[str, dict[str, Any]]:
    shape = settings.shape
    found = {
        vector_key(key): _feature("float32", [len(elements)], [each.name for each in elements])
        for key, elements in shape.vectors.items()
    }
    for name, camera in shape.cameras.items():
        video = {"height": camera.height, "width": camera.width, "channels": 3, "fps": shape.fps}
        video |= {"codec": camera.codec, "pix_fmt": "yuv420p"}  # type: ignore[dict-item]
        info = {f"video.{key}": value for key, value in video.items()} | {"has_audio": False}
        info["is_depth_map" if version.has_depth_maps else "video.is_depth_map"] = False
        found[camera_key(name)] = _feature("video", [camera.height, camera.width, 3], AXES, info)
    for name, depth in shape.depth.items():
        kind = {"is_depth_map": True, "depth_unit": version.depth_unit(depth)}
        size = [depth.height, depth.width, 1]
        found[version.depth_key(name)] = _feature("image", size, AXES, kind)
    scalars = {"timestamp": "float32"} | dict.fromkeys(INDICES, "int64")
    scalars |= {f"capture.{key}": dtype for key, dtype in capture_dtypes(shape).items()}
    scalars |= {LANGUAGE: "language"} if version.has_language and settings.has_language else {}
    return found | {key: _feature(dtype, [1]) for key, dtype in scalars.items()}


def _feature(
    dtype: str, shape: list[int], names: list[str] | None = None, info: object = None
) -> dict[str, Any]:
    return {"dtype": dtype, "shape": shape, "names": names} | ({"info": info} if info else {})
