"""Reads LeRobot datasets: v2.0, v2.1 and v3.0."""

import re
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from numpy.typing import NDArray

from rigd_drivers.datasets import DatasetError, limits
from rigd_drivers.datasets.columns import Column, Table
from rigd_drivers.datasets.episode import EpisodeSource
from rigd_drivers.datasets.frame_sources import Stills, Video, require_file
from rigd_drivers.datasets.interpretation import table_reader
from rigd_drivers.datasets.lerobot_index import Location, find
from rigd_drivers.datasets.lerobot_info import PICTURES, VECTORS, Info, part_names, read_info
from rigd_drivers.datasets.lerobot_tables import scalars
from rigd_drivers.datasets.words import TIME, says

BOOKKEEPING = {"index", "frame_index", "episode_index", "task_index"}
PICTURES_AT_ONCE = 16
ROWS_AT_ONCE = 8192
NUMBERS_AT_ONCE = 1 << 20
LIST_LEVELS = re.compile(r"(\.list\.(element|item))+$")
ON_GRID_FRAMES = 0.01
BUFFER_BYTES = 1 << 20


def read_table(source: EpisodeSource) -> Table:
    location = Location.model_validate(source.details)
    info = read_info(location.root)
    wanted = [k for k, each in info.features.items() if each.is_numbers() and k not in BOOKKEEPING]
    rows = _rows(location, wanted, info.fps)
    arrays = {key: _array(rows[key]) for key in wanted if key in rows.column_names}
    columns, stamps, parts = {}, {}, part_names(location.root)
    for key, values in arrays.items():
        if values is None:
            continue
        names = parts.get(key) or info.features[key].element_names()
        named = names if len(names) == values.shape[1] else None
        if not says(key, TIME):
            columns[key] = Column(values.astype(np.float64), named)
        elif values.shape[1] == 1:
            stamps[key] = values[:, 0]
        else:
            stamps |= {f"{key}.{name}": values[:, i] for i, name in enumerate(named or ())}
    cameras = _frame_sources(location, info, stamps.get("timestamp"))
    depth = {key: each for key, each in cameras.items() if info.features[key].is_depth(key)}
    colour = {key: each for key, each in cameras.items() if key not in depth}
    robot_type = info.robot_type if isinstance(info.robot_type, str) else ""
    return Table(info.fps, columns, stamps, colour, depth, robot_type)


