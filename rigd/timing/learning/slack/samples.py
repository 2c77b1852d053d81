"""Picks the corners that slack is learned from: those that follow an arm at their own skew."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from rigd.timing.estimate import estimate
from rigd.timing.frames import FrameHistory
from rigd.timing.matching import MovingArm, evidence_of, fit_arms, weights_at
from rigd.timing.motion import Motion, usable_tracks
from rigd.timing.peak import best_view, trust
from rigd.timing.rig.footage import Footage
from rigd.timing.slack import Slack, without_readout
from rigd.timing.smoothing import Floats
from rigd.timing.tracks import Tracks
from rigd.timing.window import WITH_LEADER, Window

LEAST_WEIGHT = 1e-3  # A track that weighs less only costs time.
GARBAGE_RAD = 20.0  # No joint goes so far in a window, and slack would spread such a reading.


@dataclass(frozen=True)
class Scene:
    """One window before it is fitted."""

    window: Window
    tracks: Tracks
    arms: Sequence[MovingArm]


@dataclass(frozen=True)
class Sample:
    """One arm's corners in one window."""

    stop_ns: int
    arm: MovingArm
    tracks: Tracks
    weights: Floats  # They turn log-likelihoods into support, as a window's do.


@dataclass(frozen=True)
class Survey:
    """One footage's samples, and the skew that they were picked at."""

    scenes: Sequence[Scene]
    samples: Sequence[Sample]
    skew_ms: float
    is_steady: bool
    may_be_a_leaders: bool  # Whether an estimate would doubt that the picture is the follower's.
    command_advantage: float  # The windows' median.


def scenes_of(footage: Footage) -> Iterator[Scene]:
    """The footage's windows that have moving corners and moving arms."""
    motion, history = Motion(), FrameHistory()
    for stream in footage.streams:
        motion.add(*stream)
    for frame in footage.frames:
        history.add(*frame)
    history.cut()
    for frames in history.waiting:
        arms, travel_rad = motion.find(frames.start_ns, frames.stop_ns)
        is_sane = all(np.ptp(arm.state.position, axis=0).max() < GARBAGE_RAD for arm in arms)
        if is_sane and (tracks := usable_tracks(frames, arms, footage.inter_coded)):
            yield Scene(Window("", frames.start_ns, frames.stop_ns, travel_rad), tracks, arms)


def survey(scenes: Sequence[Scene], slack: Slack | None) -> Survey | None:
    """Time one footage with that slack. None unless its picture follows the joints."""
    fits = [fit_arms(scene.tracks, scene.arms, slack) for scene in scenes]
    found = [evidence_of(f, s.window.stop_ns, slack) for s, f in zip(scenes, fits, strict=True)]
    pairs = list(zip(scenes, found, strict=True))
    windows = [replace(scene.window, evidence=evidence) for scene, evidence in pairs]
    skew = estimate(
        [replace(s.window, evidence=replace(e, command_advantage=None)) for s, e in pairs]
    )
    if skew.skew_ms is None:
        return None
    has_leader = best_view(windows) == WITH_LEADER
    samples = []
    for scene, own, evidence in zip(scenes, fits, found, strict=True):
        shares = weights_at(own, skew.skew_ms, evidence.lag_ms if has_leader else None)
        for fit, share in zip(own, shares, strict=True):
            weights = trust(evidence) * share
            if (keep := weights > LEAST_WEIGHT).any() and fit.arm.name in skew.followed_arms:
                tracks = fit.tracks.only(keep)
                if slack:
                    tracks = without_readout(tracks, -slack.readout_ms, slack.height_px)
                samples.append(Sample(scene.window.stop_ns, fit.arm, tracks, weights[keep]))
    if not samples:
        return None
    wary = estimate(windows)
    advantages = [e.command_advantage for e in found if e.command_advantage is not None]
    return Survey(
        scenes,
        samples,
        skew.skew_ms,
        is_steady=skew.change is None,
        may_be_a_leaders=wary.skew_ms is None or wary.leader_doubt_ms > 0,
        command_advantage=float(np.median(advantages or [-np.inf])),
    )
