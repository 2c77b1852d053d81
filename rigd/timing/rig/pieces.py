"""Cuts tracked corners into short pieces, each of which stands for one point."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from rigd.timing.frames import Points
from rigd.timing.smoothing import Floats
from rigd.timing.tracks import fresh_frames, positions

PIECE_S = 1.5  # A tracked corner slowly slides off its point.
MIN_FRAMES = 10  # Any point can fit a shorter piece.
MIN_TRAVEL_PX = 3.0  # A corner that moves less shows mostly the tracker's noise.


@dataclass(frozen=True)
class Pieces:
    """Corners' paths through consecutive frames. Past its count, a piece repeats its last frame."""

    time_s: Floats  # [piece, frame]
    xy: Floats  # [piece, frame, axis]
    counts: NDArray[np.intp]
    spans: NDArray[np.intp]  # The span of time that each was cut from. A span's errors are shared.

    def __len__(self) -> int:
        return len(self.counts)

    def only(self, keep: NDArray[Any]) -> Self:
        return type(self)(*(getattr(self, field.name)[keep] for field in fields(self)))


def pieces_of(time_s: Floats, xy: Floats, span: int = 0) -> Pieces:
    """Each corner's first unbroken run in `xy[frame, corner]`, if it lasts and goes far enough."""
    present = np.vstack([np.isfinite(xy).all(axis=2), np.zeros(xy.shape[1], bool)])
    firsts = present.argmax(axis=0)
    counts = (~present & (np.arange(len(present))[:, None] >= firsts)).argmax(axis=0) - firsts
    tracks = np.flatnonzero(counts >= MIN_FRAMES)
    steps = np.arange(counts.max(initial=MIN_FRAMES))
    rows = firsts[tracks, None] + np.minimum(steps, counts[tracks, None] - 1)
    spans = np.full(len(tracks), span)
    pieces = Pieces(time_s[rows], xy[rows, tracks[:, None]], counts[tracks], spans)
    return pieces.only(travel_px(pieces.xy.swapaxes(0, 1)) > MIN_TRAVEL_PX)


def travel_px(xy: Floats) -> Floats:
    """How far each corner of `xy[frame, corner]` goes."""
    return np.asarray((np.fmax.reduce(xy) - np.fmin.reduce(xy)).max(axis=1))


def cut_pieces(time_s: Floats, points: Sequence[Points], inter_coded: bool) -> Pieces:
    """The moving corners of those frames, in spans of about PIECE_S, and without repeats."""
    parts = [pieces_of(np.zeros(0), np.zeros((0, 0, 2)))]
    count = max(1, min(round((time_s[-1] - time_s[0]) / PIECE_S), len(time_s) // MIN_FRAMES))
    for span, rows in enumerate(np.array_split(np.arange(len(time_s)), count)):
        own = points[rows[0] : rows[-1] + 1]
        xy = positions(own, np.unique(np.concatenate([each.ids for each in own])))
        if fresh := fresh_frames(time_s[rows], xy[:, travel_px(xy) > MIN_TRAVEL_PX], inter_coded):
            parts.append(pieces_of(fresh.time_s, fresh.xy, span))
    frames = np.arange(max(part.xy.shape[1] for part in parts))
    return Pieces(
        np.concatenate([part.time_s.take(frames, 1, mode="clip") for part in parts]),
        np.concatenate([part.xy.take(frames, 1, mode="clip") for part in parts]),
        np.concatenate([part.counts for part in parts]),
        np.concatenate([part.spans for part in parts]),
    )
