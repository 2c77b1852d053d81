"""Opens and verifies episodes. Every name on `Episode` and on its streams is public."""

import json
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from functools import cached_property
from pathlib import Path
from typing import Any, BinaryIO, Self

import av
import h5py
import numpy as np
import zstandard
from numpy.typing import ArrayLike, NDArray

from rigd.episode import layout
from rigd.episode.depth import decode_depth
from rigd.episode.evidence import corrected, read_recording, read_windows
from rigd.episode.meta import Labels, Meta
from rigd.episode.video import Decoder, StoredVideo
from rigd.errors import RigdError
from rigd.gates.recording import Recording
from rigd.timing.window import Window
from rigd_drivers.streams import CameraStream

SHA256_BYTES = 32
DAMAGE = (KeyError, IndexError, OSError, ValueError, av.FFmpegError, zstandard.ZstdError)


class StoredStream:
    """One stream's rows. `stream["host_ns"]` gives any column by its name in the format."""

    def __init__(self, group: h5py.Group, description: dict[str, Any]) -> None:
        self._group = group
        self._correction_ns = 0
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
        rows = np.asarray(self._group[column])
        return rows - self._correction_ns if column == "time_ns" else rows

    def index_at(self, time_ns: int) -> int:
        """The row nearest to a station time."""
        return int(np.abs(self.time_ns - time_ns).argmin())


class Pictures(StoredStream):
    """A camera's colour or depth stream."""

    def frame(self, index: int) -> NDArray[Any]:
        """One picture: RGB as uint8 (height, width, 3), or depth as uint16 (height, width)."""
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
        return StoredVideo(self._group, CameraStream.model_validate(self.description)).decoder()

    def _decode(self, index: int) -> NDArray[Any]:
        return self._decoder.frame(index).to_ndarray(format="rgb24")


class _Depth(Pictures):
    def _decode(self, index: int) -> NDArray[Any]:
        start, stop = self._group["offsets"][index : index + 2]
        data = self._group["data"][start:stop].tobytes()
        return decode_depth(data, self.description["height"], self.description["width"])


class Channels(StoredStream):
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

    def __init__(self, source: Path | BinaryIO, title: str | None = None) -> None:
        """Opens a file or a bucket's stream, which is closed with it. Errors call it `title`."""
        self._source = source
        self._title = title or str(source if isinstance(source, Path) else source.name)
        with ExitStack() as opened:
            if not isinstance(source, Path):
                opened.enter_context(source)
            self._file = opened.enter_context(_open_file(source, self._title))
            with _damage_reported(self._title, (*DAMAGE, RuntimeError)):  # h5py raises that too.
                self._read()
            self._opened = opened.pop_all()

    def _read(self) -> None:
        file = self._file
        if file.attrs.get("format") != layout.FORMAT:
            raise RigdError(f"{self._title} is an HDF5 file, but not a rigd episode.")
        if (version := file.attrs.get("format_version")) != layout.FORMAT_VERSION:
            raise RigdError(f"{self._title} has format version {version}. Upgrade rigd to read it.")
        # The ID of a recall that keeps it out of training. A lone copy knows of none.
        self.recalled: str | None = None
        self._corrections_ms: dict[str, float] = {}  # By stream.
        self.meta: dict[str, Any] = Labels().model_dump(mode="json") | json.loads(file["meta"][()])
        self.verdict: dict[str, Any] = json.loads(file["verdict"][()])
        self.calibration: dict[str, Any] | None = json.loads(file["calibration"][()])

        def groups(kind: str) -> Iterator[tuple[str, h5py.Group, dict[str, Any]]]:
            for name, group in file[layout.GROUPS[kind]].items():
                yield name, group, self.meta["streams"][name]

        self.cameras: dict[str, Pictures] = {n: _Colour(g, d) for n, g, d in groups("camera")}
        self.depth: dict[str, Pictures] = {n: _Depth(g, d) for n, g, d in groups("depth")}
        self.joints = {n: Channels(g, d) for n, g, d in groups("joints")}
        self.signals = {n: Channels(g, d) for n, g, d in groups("signal")}

    def close(self) -> None:
        self._opened.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()


