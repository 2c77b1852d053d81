"""Measures, tracks and times one stream's pictures, as a live worker and the monitor do."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice

import numpy as np
from numpy.typing import NDArray

from rigd.audit.opened import Origin
from rigd.audit.tracked import TrackedPictures
from rigd.audit.views import PictureSampler
from rigd.gates.gate_input import is_wrist
from rigd.gates.pictures import PictureMeter, measure_depth
from rigd.gates.recording import Recording
from rigd.timing.estimate import estimate, picture_match
from rigd.timing.lag import lags_of
from rigd.timing.monitor import measure
from rigd.timing.results import PictureMatch, Skew
from rigd.timing.rig.footage import Footage
from rigd.timing.rig.learned import LearnedCamera
from rigd.timing.search import search
from rigd.timing.tracking import Tracker, shrink
from rigd.timing.window import Window
from rigd_drivers.frames import FrameSource
from rigd_drivers.series import Series


@dataclass(frozen=True)
class PictureAnalysis:
    """What one stream's pictures showed."""

    series: Series  # With its measures, and its frames counted.
    windows: list[Window]
    skew: Skew = field(default_factory=Skew)
    match: PictureMatch = field(default_factory=PictureMatch)
    middle: NDArray[np.uint8] | None = None  # One picture, to show.


def analyse_pictures(recording: Recording, name: str, source: FrameSource) -> PictureAnalysis:
    """Tracks and times one stream, with nothing learned of its rig."""
    pictures = track_pictures(recording.streams[name], source)
    return time_pictures(recording, name, pictures, None, is_wrist(name))


def track_pictures(
    series: Series, source: FrameSource, most_rows: int | None = None
) -> TrackedPictures:
    time_ns = series.columns["time_ns"][:most_rows]
    measures: defaultdict[str, NDArray[np.float64]] = defaultdict(
        lambda: np.full(len(time_ns), np.nan)
    )
    if series.stream.kind == "depth":
        for row, depth in zip(range(len(time_ns)), source.frames("depth"), strict=False):
            for key, value in measure_depth(depth).items():
                measures[key][row] = value
        return TrackedPictures(replace(series, measures=dict(measures)))
    count, tracked = 0, []
    meter, tracker, sampler = PictureMeter(), Tracker(), PictureSampler()
    for row, luma in enumerate(islice(source.frames("grey"), most_rows)):
        count = row + 1
        if row < len(time_ns):
            grey = shrink(luma)
            sampler.add(int(time_ns[row]), grey)
            for key, value in meter.measure(grey).items():
                measures[key][row] = value
            tracked.append((int(time_ns[row]), tracker.track(grey)))
    # Our own episodes hold measures from before the encoder, which are the truer ones.
    seen = replace(series, measures={**measures, **series.measures}, video_frames=count)
    return TrackedPictures(seen, tracked, sampler.pictures, source.is_inter_coded())


def time_pictures(
    recording: Recording,
    camera: str,
    pictures: TrackedPictures,
    learned: LearnedCamera | None,
    on_wrist: bool,
) -> PictureAnalysis:
    if pictures.series.stream.kind == "depth":
        return PictureAnalysis(pictures.series, [])
    footages = pictures.footages(recording)
    windows = windows_of(footages, camera, learned, on_wrist)
    skew = estimate(windows)
    match = picture_match(windows, skew)
    has_seam = any(each.kind == "seam" for each in recording.incidents)
    if skew.reason in ("unexplained", "imprecise") and not skew.change and not has_seam:
        joints = [each for each in footages[0].streams if each[0].kind == "joints"]
        match = search(match, joints, pictures.frames, pictures.inter_coded)
    middle = pictures.samples[len(pictures.samples) // 2][1] if pictures.samples else None
    return PictureAnalysis(pictures.series, windows, skew, match, middle)


def windows_of(
    footages: Sequence[Footage], camera: str, learned: LearnedCamera | None, on_wrist: bool
) -> list[Window]:
    return [
        window
        for each in footages
        for window in measure(
            each.streams, camera, each.frames, each.inter_coded, on_wrist, learned
        )
    ]


def is_carried(camera: str, origin: Origin, learned: LearnedCamera | None) -> bool:
    """Whether an arm carries the camera: by its model, or else by its table or its name."""
    if learned and learned.model:
        return any(view.carrier is not None for view in learned.model.arms.values())
    return camera in origin.carriers or is_wrist(camera)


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
