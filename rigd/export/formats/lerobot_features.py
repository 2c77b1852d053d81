"""What a LeRobot dataset says about itself, in both layouts."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray

from rigd.export import capture, statistics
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
    settings, records = manifest.settings, manifest.records
    info = {
        "codebase_version": settings.options.format.removeprefix("lerobot-"),
        "robot_type": records[0].robot,
        "total_episodes": len(records),
        "total_frames": sum(record.rows for record in records),
        "total_tasks": len(manifest.tasks),
        "chunks_size": CHUNK_SIZE,
        "fps": settings.shape.fps,
        "splits": manifest.ranges,
        **layout,
        "features": _features(settings),
    }
    write_json(folder / "meta/info.json", info)


def write_statistics(folder: Path, manifest: Manifest, data_paths: Sequence[str]) -> None:
    """From every row, as a quantile cannot be put together from the episodes' own."""
    records, found = manifest.records, {}
    rows = [record.rows for record in records]
    for key, feature in _features(manifest.settings).items():
        if feature["dtype"] in ("video", "image"):
            found[key] = statistics.pooled_pictures([r.statistics[key] for r in records], rows)
        elif key in records[0].statistics:
            columns = [_column(folder / path, key) for path in data_paths]
            found[key] = statistics.of_rows(np.concatenate(columns))
    write_json(folder / "meta/stats.json", found)


def write_json(path: Path, value: object) -> None:
    # In ASCII, as LeRobot reads it in the locale's encoding.
    replace_file(path, json.dumps(value, indent=2) + "\n")


def _is_v3(settings: Settings) -> bool:
    return settings.options.format == "lerobot-v3.0"


def _column(path: Path, key: str) -> NDArray[Any]:
    with pq.ParquetFile(path) as file:
        column = file.read([key], use_threads=False)[key].combine_chunks()
    flat = column.flatten() if pa.types.is_nested(column.type) else column
    return np.asarray(flat).reshape(len(column), -1)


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