class EpisodeFile(Episode):
    """An open episode, with what only rigd itself reads: its recording, videos and checksum.

    These are in a subclass because every name on `Episode` is public.
    """

    @property
    def file(self) -> h5py.File:
        return self._file

    @property
    def recorded(self) -> Meta:
        """The metadata as the file has it, without the labels given since."""
        return self._evidence[0]

    @cached_property
    def recording(self) -> Recording:
        """What the gates judge: with its corrections, but no later labels. No video is decoded."""
        return corrected(self._evidence[1], self._corrections_ms)

    def windows(self) -> list[Window]:
        """The windows that measured its skew. They show it as it was before any correction."""
        with self.damage_reported():
            return read_windows(self._file)

    @cached_property
    def sha256(self) -> str:
        """The checksum that the file was sealed with."""
        with self._bytes() as raw:
            return raw.read(SHA256_BYTES).hex()

    def verify(self) -> None:
        """Reads the whole file, and raises unless it matches its checksum."""
        with self._bytes() as raw:
            if not layout.is_intact(raw):
                raise RigdError(f"{self._title} no longer matches its checksum. Use another copy.")

    def video(self, camera: str) -> StoredVideo:
        """A colour camera's `FrameSource`. It can be read until the episode is closed."""
        group = self._file[layout.GROUPS["camera"]][camera]
        return StoredVideo(group, CameraStream.model_validate(self.meta["streams"][camera]))

    def damage_reported(self) -> AbstractContextManager[None]:
        """A block in which an error of reading or decoding is reported as damage to the file."""
        return _damage_reported(self._title)

    @cached_property
    def _evidence(self) -> tuple[Meta, Recording]:
        with self.damage_reported():
            return read_recording(self._file)

    @contextmanager
    def _bytes(self) -> Iterator[BinaryIO]:
        source = self._source
        with source.open("rb") if isinstance(source, Path) else nullcontext(source) as raw:
            raw.seek(0)
            yield raw


def correct_times(episode: Episode, corrections: Mapping[str, Mapping[str, Any]]) -> None:
    """Subtract each camera's correction from its `time_ns`, and from that of its depth stream.

    They replace any that were given before.
    """
    episode._corrections_ms = {}
    for name, stream in (episode.cameras | episode.depth).items():
        correction = corrections.get(stream.description.get("camera", name))
        stream._correction_ns = round(correction["skew_ms"] * 1e6) if correction else 0
        episode._corrections_ms |= {name: correction["skew_ms"]} if correction else {}
        vars(stream).pop("time_ns", None)
    vars(episode).pop("recording", None)


@contextmanager
def _damage_reported(title: str, kinds: tuple[type[Exception], ...] = DAMAGE) -> Iterator[None]:
    try:
        yield
    except kinds as error:
        if isinstance(error, OSError) and error.errno:  # Such as a full disk.
            # FFmpeg's own classes would not survive the way back from a worker.
            raise OSError(error.errno, error.strerror, error.filename) from error
        raise _damaged(title, error) from error


def _open_file(source: Path | BinaryIO, title: str) -> h5py.File:
    if isinstance(source, Path) and not source.is_file():
        raise RigdError(f"{title} is not a file. Give an episode's .h5 file.")
    try:
        return h5py.File(source, "r")
    except PermissionError:
        raise RigdError(f"You may not read {title}. Join the group that owns it.") from None
    except (OSError, KeyError, RuntimeError) as error:
        raise _damaged(title, error) from error


def _damaged(source: object, error: Exception) -> RigdError:
    return RigdError(f"{source} is damaged, or is not an episode ({error}). Use another copy.")


def problem_with(path: Path) -> str | None:
    """A sentence on why a file is not an intact episode, or None."""
    try:
        with path.open("rb") as file:
            if not layout.is_intact(file):
                return (
                    "Its checksum does not match: it was changed or cut short, or is not an "
                    "episode. Use another copy."
                )
        Episode(path).close()
    except OSError as error:
        return f"It cannot be read: {error.strerror}."
    except RigdError as error:
        return str(error)
    return None
