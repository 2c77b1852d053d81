"""Passes one stream's pictures, once, through what a live worker and the monitor do with them."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import groupby

import numpy as np
from numpy.typing import NDArray

from rigd.audit.subjects import Film
from rigd.gates.pictures import PictureMeter, measure_depth
from rigd.gates.recording import Recording, Series
from rigd.timing.offline import measure
from rigd.timing.points import Points
from rigd.timing.tracking import Tracker, shrink
from rigd.timing.window import Window
from rigd_drivers.streams import JointStream


@dataclass(frozen=True)
class Viewing:
    series: Series  # With its measures, and its frames counted.
    windows: list[Window]
    middle: NDArray[np.uint8] | None = None  # One picture, to show.


def view(recording: Recording, name: str, film: Film) -> Viewing:
    series, frames = recording.streams[name], film.frames()
    time_ns = series.columns["time_ns"]
    measures: defaultdict[str, NDArray[np.float64]] = defaultdict(
        lambda: np.full(len(time_ns), np.nan)
    )
    if series.stream.kind == "depth":
        for row, depth in zip(range(len(time_ns)), frames, strict=False):
            for key, value in measure_depth(depth).items():
                measures[key][row] = value
        return Viewing(replace(series, measures=dict(measures)), [])
    count, middle = 0, None

    def tracked() -> Iterator[tuple[int, Points]]:
        nonlocal count, middle
        meter, tracker = PictureMeter(), Tracker()
        for row, luma in enumerate(frames):
            count = row + 1
            if row < len(time_ns):
                grey = shrink(luma)
                middle = grey if row <= len(time_ns) // 2 else middle
                for key, value in meter.measure(grey).items():
                    measures[key][row] = value
                yield int(time_ns[row]), tracker.track(grey)

    windows = _windows(recording, name, tracked(), inter_coded=film.inter_coded)
    # Our own episodes hold measures from before the encoder, which are the truer ones.
    seen = replace(series, measures=series.measures or dict(measures), video_frames=count)
    return Viewing(seen, windows, middle)


def _windows(
    recording: Recording, camera: str, frames: Iterator[tuple[int, Points]], *, inter_coded: bool
) -> list[Window]:
    """No window spans a seam."""
    seams_ns = sorted(each.time_ns for each in recording.incidents if each.kind == "seam")
    windows = []
    for stretch, own in groupby(frames, lambda frame: np.searchsorted(seams_ns, frame[0], "right")):
        joints = []
        for series in recording.streams.values():
            if isinstance(series.stream, JointStream):
                time_ns = series.columns["time_ns"]
                rows = np.searchsorted(seams_ns, time_ns, "right") == stretch
                joints.append((series.stream, time_ns[rows], series.columns["position"][rows]))
        windows += measure(joints, camera, own, inter_coded=inter_coded)
    return windows
