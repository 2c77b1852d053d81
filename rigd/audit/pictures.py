"""Measures and tracks one stream's pictures in one pass, as a live worker and the monitor do."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from itertools import groupby

import numpy as np
from numpy.typing import NDArray

from rigd.gates.gate_input import is_wrist
from rigd.gates.pictures import PictureMeter, measure_depth
from rigd.gates.recording import Recording
from rigd.timing.estimate import estimate, picture_match
from rigd.timing.lag import lags_of
from rigd.timing.monitor import Frames, Joints, measure
from rigd.timing.results import PictureMatch, Skew
from rigd.timing.search import search
from rigd.timing.tracking import Tracker, shrink
from rigd.timing.window import Window
from rigd_drivers.frames import FrameSource
from rigd_drivers.series import Series
from rigd_drivers.streams import JointStream


@dataclass(frozen=True)
class PictureAnalysis:
    """What one stream's pictures showed."""

    series: Series  # With its measures, and its frames counted.
    windows: list[Window]
    skew: Skew = field(default_factory=Skew)
    match: PictureMatch = field(default_factory=PictureMatch)
    middle: NDArray[np.uint8] | None = None  # One picture, to show.


def analyse_pictures(recording: Recording, name: str, source: FrameSource) -> PictureAnalysis:
    series = recording.streams[name]
    time_ns = series.columns["time_ns"]
    measures: defaultdict[str, NDArray[np.float64]] = defaultdict(
        lambda: np.full(len(time_ns), np.nan)
    )
    if series.stream.kind == "depth":
        for row, depth in zip(range(len(time_ns)), source.frames("depth"), strict=False):
            for key, value in measure_depth(depth).items():
                measures[key][row] = value
        return PictureAnalysis(replace(series, measures=dict(measures)), [])
    count, middle, tracked = 0, None, []
    meter, tracker = PictureMeter(), Tracker()
    for row, luma in enumerate(source.frames("grey")):
        count = row + 1
        if row < len(time_ns):
            grey = shrink(luma)
            middle = grey if row <= len(time_ns) // 2 else middle
            for key, value in meter.measure(grey).items():
                measures[key][row] = value
            tracked.append((int(time_ns[row]), tracker.track(grey)))
    # Our own episodes hold measures from before the encoder, which are the truer ones.
    seen = replace(series, measures={**measures, **series.measures}, video_frames=count)
    return PictureAnalysis(
        seen, *_time_against_joints(recording, name, tracked, source.is_inter_coded()), middle
    )


def with_analyses(recording: Recording, analyses: Mapping[str, PictureAnalysis]) -> Recording:
    """The recording with its pictures' measures, its skews and its lags, which the gates need."""
    cameras = {n: each for n, each in analyses.items() if each.series.stream.kind == "camera"}
    return replace(
        recording,
        streams={**recording.streams, **{name: each.series for name, each in analyses.items()}},
        skews={name: each.skew for name, each in cameras.items()},
        matches={name: each.match for name, each in cameras.items()},
        lags_ms=lags_of(recording.streams),
    )


def _time_against_joints(
    recording: Recording, camera: str, frames: Frames, inter_coded: bool
) -> tuple[list[Window], Skew, PictureMatch]:
    """Times a camera's tracked frames against the joints. No window spans a seam."""
    seams_ns = sorted(each.time_ns for each in recording.incidents if each.kind == "seam")
    windows = []
    for stretch, own in groupby(frames, lambda frame: np.searchsorted(seams_ns, frame[0], "right")):
        joints = _joints(recording, seams_ns, int(stretch))
        windows += measure(joints, camera, own, inter_coded, on_wrist=is_wrist(camera))
    skew = estimate(windows)
    match = picture_match(windows, skew)
    if skew.reason in ("unexplained", "imprecise") and not skew.change and not seams_ns:
        match = search(match, _joints(recording, [], 0), frames, inter_coded)
    return windows, skew, match


def _joints(recording: Recording, seams_ns: list[int], stretch: int) -> Joints:
    joints = []
    for series in recording.streams.values():
        if isinstance(series.stream, JointStream):
            time_ns = series.columns["time_ns"]
            rows = np.searchsorted(seams_ns, time_ns, "right") == stretch
            joints.append((series.stream, time_ns[rows], series.columns["position"][rows]))
    return joints
