"""Cuts tracked corners into short pieces, each of which stands for one point."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from rigd.timing.frames import Points
from rigd.timing.smoothing import Floats
from rigd.timing.tracks import CODEC_DEAD_BAND_PX, CODEC_SOFTNESS_PX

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


def cut_pieces(
    time_s: Floats, points: Sequence[Points], inter_coded: bool, piece_s: float = PIECE_S
) -> Pieces:
    """The moving corners of those frames, in spans of about `piece_s`."""
    span_count = max(1, round((time_s[-1] - time_s[0]) / piece_s))
    frame_spans = np.arange(len(time_s)) * span_count // len(time_s)
    frames = np.repeat(np.arange(len(points)), [len(each.ids) for each in points])
    ids = np.concatenate([each.ids for each in points])
    xy = np.concatenate([each.xy for each in points]).astype(float)
    order = np.lexsort((frames, ids))
    order = order[np.isfinite(xy[order]).all(axis=1)]
    frames, ids, xy = frames[order], ids[order], xy[order]
    goes_on = (np.diff(ids) == 0) & (np.diff(frames) == 1) & (np.diff(frame_spans[frames]) == 0)
    firsts = np.flatnonzero(np.append(True, ~goes_on))[: len(ids)]
    counts = np.diff(firsts, append=len(ids))
    firsts, counts = firsts[counts >= MIN_FRAMES], counts[counts >= MIN_FRAMES]
    steps = np.arange(counts.max(initial=MIN_FRAMES))
    rows = firsts[:, None] + np.minimum(steps, counts[:, None] - 1)
    paths = xy[rows]
    if inter_coded:
        step = np.gradient(paths, axis=1)
        size = np.sqrt((step**2).sum(axis=2, keepdims=True) + CODEC_SOFTNESS_PX**2)
        paths += CODEC_DEAD_BAND_PX * step / size
    pieces = Pieces(time_s[frames[rows]], paths, counts, frame_spans[frames[firsts]])
    return pieces.only(np.ptp(paths, axis=1).max(axis=1) > MIN_TRAVEL_PX)
