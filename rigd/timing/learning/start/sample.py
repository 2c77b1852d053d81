"""A few hundred pieces, each cut down to a few frames, with the arms' readings around them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import cv2
import numpy as np
from numpy.typing import NDArray

from rigd.timing.learning.clips import arm_path
from rigd.timing.rig.footage import Footage
from rigd.timing.rig.learned import ArmModel, Lens
from rigd.timing.rig.pieces import MIN_FRAMES, cut_pieces
from rigd.timing.smoothing import GRID_S, Floats, JointPath

MAX_PIECES = 400  # The last round of the search uses nearly so many.
SHARES = np.array([0.5, 0, 1, 0.25, 0.75])  # Where along a piece its frames are taken.
LONG_TRAVEL_PX = 30.0  # A piece is drawn in proportion to its travel, up to this.
MIN_MOTION = 0.01  # In radians or metres. An arm that moves less during a piece did not cause it.
HELD_S = 2.0  # Of rest around each footage's readings, which no skew reaches across.


@dataclass(frozen=True)
class Sample:
    """Pieces in a random order, so that any first few stand for all. The middle frame is first."""

    time_s: Floats  # [piece, frame], less the skew where that is roughly known.
    is_timed: bool  # Whether it is.
    xy: Floats  # [piece, frame, axis], without a known lens's distortion.
    paths: dict[str, JointPath]  # Each arm's readings, with one footage after another.

    def __len__(self) -> int:
        return len(self.xy)

    def only(self, keep: NDArray[Any] | slice) -> Self:
        return replace(self, time_s=self.time_s[keep], xy=self.xy[keep])

    def moving(self, arm: str) -> NDArray[np.bool_]:
        """The pieces during which that arm moves."""
        return np.asarray(np.ptp(self.paths[arm].at(self.time_s), axis=1).max(axis=1) > MIN_MOTION)

    @property
    def travel_px(self) -> Floats:
        """How far each piece's frames are from its middle one, in quadrature."""
        return np.asarray(np.linalg.norm(self.xy - self.xy[:, :1], axis=(1, 2)))


def draw_sample(
    footages: Sequence[Footage], arms: Mapping[str, ArmModel], lens: Lens | None
) -> Sample | None:
    """A sample of the moving corners, from the footages whose skew is known if there are such."""
    footages = [footage for footage in footages if len(footage.frames) >= MIN_FRAMES]
    if not footages:
        return None
    timed = [footage for footage in footages if footage.near_ms is not None]
    footages = timed or footages
    time_s, xy, grids_s, start_s = [], [], [], 0.0
    for footage in footages:
        time_ns, points = zip(*footage.frames, strict=True)
        frames_s = (np.array(time_ns) - time_ns[0]) / 1e9 - (footage.near_ms or 0) / 1e3
        pieces = cut_pieces(frames_s, points, inter_coded=False)
        frames = np.rint(SHARES * (pieces.counts[:, None] - 1)).astype(np.intp)
        taken = np.arange(len(pieces))[:, None], frames
        grids_s.append(np.arange(frames_s.min() - HELD_S, frames_s.max() + HELD_S, GRID_S))
        time_s.append(pieces.time_s[taken] - grids_s[-1][0] + start_s)
        xy.append(pieces.xy[taken])
        start_s += len(grids_s[-1]) * GRID_S
    paths = {name: _joined(footages, grids_s, arm) for name, arm in arms.items()}
    whole = Sample(
        np.concatenate(time_s),
        bool(timed),
        np.concatenate(xy),
        {name: path for name, path in paths.items() if path},
    )
    waits = np.random.default_rng(0).exponential(size=len(whole))
    sample = whole.only(np.argsort(waits / whole.travel_px.clip(1, LONG_TRAVEL_PX))[:MAX_PIECES])
    return replace(sample, xy=_undistorted(sample.xy, lens)) if lens and len(sample) else sample


def _undistorted(xy: Floats, lens: Lens) -> Floats:
    (x, y), focal = lens.centre_px, lens.focal_px
    matrix = np.array([[focal, 0, x], [0, focal, y], [0, 0, 1]])
    terms = np.array([*lens.distortion, 0, 0])
    found = cv2.undistortPoints(xy.reshape(-1, 1, 2), matrix, terms, P=matrix)
    return np.asarray(found, float).reshape(xy.shape)


def _joined(
    footages: Sequence[Footage], grids_s: Sequence[Floats], arm: ArmModel
) -> JointPath | None:
    """The arm's readings on each footage's grid. It rests through a footage that lacks them."""
    paths = [arm_path(footage, arm)[0] for footage in footages]
    if (some := next(filter(None, paths), None)) is None:
        return None
    rows = [
        path.at(grid_s) if path else some.at(np.zeros_like(grid_s))
        for path, grid_s in zip(paths, grids_s, strict=True)
    ]
    return JointPath(0, np.concatenate(rows))
