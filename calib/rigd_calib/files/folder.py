"""Reads a sweep from a folder that holds a video, or a folder of pictures, for each camera."""

from collections.abc import Callable, Collection, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import av
import cv2
import numpy as np
from natsort import natsorted, ns

from rigd_calib.board import Board
from rigd_calib.detect import Detector
from rigd_calib.diagnose import why_unseen
from rigd_calib.errors import CalibError
from rigd_calib.geometry import Array
from rigd_calib.sweep import Detection, Footage, Sweep

PICTURES = {".bmp", ".jpeg", ".jpg", ".pgm", ".png", ".ppm", ".tif", ".tiff", ".webp"}
VIDEOS = {".avi", ".flv", ".m4v", ".mkv", ".mov", ".mp4", ".mpeg", ".mpg", ".mts", ".ts", ".webm"}
VIDEOS |= {".h264", ".mjpeg", ".mjpg", ".wmv", ".y4m"}
NOMINAL_PERIOD_NS = 33_333_333
# A long film is read in bursts, since neighbouring frames show how fast the board was moving.
BURST_FRAMES = 3
USUAL_STRIDE = 10
LEAST_BURSTS, MOST_BURSTS = 60, 200
DIAGNOSIS_PICTURES = 8
SELDOM_SEEN = 0.25


@dataclass(frozen=True)
class _Source:
    path: Path
    count: int
    pictures: Mapping[int, Path]  # By position. A video has none.

    def frames(self, wanted: Collection[int]) -> Iterator[tuple[int, Array]]:
        if self.pictures:
            return ((i, _read_picture(path)) for i, path in self.pictures.items() if i in wanted)
        return _read_video(self.path, wanted)


def read_folder(
    folder: Path,
    board: Board,
    cameras: Collection[str] | None = None,
    on_picture: Callable[[int], None] = lambda total: None,
) -> tuple[Sweep, list[str]]:
    """The sweep, of only `cameras` if they are given, and warnings about it."""
    sources = _sources(folder)
    if cameras is not None:
        if not sources.keys() & set(cameras):
            raise CalibError(
                f"{folder} holds {', '.join(sources)}, but the calibration's cameras are "
                f"{', '.join(cameras)}. Name each video or folder for its camera."
            )
        sources = {name: source for name, source in sources.items() if name in cameras}
    wanted = positions_to_read(max(source.count for source in sources.values()))
    total = len(wanted) * len(sources)
    with ThreadPoolExecutor() as pool:
        read = pool.map(
            lambda source: _footage(source, board, wanted, lambda: on_picture(total)),
            sources.values(),
        )
        footage = dict(zip(sources, read, strict=True))
    ever_seen = any(each.detections for each in footage.values())
    for name, source in sources.items():
        if len(footage[name].detections) < SELDOM_SEEN * min(len(wanted), source.count):
            some = np.linspace(0, source.count - 1, DIAGNOSIS_PICTURES).round().astype(int)
            pictures = [grey for _, grey in source.frames(set(some))]
            if advice := why_unseen(board, pictures, ever_seen):
                raise CalibError(f"Camera '{name}': {advice}")
    return Sweep(footage), _length_warnings(sources)


def _sources(folder: Path) -> dict[str, _Source]:
    found: dict[str, Path] = {}
    for path in _listing(folder):
        if path.suffix.lower() in VIDEOS or (path.is_dir() and _pictures(path)):
            name = path.name if path.is_dir() else path.stem
            if found.setdefault(name, path) != path:
                raise CalibError(f"Camera '{name}' has both {found[name]} and {path}. Keep one.")
    if not found:
        raise CalibError(
            f"{folder} holds no camera. It needs a video (top.mp4) or a folder of pictures "
            "(top/0001.png) named for each camera."
        )
    files = {name: _pictures(path) for name, path in found.items() if path.is_dir()}
    sources = {}
    for name, path in found.items():
        pictures = _by_position(files[name], max(files.values(), key=len)) if name in files else {}
        sources[name] = _Source(path, max(pictures) + 1 if pictures else _count(path), pictures)
    return sources


def _listing(folder: Path) -> list[Path]:
    visible = (path for path in folder.iterdir() if not path.name.startswith("."))
    return natsorted(visible, key=lambda path: path.name, alg=ns.IGNORECASE)


def _pictures(folder: Path) -> list[Path]:
    return [path for path in _listing(folder) if path.suffix.lower() in PICTURES]


def _by_position(pictures: list[Path], fullest: list[Path]) -> dict[int, Path]:
    """If a camera lacks some of the names that another has, the gaps are left open."""
    position = {path.stem: index for index, path in enumerate(fullest)}
    if len(pictures) < len(fullest) and all(path.stem in position for path in pictures):
        return {position[path.stem]: path for path in pictures}
    return dict(enumerate(pictures))


def _length_warnings(sources: Mapping[str, _Source]) -> list[str]:
    if len({source.count for source in sources.values()}) == 1:
        return []
    counts = ", ".join(f"{name} {source.count}" for name, source in sources.items())
    return [f"The cameras' lengths differ ({counts}). They are taken to start together."]


def positions_to_read(count: int) -> set[int]:
    stride = max(min(USUAL_STRIDE, count // LEAST_BURSTS), count // MOST_BURSTS, BURST_FRAMES)
    return {i for i in range(count) if i % stride < BURST_FRAMES}


def _footage(source: _Source, board: Board, wanted: set[int], tick: Callable[[], None]) -> Footage:
    detector, sizes = Detector(board), set()
    detections: list[Detection] = []
    for position, grey in source.frames(wanted):
        sizes.add((grey.shape[1], grey.shape[0]))
        if len(sizes) > 1:
            listed = " and ".join(f"{width}x{height}" for width, height in sorted(sizes))
            where = source.pictures.get(position, source.path)
            raise CalibError(f"One camera's pictures must have one size: {where} makes {listed}.")
        if corners := detector.detect(grey):
            detections.append((position * NOMINAL_PERIOD_NS, corners))
        tick()
    if not sizes:
        raise CalibError(f"{source.path} has no pictures in it. Record it again.")
    return Footage(sizes.pop(), detections)


def _read_picture(path: Path) -> Array:
    # A lens belongs to the sensor's rows, however the camera was held.
    flags = cv2.IMREAD_GRAYSCALE | cv2.IMREAD_IGNORE_ORIENTATION
    data = np.fromfile(path, np.uint8)
    grey = cv2.imdecode(data, flags) if data.size else None
    if grey is None:
        raise CalibError(f"{path} is not a readable picture. Remove it, from every camera.")
    return grey


def _count(video: Path) -> int:
    try:
        with av.open(str(video.absolute())) as container:
            return sum(packet.size > 0 for packet in container.demux(video=0))
    except (av.FFmpegError, IndexError) as error:
        raise CalibError(f"{video} is not a readable video. Record it again.") from error


def _read_video(video: Path, wanted: Collection[int]) -> Iterator[tuple[int, Array]]:
    try:
        with av.open(str(video.absolute())) as container:
            for position, frame in enumerate(container.decode(video=0)):
                if position in wanted:
                    yield position, frame.to_ndarray(format="gray")
    except av.FFmpegError as error:
        raise CalibError(f"{video} is damaged ({error.strerror}). Record it again.") from error
