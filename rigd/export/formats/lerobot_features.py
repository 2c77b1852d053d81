"""What a LeRobot dataset says about itself, in both layouts."""

import json
from pathlib import Path
from typing import Any

from rigd.export import capture
from rigd.export.manifest import Manifest, Settings
from rigd.export.staging import replace_file

CHUNK_SIZE = 1000
LANGUAGE = "language_persistent"
INDICES = ("frame_index", "episode_index", "index", "task_index")
AXES = ["height", "width", "channels"]


def vector_key(key: str) -> str:
    return key if key == "action" else f"observation.{key}"


def camera_key(name: str) -> str:
    return f"observation.images.{name}"


def depth_key(settings: Settings, name: str) -> str:
    """Before v3.0, whatever is called an image must have three channels."""
    return camera_key(name) if _is_v3(settings) else f"observation.depth.{name}"


def depth_unit(settings: Settings, name: str) -> str:
    """Before v3.0, a 16-bit picture is read as signed."""
    return "mm" if _is_v3(settings) and settings.shape.depth[name].in_millimetres else "m"


def has_language(settings: Settings) -> bool:
    return _is_v3(settings) and settings.has_language


def write_info(folder: Path, manifest: Manifest, **layout: Any) -> None:
    settings, totals = manifest.settings, manifest.totals
    info = {
        "codebase_version": settings.options.format.removeprefix("lerobot-"),
        "robot_type": next(iter(totals.robots)),
        "total_episodes": len(totals),
        "total_frames": totals.rows,
        "total_tasks": len(manifest.tasks),
        "chunks_size": CHUNK_SIZE,
        "fps": settings.shape.fps,
        "splits": totals.ranges,
        **layout,
        "features": _features(settings),
    }
    write_json(folder / "meta/info.json", info)


def write_json(path: Path, value: object) -> None:
    # In ASCII, as LeRobot reads it in the locale's encoding.
    replace_file(path, json.dumps(value, indent=2) + "\n")


def _is_v3(settings: Settings) -> bool:
    return settings.options.format == "lerobot-v3.0"


def _features(settings: Settings) -> dict[str, dict[str, Any]]:
    shape = settings.shape
    found = {
        vector_key(key): _feature("float32", [len(elements)], [each.name for each in elements])
        for key, elements in shape.vectors.items()
    }
    for name, camera in shape.cameras.items():
        video = {"height": camera.height, "width": camera.width, "channels": 3, "fps": shape.fps}
        video |= {"codec": camera.codec, "pix_fmt": "yuv420p"}  # type: ignore[dict-item]
        info = {f"video.{key}": value for key, value in video.items()} | {"has_audio": False}
        info["is_depth_map" if _is_v3(settings) else "video.is_depth_map"] = False
        found[camera_key(name)] = _feature("video", [camera.height, camera.width, 3], AXES, info)
    for name, depth in shape.depth.items():
        kind = {"is_depth_map": True, "depth_unit": depth_unit(settings, name)}
        size = [depth.height, depth.width, 1]
        found[depth_key(settings, name)] = _feature("image", size, AXES, kind)
    scalars = {"timestamp": "float32"} | dict.fromkeys(INDICES, "int64")
    scalars |= {f"capture.{key}": dtype for key, dtype in capture.dtypes(shape).items()}
    scalars |= {LANGUAGE: "language"} if has_language(settings) else {}
    return found | {key: _feature(dtype, [1]) for key, dtype in scalars.items()}


def _feature(
    dtype: str, shape: list[int], names: list[str] | None = None, info: object = None
) -> dict[str, Any]:
    return {"dtype": dtype, "shape": shape, "names": names} | ({"info": info} if info else {})
