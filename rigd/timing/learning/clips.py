"""Footage made ready for fitting: the arms' smooth paths, and the corners' pieces."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from rigd.timing.joints import JointHistory, Stretch
from rigd.timing.rig.footage import Footage
from rigd.timing.rig.learned import ArmModel
from rigd.timing.rig.links import can_read, reading_path
from rigd.timing.rig.pieces import MIN_FRAMES, Pieces, cut_pieces, travel_px
from rigd.timing.smoothing import Floats, JointPath

PIECES_A_SPAN = 24  # A span's pieces share most of their errors, so more add little but cost.
MARGIN_S = 0.1  # A piece needs joints this far around it, as its skew is not yet exact.
AROUND_NS = 10_000_000_000  # Joints this far around a footage show where each link lay in its play.


@dataclass(frozen=True)
class Clip:
    """One footage, timed from its first frame."""

    arms: Mapping[str, ArmModel]  # As they were given, before any fit.
    paths: Mapping[str, JointPath]  # By arm.
    pieces: Pieces
    skew_ms: float
    is_timed: bool  # Whether its footage came with a skew.

    def only(self, keep: NDArray[Any]) -> Self:
        return replace(self, pieces=self.pieces.only(keep))


def clip_of(footage: Footage, arms: Mapping[str, ArmModel]) -> Clip | None:
    """An `unbroken` footage's clip. None if no corner moves while every arm's stream flows."""
    if len(footage.frames) < MIN_FRAMES:
        return None
    times_ns, points = zip(*footage.frames, strict=True)
    origin_ns, skew_ms = times_ns[0], footage.near_ms or 0.0
    pieces = cut_pieces((np.array(times_ns) - origin_ns) / 1e9, points, footage.inter_coded)
    reach_s = pieces.time_s[:, [0, -1]] - skew_ms / 1e3 + [-MARGIN_S, MARGIN_S]
    reach_ns = origin_ns + (1e9 * reach_s).astype(np.int64)
    paths, covered = {}, np.ones(len(pieces), bool)
    for name, model in arms.items():
        path, stretches = arm_path(footage, model)
        if path is None:
            return None
        paths[name] = path
        ends_ns = np.array([each.time_ns[[0, -1]] for each in stretches]).ravel()
        first, last = ends_ns.searchsorted(reach_ns).T
        covered &= (first == last) & (first % 2 == 1)
    pieces = _thinned(pieces.only(covered))
    return Clip(arms, paths, pieces, skew_ms, footage.near_ms is not None) if len(pieces) else None


def arm_path(footage: Footage, model: ArmModel) -> tuple[JointPath | None, list[Stretch]]:
    """The arm's `reading_path` from the footage's first frame, and the stretches that it joins."""
    first_ns, last_ns = footage.frames[0][0], footage.frames[-1][0]
    for stream, time_ns, rows in footage.streams:
        if can_read(model, stream):
            history = JointHistory(stream)
            history.add(time_ns, rows)
            stretches = history.stretches(first_ns - AROUND_NS, last_ns + AROUND_NS)
            return reading_path(model, stream, stretches, first_ns), stretches
    return None, []


def _thinned(pieces: Pieces) -> Pieces:
    """Each span's longest pieces, and those that go furthest.

    The longest alone would be a wrist camera's fingers, which never leave its picture.
    """

    def ranks(merit: Floats) -> Floats:
        order = np.lexsort((-merit, pieces.spans))
        spans = pieces.spans[order]
        return (np.arange(len(spans)) - spans.searchsorted(spans))[np.argsort(order)].astype(float)

    scrambled = np.arange(len(pieces)) * (5**0.5 - 1) / 2 % 1  # Equals would favour old corners.
    best = np.minimum(ranks(pieces.counts + scrambled), ranks(travel_px(pieces.xy.swapaxes(0, 1))))
    return pieces.only(ranks(-best) < PIECES_A_SPAN)