def _rows(location: Location, keys: list[str], fps: float) -> Any:
    batches, rows, numbers = [], 0, 0
    with _open(location) as file:
        widths = _widths(file.metadata)
        for key in set(VECTORS) & set(keys):
            limits.require(location.rows, widths[key], limits.WIDEST, f"numbers in a row of {key}")
        keys = [key for key in keys if widths[key] <= limits.WIDEST]
        width = sum(widths[key] for key in keys)
        size = max(1, min(ROWS_AT_ONCE, NUMBERS_AT_ONCE // max(width, 1)))
        if _is_one_episode(location, file):
            declared = file.metadata.num_rows
            limits.require_episode(location.rows, declared, declared * width, fps)
        for batch in _batches(location, file, keys, size):
            batches.append(batch)
            rows, numbers = rows + len(batch), numbers + len(batch) * width
            limits.require_episode(location.rows, rows, numbers, fps)
    if not rows:
        raise DatasetError(f"{location.rows} has no rows of episode {location.index}.")
    return pa.Table.from_batches(batches)


def _widths(metadata: Any) -> Counter[str]:
    """The numbers in a mean row of each column, by the file's own count and not the description."""
    counts = [0] * metadata.num_columns
    for group in map(metadata.row_group, range(metadata.num_row_groups)):
        counts = [count + group.column(i).num_values for i, count in enumerate(counts)]
    widths: Counter[str] = Counter()
    for index, count in enumerate(counts):
        key = LIST_LEVELS.sub("", metadata.schema.column(index).path)
        widths[key] += count // max(metadata.num_rows, 1)
    return widths


@contextmanager
def _open(location: Location) -> Iterator[Any]:
    require_file(location.rows)
    try:
        with pq.ParquetFile(location.rows, buffer_size=BUFFER_BYTES, pre_buffer=False) as file:
            yield file
    except (pa.ArrowException, OSError) as error:
        raise DatasetError(f"{location.rows} cannot be read: {str(error).rstrip('. ')}.") from error


def _is_one_episode(location: Location, file: Any) -> bool:
    return location.has_own_file or "episode_index" not in file.schema_arrow.names


def _batches(location: Location, file: Any, keys: list[str], size: int) -> Iterator[Any]:
    """The episode's rows of these columns. In v3.0 a file holds many episodes."""
    present = [key for key in keys if key in file.schema_arrow.names]
    if _is_one_episode(location, file):
        yield from file.iter_batches(size, columns=present, use_threads=False)
        return
    groups, columns = _row_groups(file.metadata, location.index), [*present, "episode_index"]
    for batch in file.iter_batches(size, groups, columns, use_threads=False):
        yield batch.filter(pc.equal(scalars(batch["episode_index"]), location.index))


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
    """A column as [row, element], with NaN for null. None if it is not a block of numbers."""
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
    if pa.types.is_timestamp(flat.type) or pa.types.is_duration(flat.type):
        flat = flat.cast(pa.int64())
    values = flat.to_numpy(zero_copy_only=False)
    return values.reshape(len(column), -1) if values.size and values.dtype.kind in "fiub" else None


def _frame_sources(
    location: Location, info: Info, timestamp: NDArray[Any] | None
) -> dict[str, Video | Stills]:
    cameras: dict[str, Video | Stills] = {}
    with _open(location) as file:
        columns = {each.name for each in file.schema_arrow if _may_be_pictures(each.type)}
    for key, feature in info.features.items():
        if not (clip := location.videos.get(key)) and feature.dtype not in PICTURES:
            continue
        # Converters mix up the two kinds. Where only one is there, that is the camera.
        is_video = clip and feature.dtype != "image" and clip.path.exists()
        if clip and (is_video or key not in columns):
            cameras[key] = _frames_with_rows(clip, timestamp, info.fps)
        else:
            cameras[key] = Stills(f"{key} in {location.rows}", partial(_pictures, location, key))
    return cameras


def _may_be_pictures(kind: Any) -> bool:
    if pa.types.is_struct(kind):
        return bool(kind.get_field_index("bytes") >= 0)
    return bool(pa.types.is_binary(kind) or pa.types.is_large_binary(kind))


def _frames_with_rows(clip: Video, timestamp: NDArray[Any] | None, fps: float) -> Video:
    """The video without the frames whose rows were cut out, as `timestamp` shows."""
    with suppress(DatasetError):  # The video's reader will say what is wrong with it.
        fps *= max(1, round((clip.describe()[2] or fps) / fps))
    if timestamp is not None and timestamp[-1] * fps > len(timestamp) - 0.5:
        numbers = np.rint(timestamp * fps)
        on_grid = np.abs(timestamp * fps - numbers).max() < ON_GRID_FRAMES
        if on_grid and (np.diff(numbers) > 0).all() and clip.count() > numbers[-1]:
            return replace(clip, numbers=frozenset(numbers.astype(int).tolist()))
    return clip


def _pictures(location: Location, key: str) -> Iterator[bytes]:
    with _open(location) as file:
        if key not in file.schema_arrow.names:
            raise DatasetError(f"{location.rows} has no column {key}.")
        for batch in _batches(location, file, [key], PICTURES_AT_ONCE):
            yield from (_encoded(location.root, cell) for cell in batch[key].to_pylist())


def _encoded(root: Path, cell: object) -> bytes:
    if isinstance(cell, dict) and not cell.get("bytes") and cell.get("path"):
        require_file(root / cell["path"])
        return limits.read_within(root / cell["path"], limits.PICTURE_BYTES)
    encoded = cell.get("bytes") if isinstance(cell, dict) else cell
    return encoded if isinstance(encoded, bytes) else b""


LEROBOT = table_reader("lerobot", find, read_table)
