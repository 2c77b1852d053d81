"""Decides which body each piece is on, and whether the model explains it at all."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from rigd.timing.rig.learned import CameraModel
from rigd.timing.rig.links import Bodies
from rigd.timing.rig.pieces import Pieces
from rigd.timing.rig.projection import NOISE_PX, depth_priors, drift_filter, fit_points
from rigd.timing.smoothing import Floats

LINK_RADIUS_M = 0.08  # A ray that passes this far from a link must fit it e times better.


@dataclass(frozen=True)
class Placing:
    """Each piece's best body of one arm."""

    on: NDArray[np.intp]
    priors: Floats  # For `fit_points`.
    scatter_px: Floats
    cost: Floats  # For choosing between arms: the lower, the better.


def place(camera: CameraModel, bodies: Bodies, pieces: Pieces, skew_ms: ArrayLike) -> Placing:
    """Give each piece to the body that fits it best, and that it lies near."""
    priors, distance_m = depth_priors(camera, bodies, pieces, skew_ms)
    fits = (
        fit_points(camera, bodies, pieces, np.full(len(pieces), body), skew_ms, own)
        for body, own in enumerate(priors)
    )
    scatter_px = np.nan_to_num([fit.scatter_px(pieces) for fit in fits], nan=1e3)
    cost = np.log(np.hypot(scatter_px, NOISE_PX)) + np.log1p((distance_m / LINK_RADIUS_M) ** 2) / 2
    best = cost.argmin(axis=0), np.arange(len(pieces))
    return Placing(best[0], priors[best], scatter_px[best], cost[best])


def motion_px(pieces: Pieces) -> Floats:
    """The scatter that each piece would leave if it were taken to stand still."""
    frames = pieces.xy.shape[1]
    inside = (np.arange(frames) < pieces.counts[:, None])[..., None]
    moved = drift_filter(frames) @ (pieces.xy - pieces.xy[:, :1]) * inside
    return np.asarray(np.sqrt((moved**2).sum(axis=(1, 2)) / (2 * pieces.counts - 3)))
