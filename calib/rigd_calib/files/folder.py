"""Reads a sweep from a folder that holds a video, or a folder of pictures, for each camera."""

from collections.abc import Callable, Collection, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from rigd_calib.board import Board
from rigd_calib.detect import Detector
from rigd_calib.diagnose import why_unseen
from rigd_calib.errors import CalibError
from rigd_calib.files.offsets import offsets_s
from rigd_calib.files.sources import PictureSource, find_sources
from rigd_calib.optics.tracks import CornerTrack
from rigd_calib.sweep import CameraSweep, Detection, Sweep

NOMINAL_PERIOD_NS = 33_333_333
# A long video is read in bursts, since neighbouring frames show how fast the board was moving.
BURST_FRAMES = 3
USUAL_STRIDE = 10
LEAST_BURSTS, MOST_BURSTS = 60, 200
OTHER_RATE = 1.1  # A ratio of lengths.
DIAGNOSIS_PICTURES = 8
SELDOM_SEEN = 0.25
USABLE_DETECTIONS = 20


@dataclass(frozen=True)
class _AlignedSource:
    """A source, with the rate and the offset that line its frames up with the other cameras'."""

    source: PictureSource
    pace: float = 1
    start: int = 0

    def frames(self, positions: Collection[int]) -> set[int]:
        frames = (round(position * self.pace) + self.start for position in positions)
        return {frame for frame in frames if 0 <= frame < self.source.count}

    def time_ns(self, frame: int) -> int:
        return round((frame - self.start) / self.pace * NOMINAL_PERIOD_NS)


def read_folder(
    folder: Path,
    board: Board,
    cameras: Collection[str] | None = None,
    on_picture: Callable[[int], None] = lambda total: None,
) -> tuple[Sweep, list[str]]:
    """The sweep, of only `cameras` if they are given, and warnings about it."""
    sources, warnings = find_sources(folder, cameras)
    inputs, about_lengths = _align(sources)
    warnings += about_lengths
    wanted = positions_to_read(max(round(r.source.count / r.pace) for r in inputs.values()))
    total = 0

    def read(some: Mapping[str, _AlignedSource]) -> dict[str, CameraSweep]:
        nonlocal total
        total += sum(len(aligned.frames(wanted)) for aligned in some.values())
        with ThreadPoolExecutor() as pool:
            found = pool.map(
                lambda aligned: _footage(aligned, board, wanted, lambda: on_picture(total)),
                some.values(),
            )
            return dict(zip(some, found, strict=True))

    footage = read(inputs)
    ever_seen = any(each.detections for each in footage.values())
    for name, aligned in inputs.items():
        seen = len(footage[name].detections)
        if seen < SELDOM_SEEN * len(aligned.frames(wanted)):
            some = np.linspace(0, aligned.source.count - 1, DIAGNOSIS_PICTURES).round().astype(int)
            pictures = [grey for _, grey in aligned.source.frames(set(some))]
            if advice := why_unseen(board, pictures, ever_seen):
                if seen < USABLE_DETECTIONS:
                    raise CalibError(f"Camera '{name}': {advice}")
                warnings.append(f"Camera '{name}', in part of the sweep: {advice}")
    tracks = {name: CornerTrack.of(board, each) for name, each in footage.items()}
    shifted = {
        name: replace(inputs[name], start=round(by_s * 1e9 / NOMINAL_PERIOD_NS * inputs[name].pace))
        for name, by_s in offsets_s(tracks).items()
    }
    warnings += [
        f"By the board's path, camera '{name}' started {abs(aligned.start)} frames "
        f"{'early' if aligned.start > 0 else 'late'}. That is allowed for."
        for name, aligned in shifted.items()
    ]
    return Sweep(footage | read(shifted)), warnings


def positions_to_read(count: int) -> set[int]:
    stride = max(min(USUAL_STRIDE, count // LEAST_BURSTS), count // MOST_BURSTS, BURST_FRAMES)
    return {i for i in range(count) if i % stride < BURST_FRAMES}


def _align(sources: Mapping[str, PictureSource]) -> tuple[dict[str, _AlignedSource], list[str]]:
    """Line the sources up. Their stated rates are believed only if they explain their lengths."""
    counts = np.array([max(1, source.count) for source in sources.values()])
    rates_hz = np.array([source.rate_hz or np.nan for source in sources.values()])
    seconds = counts / rates_hz
    if counts.max() / counts.min() > OTHER_RATE > seconds.max() / seconds.min():
        paces = zip(sources.items(), rates_hz / rates_hz.min(), strict=True)
        inputs = {name: _AlignedSource(source, float(pace)) for (name, source), pace in paces}
        return inputs, ["The videos' frame rates differ, so their frames are matched by time."]
    listed = ", ".join(f"{name} {source.count}" for name, source in sources.items())
    warnings = [f"The cameras' lengths differ: {listed}."] if np.ptp(counts) else []
    return {name: _AlignedSource(source) for name, source in sources.items()}, warnings


def _footage(
    aligned: _AlignedSource, board: Board, wanted: set[int], tick: Callable[[], None]
) -> CameraSweep:
    detector, source, sizes = Detector(board), aligned.source, set()
    detections: list[Detection] = []
    for frame, grey in source.frames(aligned.frames(wanted)):
        sizes.add((grey.shape[1], grey.shape[0]))
        if len(sizes) > 1:
            listed = " and ".join(f"{width}x{height}" for width, height in sorted(sizes))
            where = source.pictures.get(frame, source.path)
            raise CalibError(f"One camera's pictures must have one size: {where} makes {listed}.")
        if corners := detector.detect(grey):
            detections.append((aligned.time_ns(frame), corners))
        tick()
    if not sizes:
        raise CalibError(f"{source.path} has no readable pictures in it. Record it again.")
    return CameraSweep(sizes.pop(), detections)
