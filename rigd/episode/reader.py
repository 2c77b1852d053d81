"""Reading an episode. `open_episode`, and what it returns, are public."""

import json
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from types import TracebackType
from typing import Any, BinaryIO, Self

import h5py
import numpy as np
from numpy.typing import ArrayLike, NDArray

from rigd.episode import layout
from rigd.episode.depth import decode_depth
from rigd.episode.meta import Labels
from rigd.episode.video import Decoder, nominal_rate
from rigd.errors import RigdError
from rigd_drivers.streams import CameraStream


class Stream:
    """`stream["host_ns"]` is any column by its name in the format."""

    def __init__(self, group: h5py.Group, description: dict[str, Any]) -> None:
        self._group = group
        self.description = description

    @cached_property
    def time_ns(self) -> NDArray[np.int64]:
        return self["time_ns"]

    @property
    def columns(self) -> list[str]:
        return [name for name in self._group if name not in layout.PAYLOADS]

    def __len__(self) -> int:
        return len(self.time_ns)

    def __getitem__(self, column: str) -> NDArray[Any]:
        if column not in self.columns:
            raise KeyError(f"No column '{column}'. This stream has: {', '.join(self.columns)}.")
        return np.asarray(self._group[column])

    def index_at(self, time_ns: int) -> int:
        """The row nearest to a station time."""
        return int(np.abs(self.time_ns - time_ns).argmin())


class Pictures(Stream):
    def frame(self, index: int) -> NDArray[Any]:
        """RGB as uint8 (height, width, 3), or depth as uint16 (height, width)."""
        if not -len(self) <= index < len(self):
            raise IndexError(f"No frame {index}: this stream has {len(self)}.")
        return self._decode(int(index) % len(self))

    def frame_at(self, time_ns: int) -> NDArray[Any]:
        return self.frame(self.index_at(time_ns))

    def frames(self) -> Iterator[NDArray[Any]]:
        return map(self._decode, range(len(self)))

    def _decode(self, index: int) -> NDArray[Any]:
        raise NotImplementedError


class _Colour(Pictures):
    @cached_property
    def _decoder(self) -> Decoder:
        rate = nominal_rate(CameraStream.model_validate(self.description))
        return Decoder(self._group["video"], rate)

    def _decode(self, index: int) -> NDArray[Any]:
        return self._decoder.frame(index).to_ndarray(format="rgb24")


class _Depth(Pictures):
    def _decode(self, index: int) -> NDArray[Any]:
        start, stop = self._group["offsets"][index : index + 2]
        data = self._group["data"][start:stop].tobytes()
        return decode_depth(data, self.description["height"], self.description["width"])


class Channels(Stream):
    """A joint or signal stream."""

    @property
    def names(self) -> list[str]:
        return list(self.description["names"])

    def at(self, time_ns: ArrayLike, column: str | None = None) -> NDArray[np.float64]:
        """Positions, or a signal's values, interpolated linearly. NaN outside the recorded span."""
        rows = self[column or ("position" if "position" in self._group else "values")]
        times = np.asarray(time_ns)
        if not len(rows):
            return np.full((*times.shape, rows.shape[1]), np.nan)
        # Counted from the first row, as float64 cannot hold a long uptime to the nanosecond.
        order = np.argsort(self.time_ns, kind="stable")
        origin = self.time_ns[0]
        wanted, known = times - origin, self.time_ns[order] - origin
        channels = [np.interp(wanted, known, values, np.nan, np.nan) for values in rows[order].T]
        return np.stack(channels, axis=-1)


class Episode:
    """An open episode. Close it, or use it in a `with` block."""

    def __init__(self, file: h5py.File) -> None:
        self._file = file
        # The ID of a recall that keeps it out of training. A lone copy knows of none.
        self.recalled: str | None = None
        self.meta: dict[str, Any] = Labels().model_dump(mode="json") | read_json(file, "meta")
        self.verdict: dict[str, Any] = read_json(file, "verdict")
        self.calibration: dict[str, Any] | None = read_json(file, "calibration")

        def groups(kind: str) -> Iterator[tuple[str, h5py.Group, dict[str, Any]]]:
            for name, group in file[layout.GROUPS[kind]].items():
                yield name, group, self.meta["streams"][name]

        self.cameras: dict[str, Pictures] = {n: _Colour(g, d) for n, g, d in groups("camera")}
        self.depth: dict[str, Pictures] = {n: _Depth(g, d) for n, g, d in groups("depth")}
        self.joints = {n: Channels(g, d) for n, g, d in groups("joints")}
        self.signals = {n: Channels(g, d) for n, g, d in groups("signal")}

    def close(self) -> None:
        self._file.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: object, traceback: TracebackType | None
    ) -> None:
        self.close()


def open_as_recorded(path: Path) -> Episode:
    file = open_file(path)
    try:
        return Episode(file)
    except (KeyError, OSError, ValueError) as error:
        file.close()
        raise damaged(path, error) from error


def open_file(source: Path | BinaryIO) -> h5py.File:
    """The HDF5 file, once it is known to be an episode that this release can read."""
    if isinstance(source, Path) and not source.is_file():
        raise RigdError(f"{source} is not a file. Give an episode's .h5 file.")
    try:
        file = h5py.File(source, "r")
        name, version = file.attrs.get("format"), file.attrs.get("format_version")
    except PermissionError:
        raise RigdError(f"You may not read {source}. Join the group that owns it.") from None
    except (OSError, KeyError, RuntimeError) as error:
        raise damaged(source, error) from error
    if name != layout.FORMAT:
        file.close()
        raise RigdError(f"{source} is an HDF5 file, but not a rigd episode.")
    if version != layout.FORMAT_VERSION:
        file.close()
        raise RigdError(f"{source} has format version {version}. Upgrade rigd to read it.")
    return file


def read_json(file: h5py.File, name: str) -> Any:
    return json.loads(file[name][()])


def damaged(source: object, error: Exception) -> RigdError:
    return RigdError(f"{source} is damaged, or is not an episode ({error}). Use another copy.")
