"""Reads ALOHA's HDF5 files, one to an episode, with raw or compressed pictures."""

import math
import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from numpy.typing import NDArray

from rigd_drivers.datasets import DatasetError, limits
from rigd_drivers.datasets.columns import Column, Table
from rigd_drivers.datasets.episode import EpisodeSource, ReadOptions
from rigd_drivers.datasets.frame_sources import Stills, Video, require_file
from rigd_drivers.datasets.interpretation import table_reader
from rigd_drivers.datasets.lerobot_info import INFO
from rigd_drivers.datasets.words import TIME, says

SUFFIXES = (".hdf5", ".h5")
RATE_HZ = 50.0
RATE_ATTRIBUTES = ("fps", "frame_rate", "frequency")
ARM = ("waist", "shoulder", "elbow", "forearm_roll", "wrist_angle", "wrist_rotate", "gripper")
JOINTS = tuple(f"{side}_{joint}" for side in ("left", "right") for joint in ARM)
LARGEST_CHUNK_BYTES = 1 << 30
MOST_COMPRESSED = 10_000  # Times. Even black pictures shrink less, so these were never written.


def find(path: Path, options: ReadOptions) -> list[EpisodeSource]:
    """The episodes in a folder and below it, or in one file."""
    if (path / INFO).is_file():  # A LeRobot dataset may keep the files that it was made from.
        return []
    root, files = path.parent if path.is_file() else path, sorted(_files(path), key=_natural)
    numbers = [re.fullmatch(r"episode_?(\d+)", file.stem) for file in files]
    indices = [int(number[1]) for number in numbers if number]
    if len(set(indices)) == len(files):
        numbered = zip(indices, files, strict=True)
        return [EpisodeSource(id=str(index), path=file, index=index) for index, file in numbered]
    return [EpisodeSource(id=str(f.relative_to(root).with_suffix("")), path=f) for f in files]


def read_table(source: EpisodeSource) -> Table:
    path = source.path
    numbers: dict[str, h5py.Dataset] = {}
    colour: dict[str, Video | Stills] = {}
    depth: dict[str, Video | Stills] = {}
    with _open(path) as file:
        names: list[str] = []
        file.visit(names.append)
        limits.require(path, len(names), limits.MOST_COLUMNS, "arrays and groups")
        for name in names:
            data, key = file[name], name.replace("/", ".")
            if not isinstance(data, h5py.Dataset) or not data.shape:
                continue
            is_numeric = data.dtype.kind in "fiu" and _size(data) > 0
            if says(name, TIME):
                if is_numeric and _size(data) == data.shape[0]:
                    numbers[key] = data
            elif says(name, {"image", "images", "rgb", "depth", "depths"}) and _is_pictures(data):
                pictures = partial(_pictures, path, name)
                kind = depth if says(name, {"depth", "depths"}) else colour
                kind[key] = Stills(f"{name} in {path}", pictures, swapped=True)
            elif is_numeric and data.ndim <= 2 and _size(data) <= limits.WIDEST * data.shape[0]:
                numbers[key] = data
        rate_hz = _rate_hz(file)
        rows = max((data.shape[0] for data in numbers.values()), default=0)
        limits.require_episode(path, rows, sum(map(_size, numbers.values())), rate_hz)
        arrays = {
            key: _checked(path, data)[:].reshape(len(data), -1) for key, data in numbers.items()
        }
    columns = {key: _column(values) for key, values in arrays.items() if not says(key, TIME)}
    stamps = {key: values[:, 0] for key, values in arrays.items() if key not in columns}
    return Table(rate_hz, columns, stamps, colour, depth, "aloha")


def _rate_hz(file: h5py.File) -> float:
    rates = (file.attrs.get(attribute) for attribute in RATE_ATTRIBUTES)
    return next((float(r) for r in rates if isinstance(r, np.number) and 0 < r < np.inf), RATE_HZ)


def _size(data: h5py.Dataset) -> int:
    return math.prod(data.shape)  # h5py's own count overflows.


def _checked(path: Path, data: h5py.Dataset) -> h5py.Dataset:
    if data.external:
        raise DatasetError(f"{path} keeps {data.name} in another file. Copy it in with h5repack.")
    chunk_bytes = math.prod(data.chunks or ()) * data.dtype.itemsize  # One is unpacked whole.
    limits.require(path, chunk_bytes, LARGEST_CHUNK_BYTES, f"bytes in a chunk of {data.name}")
    return data


def _files(path: Path) -> Iterator[Path]:
    found = [path] if path.is_file() else (p for p in path.rglob("*") if not p.name.startswith("."))
    return (file for file in found if file.suffix in SUFFIXES)


def _natural(path: Path) -> list[str]:
    return [part.zfill(20) if part.isdigit() else part for part in re.split(r"(\d+)", str(path))]


def _is_pictures(data: h5py.Dataset) -> bool:
    return bool(
        data.ndim >= 3 or data.dtype.kind in "OSV" or (data.ndim == 2 and data.dtype == "u1")
    )


def _column(values: NDArray[Any]) -> Column:
    names = JOINTS if values.shape[1] == len(JOINTS) else None
    return Column(values.astype(np.float64), names)


def _pictures(path: Path, name: str) -> Iterator[bytes | NDArray[Any]]:
    with _open(path) as file:
        data = _checked(path, file[name])
        count, picture_bytes = data.shape[0], math.prod(data.shape[1:]) * data.dtype.itemsize
        limits.require(path, count, limits.MOST_ROWS, f"pictures in {name}")
        limits.require(path, picture_bytes, limits.PICTURE_BYTES, f"bytes in a picture of {name}")
        if (
            count * picture_bytes > MOST_COMPRESSED * data.id.get_storage_size()
            and not data.is_virtual
        ):
            raise DatasetError(f"The {count:,} pictures of {name} were never written to {path}.")
        for picture in data:
            yield picture if np.ndim(picture) >= 2 else bytes(picture)


@contextmanager
def _open(path: Path) -> Iterator[h5py.File]:
    require_file(path)
    try:
        with h5py.File(path, "r", locking=False) as file:
            yield file
    except (OSError, KeyError, RuntimeError) as error:
        raise DatasetError(f"{path} cannot be read: {error}.") from error


ALOHA = table_reader("aloha", find, read_table)
