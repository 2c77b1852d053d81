"""Measures how far a wrist camera has turned on its mount, by the corners of the world.

A turned camera sees the world sweep by in other directions than its model says. A timing slip only
makes it sweep by late, so each span of footage fits a skew of its own beside the turn.
"""

from collections.abc import Callable
from dataclasses import replace

import cv2
import numpy as np

from rigd.timing.knocks.turns import SpanTurn, carrying_arm
from rigd.timing.learning.clips import clip_of
from rigd.timing.rig.footage import Footage
from rigd.timing.rig.learned import CameraModel
from rigd.timing.rig.links import Bodies, bodies_of
from rigd.timing.rig.pieces import Pieces
from rigd.timing.rig.placing import motion_px
from rigd.timing.rig.projection import NOISE_PX, depth_priors, fit_points
from rigd.timing.smoothing import GRID_S, Floats
from rigd_calib.geometry import rigid

# The unknowns are a turn in radians, a shift in metres and a skew in ms. These are their prior
# errors, the steps that give their slopes, and the steps beyond which those are taken again.
PRIOR_ERRORS = np.array([0.2] * 3 + [0.004] * 3 + [100])
PROBES = np.array([1e-3] * 3 + [2e-4] * 3 + [0.5])
LINEAR_WITHIN = np.array([0.06] * 3 + [0.01] * 3 + [12])
AROUND_S = 0.4  # A span needs the joints this far around it, for any likely skew.
MAX_ROUNDS = 5
MIN_PIECES = 4
MISFIT = 0.2  # A piece whose scatter is this share of its motion counts for half.
SPAN_PIECES, FRAME_WORTH = 3.0, 0.25  # What pieces and frames are worth, as they share errors.


def after_turn(model: CameraModel, turn: Floats) -> CameraModel:
    """The model of a wrist camera after a turn on its mount."""
    arm = carrying_arm(model)
    assert arm is not None
    mount = (np.array(model.arms[arm].mount_from_camera) @ rigid(turn)).tolist()
    view = model.arms[arm].model_copy(update={"mount_from_camera": tuple(map(tuple, mount))})
    return model.model_copy(update={"arms": {**model.arms, arm: view}})


def span_turns(footage: Footage, model: CameraModel) -> list[SpanTurn]:
    """The turn that each span of a wrist camera's footage shows, where it shows one."""
    arm = carrying_arm(model)
    clip = arm and clip_of(footage, {arm: model.arms[arm].model})
    if not (arm and clip):
        return []
    turns, skew_ms, origin_ns = [], clip.skew_ms, footage.frames[0][0]
    bodies = bodies_of(model.arms[arm], clip.paths[arm])
    for span in np.unique(clip.pieces.spans):
        pieces = clip.pieces.only(clip.pieces.spans == span)
        if len(pieces) < MIN_PIECES:
            continue
        first_s, last_s = pieces.time_s.min(), pieces.time_s.max()
        around_s = np.array([first_s - AROUND_S, last_s + AROUND_S]) - skew_ms / 1e3
        first, stop = bodies.places(around_s).astype(int).clip(0, len(bodies.camera_from_body) - 2)
        near = Bodies(
            bodies.start_s + first * GRID_S, bodies.camera_from_body[first : stop + 2], True
        )
        residuals = _residuals(model, near, pieces)
        if fit := _fit(residuals, pieces, skew_ms):
            unknowns, covariance = fit
            skew_ms = float(unknowns[-1])
            start_ns, stop_ns = (origin_ns + round(1e9 * each) for each in (first_s, last_s))
            turns.append(SpanTurn(start_ns, stop_ns, unknowns[:3], covariance[:3, :3], skew_ms))
    return turns


def _residuals(model: CameraModel, bodies: Bodies, pieces: Pieces) -> Callable[[Floats], Floats]:
    """A function from the unknowns to what each piece leaves unexplained."""
    on, priors = np.zeros(len(pieces), np.intp), depth_priors(model, bodies, pieces, 0)[0][0]

    def residuals(unknowns: Floats) -> Floats:
        poses = bodies.camera_from_body - np.outer(unknowns[3:6], (0, 0, 0, 1))
        poses = np.asarray(cv2.Rodrigues(-unknowns[:3])[0], float) @ poses
        moved = replace(bodies, camera_from_body=poses)
        found = fit_points(model, moved, pieces, on, unknowns[-1], priors)
        return found.residuals_px.reshape(len(pieces), -1)

    return residuals


def _fit(
    residuals: Callable[[Floats], Floats], pieces: Pieces, skew_ms: float
) -> tuple[Floats, Floats] | None:
    """The unknowns and their covariance. None if they do not explain enough of the pieces."""
    start = np.append(np.zeros(6), skew_ms)
    unknowns, prior = start, np.diag(PRIOR_ERRORS**-2.0)
    motion, freedom = motion_px(pieces), 2 * pieces.counts - 3
    for _ in range(MAX_ROUNDS):
        left = residuals(unknowns)
        slopes = [(residuals(unknowns + probe) - left) / probe.sum() for probe in np.diag(PROBES)]
        terms = np.stack([*slopes, left], axis=1)
        sums, step = terms @ terms.mT, np.append(np.zeros(len(start)), 1)
        for _ in range(4):
            scatter_px = np.sqrt(np.abs(sums @ step @ step) / freedom)
            trust = 1 / (1 + (scatter_px / motion / MISFIT) ** 4)
            worth = FRAME_WORTH * trust * SPAN_PIECES / (SPAN_PIECES + trust.sum())
            total = np.tensordot(worth / (scatter_px**2 + NOISE_PX**2), sums, 1)
            covariance = np.linalg.inv(total[:-1, :-1] + prior)
            step[:-1] = -covariance @ (total[:-1, -1] + prior @ (unknowns - start))
        unknowns = unknowns + step[:-1]
        if (np.abs(step[:-1]) < LINEAR_WITHIN).all():
            return (unknowns, covariance) if trust.sum() >= MIN_PIECES else None
    return None
