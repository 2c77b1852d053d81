"""Reads one episode of a LeRobot dataset."""

import json
import math
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from numpy.typing import NDArray

from rigd_drivers.datasets import DatasetError
from rigd_drivers.datasets.episode import Clip, Column, Footage, Source, Table
from rigd_drivers.datasets.footage import Stills, Video, require_file
from rigd_drivers.datasets.lerobot_info import Feature, Info, read_info
from rigd_drivers.datasets.words import TIME, says

BOOKKEEPING = {"index", "frame_index", "episode_index", "task_index"}
WIDEST = 512  # Anything wider is a point cloud or a picture, and is not loaded.
PICTURES_AT_ONCE = 16
ROWS_AT_ONCE = 8192
ON_GRID_FRAMES = 0.01
BUFFER_BYTES = 1 << 20
MODALITIES = {"observation.state": "state", "action": "action"}


def read(source: Source) -> Table:
    info = read_info(source.root)
    wanted = [key for key, feature in info.features.items() if _is_numbers(key, feature)]
    batches = list(_batches(source, wanted, ROWS_AT_ONCE))
    if not sum(len(batch) for batch in batches):
        raise DatasetError(f"{source.rows} has no rows of episode {source.index}.")
    rows = pa.Table.from_batches(batches)
    arrays = {key: _array(rows[key]) for key in wanted if key in rows.column_names}
    columns, stamps = {}, {}
    for key, values in arrays.items():
        if values is None:
            continue
        names = _part_names(source.root, key) or info.features[key].element_names()
        named = names if len(names) == values.shape[1] else None
        if not says(key, TIME):
            columns[key] = Column(values.astype(np.float64), named)
        elif values.shape[1] == 1:
            stamps[key] = values[:, 0]
        else:
            stamps |= {f"{key}.{name}": values[:, i] for i, name in enumerate(named or ())}
    footage = _footage(source, info, stamps.get("timestamp"))
    depth = {key: each for key, each in footage.items() if info.features[key].is_depth(key)}
    colour = {key: each for key, each in footage.items() if key not in depth}
    return Table(info.fps, columns, stamps, colour, depth)


def _is_numbers(key: str, feature: Feature) -> bool:
    numeric = feature.dtype.startswith(("float", "int", "uint", "double", "bool"))
    size = math.prod(side or 1 for side in feature.shape or ())
    return numeric and size <= WIDEST and key not in BOOKKEEPING


def _batches(source: Source, keys: list[str], size: int) -> Iterator[Any]:
    """The episode's rows of these columns. In v3.0 a file holds many episodes."""
    require_file(source.rows)
    try:
        with pq.ParquetFile(source.rows, buffer_size=BUFFER_BYTES, pre_buffer=False) as file:
            present = [key for key in keys if key in file.schema_arrow.names]
            if source.format == "lerobot-v2" or "episode_index" not in file.schema_arrow.names:
                yield from file.iter_batches(size, columns=present, use_threads=False)
                return
            groups, columns = _row_groups(file.metadata, source.index), [*present, "episode_index"]
            for batch in file.iter_batches(size, groups, columns, use_threads=False):
                yield batch.filter(pc.field("episode_index") == source.index)
    except (pa.ArrowException, OSError) as error:
        raise DatasetError(f"{source.rows} cannot be read: {str(error).rstrip('. ')}.") from error


def _row_groups(metadata: Any, episode: int) -> list[int]:
    paths = [metadata.schema.column(index).path for index in range(metadata.num_columns)]
    column = next(index for index, path in enumerate(paths) if path.startswith("episode_index"))
    ranges = (
        metadata.row_group(g).column(column).statistics for g in range(metadata.num_row_groups)
    )
    return [
        group
        for group, held in enumerate(ranges)
        if not (held and held.has_min_max) or held.min <= episode <= held.max
    ]


def _array(column: Any) -> NDArray[Any] | None:
    """One flat row a frame, with NaN for null. None for what is not a block of numbers."""
    flat = column.combine_chunks()
    flat = getattr(flat, "storage", flat)
    if flat.null_count and pa.types.is_nested(flat.type):
        rows = flat.to_pylist()
        blank = np.full(np.shape(next(filter(None, rows), ())), np.nan)
        with suppress(ValueError, TypeError):
            filled = np.array([blank if row is None else row for row in rows], dtype=np.float64)
            return filled.reshape(len(rows), -1) if flat.null_count < len(rows) else None
        return None
    while hasattr(flat.type, "value_type") and hasattr(flat, "flatten"):
        if len(flat.value_lengths().unique()) > 1:
            return None
        flat = flat.flatten()
    values = flat.to_numpy(zero_copy_only=False)
    return values.reshape(len(column), -1) if values.size and values.dtype.kind in "fiub" else None


def _part_names(root: Path, key: str) -> tuple[str, ...]:
    """Sets for GR00T name the parts of a vector in a file of their own."""
    with suppress(OSError, ValueError, LookupError, TypeError, AttributeError):
        modality = MODALITIES[key]
        parts = json.loads((root / "meta/modality.json").read_text("utf-8-sig"))[modality]
        names = {
            index: f"{name}_{index - part['start']}"
            for name, part in parts.items()
            if part.get("original_key", key) == key
            for index in range(part["start"], min(part["end"], WIDEST))
        }
        return tuple(names[index] for index in range(len(names)))
    return ()


def _footage(source: Source, info: Info, timestamp: NDArray[Any] | None) -> dict[str, Footage]:
    footage: dict[str, Footage] = {}
    for key in info.features:
        if key in source.clips:
            footage[key] = _video(source.clips[key], timestamp, info.fps)
        elif key in info.keys("image"):
            footage[key] = Stills(f"{key} in {source.rows}", partial(_pictures, source, key))
    return footage


def _video(clip: Clip, timestamp: NDArray[Any] | None, fps: float) -> Video:
    """Where rows were cut out and the video was not, `timestamp` says which frames are left."""
    with suppress(DatasetError):  # The video's reader will say what is wrong with it.
        fps *= max(1, round((Video(clip).describe()[2] or fps) / fps))
    if timestamp is not None and timestamp[-1] * fps > len(timestamp) - 0.5:
        numbers = np.rint(timestamp * fps)
        on_grid = np.abs(timestamp * fps - numbers).max() < ON_GRID_FRAMES
        if on_grid and (np.diff(numbers) > 0).all() and Video(clip).count() > numbers[-1]:
            return Video(clip, frozenset(numbers.astype(int).tolist()))
    return Video(clip)


def _pictures(source: Source, key: str) -> Iterator[bytes]:
    for batch in _batches(source, [key], PICTURES_AT_ONCE):
        if key not in batch.column_names:
            raise DatasetError(f"{source.rows} has no column {key}.")
        for cell in batch[key].to_pylist():
            if isinstance(cell, dict) and not cell.get("bytes") and cell.get("path"):
                require_file(source.root / cell["path"])
                yield (source.root / cell["path"]).read_bytes()
            else:
                encoded = cell.get("bytes") if isinstance(cell, dict) else cell
                yield encoded if isinstance(encoded, bytes) else b""
