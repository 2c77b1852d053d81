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


def place(
    camera: CameraModel,
    bodies: Bodies,
    pieces: Pieces,
    skew_ms: ArrayLike,
    within_m: float = np.inf,
) -> Placing:
    """Give each piece to the body that fits it best, and that it lies near.

    Bodies beyond `within_m` of its ray are not tried, which saves time once the pose is known.
    """
    priors, distance_m = depth_priors(camera, bodies, pieces, skew_ms)
    bodies_tried, tried = np.nonzero(distance_m < within_m)
    trials, skews_ms = pieces.only(tried), np.broadcast_to(skew_ms, len(pieces))[tried]
    fits = fit_points(camera, bodies, trials, bodies_tried, skews_ms, priors[bodies_tried, tried])
    scatter_px = np.full(distance_m.shape, 1e3)
    scatter_px[bodies_tried, tried] = np.nan_to_num(fits.scatter_px(trials), nan=1e3)
    cost = np.log(np.hypot(scatter_px, NOISE_PX)) + np.log1p((distance_m / LINK_RADIUS_M) ** 2) / 2
    best = cost.argmin(axis=0), np.arange(len(pieces))
    return Placing(best[0], priors[best], scatter_px[best], cost[best])


def motion_px(pieces: Pieces) -> Floats:
    """The scatter that each piece would leave if it were taken to stand still."""
    frames = pieces.xy.shape[1]
    inside = (np.arange(frames) < pieces.counts[:, None])[..., None]
    moved = drift_filter(frames) @ (pieces.xy - pieces.xy[:, :1]) * inside
    return np.asarray(np.sqrt((moved**2).sum(axis=(1, 2)) / (2 * pieces.counts - 3)))
