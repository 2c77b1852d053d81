"""A dataset's two kinds of `FrameSource`: a video file, and pictures stored one by one."""

import math
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import KW_ONLY, dataclass
from pathlib import Path
from typing import Any

import av
import cv2
import numpy as np
from av.container import InputContainer
from numpy.typing import NDArray

from rigd_drivers.datasets import DatasetError
from rigd_drivers.files import MOST_PIXELS
from rigd_drivers.frames import Form, has_inter_frames, pixels

LFS_POINTER = b"version https://git-lfs"
TOO_LARGE = f"has pictures of over {MOST_PIXELS:,} pixels, which is the limit."
EARLY_S = 0.002  # Stored offsets are rounded. This is less than any frame period.


def require_file(path: Path) -> None:
    if not path.is_file():
        raise DatasetError(f"{path} is missing.")
    with path.open("rb") as file:
        if file.read(len(LFS_POINTER)) == LFS_POINTER:
            raise DatasetError(f"{path} is only a Git LFS pointer. Run `git lfs pull`.")


@dataclass(frozen=True)
class Video:
    """A video file, or the part of it between two times."""

    path: Path
    _: KW_ONLY
    from_s: float | None = None
    to_s: float | None = None
    numbers: frozenset[int] | None = None  # The frames that have rows, where rows were cut out.

    def describe(self) -> tuple[int, int, float | None]:
        """Its width, its height, and its frames a second if it states them."""
        with self._open() as container:
            stream = container.streams.video[0]
            return stream.width, stream.height, float(stream.average_rate or 0) or None

    def count(self) -> int:
        """The number of frames, as the container states it."""
        with self._open() as container:
            stream = container.streams.video[0]
            if self.from_s is None or self.to_s is None:
                return stream.frames
            return round((self.to_s - self.from_s) * (stream.average_rate or 0))

    def is_inter_coded(self) -> bool:
        with self._open() as container:
            return has_inter_frames(container)

    def frames(self, form: Form) -> Iterator[NDArray[Any]]:
        with self._open() as container:
            for number, frame in enumerate(self._decode(container)):
                if self.numbers is None or number in self.numbers:
                    yield pixels(frame, form)

    def _decode(self, container: InputContainer) -> Iterator[av.VideoFrame]:
        stream = container.streams.video[0]
        stream.codec_context.thread_count = 1  # The caller spreads episodes over the cores.
        stream.codec_context.options = {"err_detect": "explode"}  # Or damage is painted over.
        early_s = 0.5 / stream.average_rate if stream.average_rate else EARLY_S
        from_s = -math.inf if self.from_s is None else self.from_s - early_s
        to_s = math.inf if self.to_s is None else self.to_s - early_s
        if from_s > 0 and stream.time_base:
            container.seek(int(from_s / stream.time_base), stream=stream)
        for frame in container.decode(stream):
            time_s = frame.time or 0.0
            if time_s >= to_s:
                return
            if time_s >= from_s:
                yield frame

    @contextmanager
    def _open(self) -> Iterator[InputContainer]:
        path = Path(self.path)
        require_file(path)
        try:
            # A playlist that poses as a video must not make us fetch anything.
            with av.open(str(path.absolute()), options={"protocol_whitelist": "file"}) as container:
                if not container.streams.video or not container.streams.video[0].codec_context:
                    raise DatasetError(f"{path} holds no video that can be decoded.")
                video = container.streams.video[0]
                if video.width * video.height > MOST_PIXELS:
                    raise DatasetError(f"{path} {TOO_LARGE}")
                yield container
        except av.FFmpegError as error:
            raise DatasetError(f"{path} cannot be decoded: {error.strerror}.") from error


@dataclass(frozen=True)
class Stills:
    """Pictures that are stored one by one, encoded or as RGB arrays."""

    label: str  # What messages call them.
    read: Callable[[], Iterable[bytes | NDArray[Any]]]
    _: KW_ONLY
    swapped: bool = False  # ALOHA gives OpenCV's encoder RGB, where it expects BGR.

    def describe(self) -> tuple[int, int, float | None]:
        for first in self.frames("depth"):
            return first.shape[1], first.shape[0], None
        raise DatasetError(f"{self.label} has no pictures.")

    def is_inter_coded(self) -> bool:
        return False

    def frames(self, form: Form) -> Iterator[NDArray[Any]]:
        for row, stored in enumerate(self.read()):
            picture = self._decode(stored) if isinstance(stored, bytes) else _channels_last(stored)
            if picture is None or not picture.size:
                raise DatasetError(f"Picture {row} of {self.label} cannot be decoded.")
            yield _in_form(picture, form)

    def _decode(self, encoded: bytes) -> NDArray[Any] | None:
        flags = cv2.IMREAD_ANYCOLOR | cv2.IMREAD_ANYDEPTH
        try:
            picture = cv2.imdecode(np.frombuffer(encoded, np.uint8), flags) if encoded else None
        except cv2.error as error:  # The command gives OpenCV that limit.
            raise DatasetError(f"{self.label} {TOO_LARGE}") from error
        if picture is None or picture.ndim == 2 or self.swapped:
            return picture
        return cv2.cvtColor(picture, cv2.COLOR_BGR2RGB)


def _channels_last(picture: NDArray[Any]) -> NDArray[Any]:
    if picture.ndim == 3 and picture.shape[0] <= 4 < picture.shape[2]:
        picture = np.moveaxis(picture, 0, 2)
    if picture.ndim == 3:
        picture = picture[..., :3] if picture.shape[2] >= 3 else picture[..., 0]
    return np.ascontiguousarray(picture)


def _in_form(picture: NDArray[Any], form: Form) -> NDArray[Any]:
    if form == "depth":
        return picture if picture.ndim == 2 else picture.max(axis=2)
    if picture.dtype != np.uint8:
        largest = float(np.nan_to_num(picture).max())
        white = 1 if largest <= 1 else 255 if largest <= 255 else 65535
        picture = (np.nan_to_num(picture) * (255 / white)).clip(0, 255).astype(np.uint8)
    if (picture.ndim == 2) == (form == "grey"):
        return picture
    return cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY if form == "grey" else cv2.COLOR_GRAY2RGB)
