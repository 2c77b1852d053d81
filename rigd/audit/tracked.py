"""An episode whose videos have been read. It is small enough to pass between processes."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import groupby

import numpy as np

from rigd.audit.opened import AuditInput
from rigd.audit.poses import pose_signals
from rigd.gates.gate_input import is_wrist
from rigd.gates.recording import Recording
from rigd.timing.arms.models import ArmChoice, KnownArms, Motion, arm_models
from rigd.timing.arms.types import described_arms
from rigd.timing.frames import Points
from rigd.timing.rig.footage import Footage
from rigd.timing.tracking import Grey
from rigd_calib.model import Kinematics
from rigd_drivers.datasets.words import says
from rigd_drivers.series import Series
from rigd_drivers.streams import JointStream, SignalStream


@dataclass(frozen=True)
class TrackedPictures:
    """What one pass over a stream's pictures keeps of them."""

    series: Series  # With its measures, and its frames counted.
    frames: list[tuple[int, Points]] = field(default_factory=list)
    samples: list[tuple[int, Grey]] = field(default_factory=list)  # A few shrunk pictures.
    inter_coded: bool = False

    @property
    def size(self) -> tuple[int, int] | None:
        """The width and height of the tracked pictures, if there are any."""
        return next(((grey.shape[1], grey.shape[0]) for _, grey in self.samples), None)

    def footages(self, recording: Recording) -> list[Footage]:
        """Its stretches between seams, each with the arms' motion in it."""
        seams_ns = sorted(each.time_ns for each in recording.incidents if each.kind == "seam")
        footages = []
        for stretch, own in groupby(
            self.frames, lambda f: np.searchsorted(seams_ns, f[0], "right")
        ):
            streams: list[Motion] = []
            for stream, time_ns, rows in motions_of(recording):
                within = np.searchsorted(seams_ns, time_ns, "right") == stretch
                streams.append((stream, np.asarray(time_ns)[within], np.asarray(rows)[within]))
            assert self.size
            footages.append(Footage(list(own), streams, self.size, self.inter_coded))
        return footages


@dataclass(frozen=True)
class TrackedEpisode:
    id: str
    opened: AuditInput  # Without its frames.
    pictures: Mapping[str, TrackedPictures]  # By stream.
    is_whole: bool = True  # Otherwise it has only its first pictures, to learn from.

    @property
    def cameras(self) -> list[str]:
        return [name for name, each in self.pictures.items() if each.series.stream.kind == "camera"]

    def carrier(self, camera: str) -> str | None:
        """The arm that carries a camera, if its table or its name says which."""
        arms = (stream.arm for stream, _, _ in motions_of(self.opened.recording))
        named = (arm for arm in arms if arm and is_wrist(camera) and says(camera, {arm}))
        return self.opened.origin.carriers.get(camera) or next(named, None)


def motions_of(recording: Recording) -> list[Motion]:
    """The streams of joints, and those that may be a flange's pose."""
    motions: list[Motion] = []
    for series in recording.streams.values():
        stream, time_ns = series.stream, series.columns["time_ns"]
        if isinstance(stream, JointStream):
            motions.append((stream, time_ns, series.columns["position"]))
            motions += pose_signals(stream, time_ns, series.columns["position"])
        elif isinstance(stream, SignalStream) and stream.rotation:
            motions.append((stream, time_ns, series.columns["values"]))
    return motions


def arms_of(
    opened: AuditInput, motions: list[Motion], named: Mapping[str | None, Kinematics | None]
) -> KnownArms:
    """Each arm's model: the one that the user named, else its calibration's, else its type's."""
    chosen: dict[str, ArmChoice] = described_arms(motions)
    chosen |= opened.origin.calibration.arms if opened.origin.calibration else {}
    for arm in {stream.arm for stream, _, _ in motions if stream.arm}:
        if arm in named or None in named:
            chosen[arm] = named.get(arm, named.get(None))
    return arm_models(motions, chosen)
