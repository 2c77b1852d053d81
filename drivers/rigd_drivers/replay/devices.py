"""A dataset's cameras and arms as devices, with the simulator's clocks and timing faults."""

from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import cv2
from numpy.typing import NDArray

from rigd_drivers.datasets import DatasetError
from rigd_drivers.datasets.frame_sources import Video
from rigd_drivers.device import DeviceError, Site
from rigd_drivers.frames import FrameSource
from rigd_drivers.replay.playlist import Playlist, PlaylistRow
from rigd_drivers.replay.settings import ReplayArm, ReplayCamera
from rigd_drivers.samples import Frame, Reading, Sample, Stamp
from rigd_drivers.sim.events import Timeline
from rigd_drivers.sim.ticks import CLOCKING, TickSource
from rigd_drivers.streams import CameraStream, Hardware, JointStream

RATE_TOLERANCE_HZ = 0.01
RECENT_FRAMES = 8  # A slip of up to this many frames needs no second decoding.
SEEK_BEYOND_FRAMES = 60


class _Replay(TickSource):
    def __init__(self, name: str, dataset: str, site: Site, delay_ms: float | None) -> None:
        path = site.config_dir / Path(dataset).expanduser()
        with _as_device_error():
            self._playlist = Playlist(path)
        self._rate_hz = self._playlist.rate_hz
        self._hardware = Hardware(model="Replay", settings={"dataset": path.name})
        self._turn: int | None = None
        super().__init__(name, site.seed, self._rate_hz, delay_ms, free_running=False)

    def _locate(self, timeline: Timeline, shown_ns: int, stamp: Stamp) -> tuple[PlaylistRow, Stamp]:
        with _as_device_error():
            at = self._playlist.locate(round((shown_ns - timeline.epoch_ns) * self._rate_hz / 1e9))
        after_seam = self._turn not in (None, at.turn)
        self._turn = at.turn
        return at, replace(stamp, after_seam=after_seam)


class CameraReplay(_Replay):
    def __init__(self, name: str, settings: ReplayCamera, site: Site) -> None:
        # No delay is added, so the latency that a check finds is the recorded rig's own.
        super().__init__(name, settings.dataset, site, delay_ms=0)
        recorded = (series.stream for series in self._playlist.first.streams.values())
        colour = {each.name: each for each in recorded if isinstance(each, CameraStream)}
        stream = colour[_require("camera", settings.source or name, colour, "source")]
        given = settings.model_fields_set
        if "fps" in given and abs(settings.fps - self._rate_hz) > RATE_TOLERANCE_HZ:
            raise DeviceError(f"The dataset has {self._rate_hz:g} fps. Set fps to that for {name}.")
        width = settings.width if "width" in given else stream.width // 2 * 2
        height = settings.height if "height" in given else stream.height // 2 * 2
        self._cursor = FrameCursor(stream.name, (width, height))
        changes = {"name": name, "width": width, "height": height, "hardware": self._hardware}
        self.streams = (stream.model_copy(update={**changes, **CLOCKING}),)

    def capture(self, timeline: Timeline, shown_ns: int, stamp: Stamp) -> list[Sample]:
        at, stamp = self._locate(timeline, shown_ns, stamp)
        with _as_device_error():
            return [Frame(self.name, stamp, self._cursor.rgb(at), "rgb")]

    def close(self) -> None:
        self._cursor.close()


class ArmReplay(_Replay):
    def __init__(self, name: str, settings: ReplayArm, site: Site) -> None:
        super().__init__(name, settings.dataset, site, delay_ms=None)
        series = self._playlist.first.streams.values()
        joints = [each.stream for each in series if isinstance(each.stream, JointStream)]
        arm = _require("arm", settings.source or name, (s.arm for s in joints), "source")
        by_role: dict[str, JointStream] = {s.role: s for s in joints if s.arm == arm}
        recorded = [by_role[_require("role", role, by_role, "roles")] for role in settings.roles]
        self._recorded_names = [stream.name for stream in recorded]
        changes = {"arm": name, "hardware": self._hardware, **CLOCKING}
        self.streams = tuple(
            stream.model_copy(update={"name": new_name, **changes})
            for stream, new_name in zip(recorded, settings.streams(name), strict=True)
        )

    def capture(self, timeline: Timeline, shown_ns: int, stamp: Stamp) -> list[Sample]:
        at, stamp = self._locate(timeline, shown_ns, stamp)
        streams = at.episode.streams
        return [
            Reading(stream.name, stamp, streams[recorded].columns["position"][at.row].copy())
            for stream, recorded in zip(self.streams, self._recorded_names, strict=True)
        ]


class FrameCursor:
    """Gives any frame of a playlist's camera, from a decoder that only goes forwards."""

    def __init__(self, camera: str, size: tuple[int, int]) -> None:
        self._camera = camera
        self._size = size
        self._frames: Iterator[NDArray[Any]] = iter(())
        self._recent: deque[NDArray[Any]] = deque(maxlen=RECENT_FRAMES)
        self._turn: int | None = None
        self._next_row = 0

    def rgb(self, at: PlaylistRow) -> NDArray[Any]:
        ahead = at.row - self._next_row
        if at.turn != self._turn or not -len(self._recent) <= ahead <= SEEK_BEYOND_FRAMES:
            self.close()
            streams, frames = at.episode.streams, at.episode.frames
            key = next(key for key in frames if streams[key].stream.name == self._camera)
            self._next_row, self._frames = _start_near(frames[key], at.row)
            self._turn = at.turn
        while self._next_row <= at.row:
            self._recent.append(self._decode())
            self._next_row += 1
        picture = self._recent[at.row - self._next_row]
        if picture.shape[1::-1] == self._size:
            return picture.copy()
        return cv2.resize(picture, self._size, interpolation=cv2.INTER_AREA)

    def close(self) -> None:
        self._frames = iter(())
        self._recent.clear()
        self._turn = None

    def _decode(self) -> NDArray[Any]:
        """The next picture. A video that ends before its rows do stays on its last one."""
        picture = next(self._frames, self._recent[-1] if self._recent else None)
        if picture is None:
            raise DatasetError(f"The video of {self._camera} has no frame {self._next_row}.")
        return picture


def _start_near(source: FrameSource, row: int) -> tuple[int, Iterator[NDArray[Any]]]:
    """A row at or before this one, and the frames from there on."""
    if (
        row
        and isinstance(source, Video)
        and not source.numbers
        and (rate_hz := source.describe()[2])
    ):
        return row, replace(source, from_s=(source.from_s or 0) + row / rate_hz).frames("rgb")
    return 0, source.frames("rgb")


def _require(what: str, wanted: str, present: Iterable[str], key: str) -> str:
    names = sorted(set(present))
    if wanted not in names:
        fix = f"Set {key} to one of: {', '.join(names)}." if names else "Remove its table."
        raise DeviceError(f"The dataset has no {what} '{wanted}'. {fix}")
    return wanted


@contextmanager
def _as_device_error() -> Iterator[None]:
    try:
        yield
    except DatasetError as error:
        raise DeviceError(str(error)) from error
