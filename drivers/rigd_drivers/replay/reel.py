"""Any frame of a playlist, from a decoder that only goes forwards."""

from collections import deque
from collections.abc import Iterator
from typing import Any

import cv2
from numpy.typing import NDArray

from rigd_drivers.datasets import DatasetError
from rigd_drivers.datasets.episode import Camera
from rigd_drivers.datasets.footage import Video
from rigd_drivers.replay.playlist import Place

RECENT_FRAMES = 8  # A slip of up to this many frames needs no second decoding.
SEEK_BEYOND_FRAMES = 60


class Reel:
    def __init__(self, camera: str, size: tuple[int, int]) -> None:
        self._camera = camera
        self._size = size
        self._frames: Iterator[NDArray[Any]] = iter(())
        self._recent: deque[NDArray[Any]] = deque(maxlen=RECENT_FRAMES)
        self._turn: int | None = None
        self._next_row = 0

    def rgb(self, place: Place) -> NDArray[Any]:
        ahead = place.row - self._next_row
        if place.turn != self._turn or not -len(self._recent) <= ahead <= SEEK_BEYOND_FRAMES:
            self.close()
            camera = next(c for c in place.episode.cameras if c.stream.name == self._camera)
            self._next_row, self._frames = _start_near(camera, place.row)
            self._turn = place.turn
        while self._next_row <= place.row:
            self._recent.append(self._decode())
            self._next_row += 1
        picture = self._recent[place.row - self._next_row]
        if picture.shape[1::-1] == self._size:
            return picture.copy()
        return cv2.resize(picture, self._size, interpolation=cv2.INTER_AREA)

    def close(self) -> None:
        self._frames = iter(())
        self._recent.clear()
        self._turn = None

    def _decode(self) -> NDArray[Any]:
        """A video that ends before its rows do stays on its last picture."""
        picture = next(self._frames, self._recent[-1] if self._recent else None)
        if picture is None:
            raise DatasetError(f"The video of {self._camera} has no frame {self._next_row}.")
        return picture


def _start_near(camera: Camera, row: int) -> tuple[int, Iterator[NDArray[Any]]]:
    """A row at or before this one, and the frames from there on."""
    footage = camera.footage
    if not (row and isinstance(footage, Video) and footage.numbers is None and camera.file_rate_hz):
        return 0, footage.frames("rgb")
    from_s = (footage.clip.from_s or 0) + row / camera.file_rate_hz
    return row, Video(footage.clip.model_copy(update={"from_s": from_s})).frames("rgb")
