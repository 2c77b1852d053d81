"""Finds each camera's video or pictures in a folder, and decodes them."""

from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import av
import cv2
import numpy as np
from natsort import natsorted, ns

from rigd_calib import Array
from rigd_calib.errors import CalibError
from rigd_calib.files.pairing import pair
from rigd_calib.reading import PICTURE_BYTES, read_within

PICTURES = {".bmp", ".jpeg", ".jpg", ".pgm", ".png", ".ppm", ".tif", ".tiff", ".webp"}
VIDEOS = {".avi", ".flv", ".m4v", ".mkv", ".mov", ".mp4", ".mpeg", ".mpg", ".mts", ".ts", ".webm"}
VIDEOS |= {".h264", ".mjpeg", ".mjpg", ".wmv", ".y4m"}


@dataclass(frozen=True)
class PictureSource:
    """One camera's video, or its folder of pictures."""

    path: Path
    count: int
    pictures: Mapping[int, Path]  # By position. A video has none.
    rate_hz: float | None = None

    def frames(self, wanted: Collection[int]) -> Iterator[tuple[int, Array]]:
        if self.pictures:
            return ((i, _read_picture(path)) for i, path in self.pictures.items() if i in wanted)
        return _read_video(self.path, wanted)


def find_sources(
    folder: Path, cameras: Collection[str] | None = None
) -> tuple[dict[str, PictureSource], list[str]]:
    """Each camera's source, of only `cameras` if they are given, and warnings about them."""
    found = _by_camera(folder)
    if cameras is not None:
        if found.keys().isdisjoint(cameras):
            raise CalibError(
                f"{folder} holds {', '.join(found)}, but the calibration's cameras are "
                f"{', '.join(cameras)}. Name each video or folder for its camera."
            )
        found = {name: path for name, path in found.items() if name in cameras}
    placed, warnings = pair(
        {n: _files(path, PICTURES) for n, path in found.items() if path.is_dir()}
    )
    return {
        name: PictureSource(path, max(placed[name]) + 1, placed[name])
        if name in placed
        else _video(path)
        for name, path in found.items()
    }, warnings


def _by_camera(folder: Path) -> dict[str, Path]:
    found: dict[str, Path] = {}
    for entry in _listing(folder):
        name, paths = entry.stem, [entry] * (entry.suffix.lower() in VIDEOS)
        if entry.is_dir():
            name, paths = entry.name, [entry] if _files(entry, PICTURES) else _files(entry, VIDEOS)
        for path in paths:
            if found.setdefault(name, path) != path:
                raise CalibError(f"Camera '{name}' has both {found[name]} and {path}. Keep one.")
    if not found:
        raise CalibError(
            f"{folder} holds no camera. It needs a video (top.mp4) or a folder of pictures "
            "(top/0001.png) named for each camera."
        )
    return found


def _listing(folder: Path) -> list[Path]:
    visible = (path for path in folder.iterdir() if not path.name.startswith("."))
    return natsorted(visible, key=lambda path: path.name, alg=ns.IGNORECASE)


def _files(folder: Path, suffixes: Collection[str]) -> list[Path]:
    return [path for path in _listing(folder) if path.suffix.lower() in suffixes]


def _read_picture(path: Path) -> Array:
    # A lens belongs to the sensor's rows, however the camera was held.
    flags = cv2.IMREAD_GRAYSCALE | cv2.IMREAD_ANYDEPTH | cv2.IMREAD_IGNORE_ORIENTATION
    data = np.frombuffer(read_within(path, PICTURE_BYTES), np.uint8)
    try:
        grey = cv2.imdecode(data, flags) if data.size else None
    except cv2.error as error:
        raise CalibError(f"{path} has too many pixels. Use the camera's own pictures.") from error
    if grey is None:
        raise CalibError(f"{path} is not a readable picture. Remove it, from every camera.")
    if grey.dtype == np.uint8:
        return grey
    return cv2.convertScaleAbs(grey, alpha=255 / (float(grey.max()) or 1))  # Often 12 bits of 16.


def _video(path: Path) -> PictureSource:
    if not path.is_file():
        raise CalibError(f"{path} is a device, a pipe or a broken link. Give a video file.")
    try:
        with av.open(str(path.absolute())) as container:
            rate = container.streams.video[0].average_rate
            count = sum(packet.size > 0 for packet in container.demux(video=0))
    except (av.FFmpegError, IndexError) as error:
        raise CalibError(f"{path} is not a readable video. Record it again.") from error
    return PictureSource(path, count, {}, float(rate) if rate else None)


def _read_video(path: Path, wanted: Collection[int]) -> Iterator[tuple[int, Array]]:
    """The wanted frames up to any damage, since a video that was cut off is good until then."""
    last = max(wanted, default=-1)
    with suppress(av.FFmpegError), av.open(str(path.absolute())) as container:
        for position, frame in enumerate(container.decode(video=0)):
            if position > last:
                return
            if position in wanted:
                yield position, frame.to_ndarray(format="gray")
