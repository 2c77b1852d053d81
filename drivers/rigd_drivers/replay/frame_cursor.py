"""Gives any frame of a playlist's camera, from a decoder that only goes forwards."""

from collections import deque
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import cv2
from numpy.typing import NDArray

from rigd_drivers.datasets import DatasetError
from rigd_drivers.datasets.frame_sources import Video
from rigd_drivers.frames import FrameSource
from rigd_drivers.replay.playlist import PlaylistRow

RECENT_FRAMES = 8  # A slip of up to this many frames needs no second decoding.
SEEK_BEYOND_FRAMES = 60


class FrameCursor:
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
