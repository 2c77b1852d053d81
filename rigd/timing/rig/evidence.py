"""Times one window against a rigid model of the rig, with the skew as its one unknown."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from rigd.timing.frames import WindowFrames
from rigd.timing.matching import MovingArm
from rigd.timing.motion import Motion
from rigd.timing.rig.learned import CameraModel
from rigd.timing.rig.links import Bodies
from rigd.timing.rig.pieces import Pieces
from rigd.timing.rig.placing import motion_px, place
from rigd.timing.rig.projection import fit_points
from rigd.timing.rig.sight import MIN_PIECES, ArmPast, Sight, look
from rigd.timing.smoothing import Floats
from rigd.timing.window import CANDIDATES_MS, SKEWS_MS, WindowEvidence

NUDGE_MS = 3.0  # Residuals are straight lines in the skew for far longer than this.
SETTLED_MS = 8.0  # After a longer move, a corner may belong to another link.
MAX_ROUNDS, MAX_MOVE_MS = 4, 100.0
MAX_MISFIT = 0.25  # The share of its own motion that an explained corner may leave unexplained.
MIN_EXPLAINED_SHARE = 0.2
LEAST_SCATTER_PX = 0.02
DISSENT_SIGMAS = 4.0
REWEIGHTS = 4
SHARED_FRAMES = 4
CROWD = 3.0
LEAST_SIGMA_MS = 1.0
TAIL_FREEDOM = 8.0
WITNESS_SIGMAS = 2.5
UNKNOWN_SYSTEMATIC_MS = 2.0


@dataclass(frozen=True)
class _Lines:
    """Each piece's residuals at one skew, and how they change with it, on its best arm."""

    arms: NDArray[np.str_]
    residuals_px: Floats  # [piece, frame, axis]
    slopes: Floats  # The same, for each millisecond.


@dataclass(frozen=True)
class _Timing:
    move_ms: float
    sigma_ms: float
    explained: NDArray[np.bool_]


class RigidTimer:
    """Gives one camera's evidence, window after window. Each search starts where the last ended."""

    def __init__(self, model: CameraModel, motion: Motion) -> None:
        self._model, self._motion = model, motion
        self._pasts = {name: ArmPast(view) for name, view in model.arms.items()}
        self._near_ms = 0.0

    def sight(self, frames: WindowFrames, arms: list[MovingArm], inter_coded: bool) -> Sight | None:
        moving = {arm.name for arm in arms}
        bodies = {
            name: own
            for name, past in self._pasts.items()
            if name in moving and (own := past.bodies(self._motion, frames))
        }
        return look(frames, bodies, inter_coded)

    def evidence(self, sight: Sight, near_ms: float | None = None) -> WindowEvidence | None:
        """The window's evidence. None if the model does not explain its picture near that skew."""
        skew_ms = self._near_ms if near_ms is None else near_ms
        for _ in range(MAX_ROUNDS):
            pieces = sight.pieces(skew_ms)
            if len(pieces) < MIN_PIECES or not SKEWS_MS[0] < skew_ms < SKEWS_MS[-1]:
                return None
            lines = _lines(self._model, sight.bodies, pieces, skew_ms)
            if (timing := _timing(pieces, lines)) is None:
                return None
            skew_ms += float(np.clip(timing.move_ms, -MAX_MOVE_MS, MAX_MOVE_MS))
            if abs(timing.move_ms) < SETTLED_MS:
                break
        else:
            return None
        self._near_ms = skew_ms
        support = (
            -(TAIL_FREEDOM + 1)
            / 2
            * np.log1p(((SKEWS_MS - skew_ms) / timing.sigma_ms) ** 2 / TAIL_FREEDOM)
        )
        reach_ms = max(WITNESS_SIGMAS * timing.sigma_ms, CANDIDATES_MS[1] - CANDIDATES_MS[0])
        arms, counts = np.unique(lines.arms[timing.explained], return_counts=True)
        return WindowEvidence(
            support=np.tile(support.astype(np.float16).astype(float), (2, 2, 1)),
            witnesses=float(counts.sum()) * (np.abs(CANDIDATES_MS - skew_ms) <= reach_ms),
            corners=len(pieces),
            since_ns=sight.stop_ns + round(1e9 * pieces.time_s.min()),
            followed_arms=tuple(arms[counts >= MIN_PIECES].tolist()),
            lag_ms=None,
            command_advantage=None,
            novelty=1.0,
            slack_ms=0.0,
            jitter_ms=sight.fresh.jitter_ms,
            wander_ms=sight.fresh.wander_ms,
            systematic_ms=self._model.systematic_ms or UNKNOWN_SYSTEMATIC_MS,
        )


def _lines(model: CameraModel, bodies: dict[str, Bodies], pieces: Pieces, skew_ms: float) -> _Lines:
    placings = [place(model, own, pieces, skew_ms) for own in bodies.values()]
    owners = np.argmin([placing.cost for placing in placings], axis=0)
    before, after = np.zeros((2, *pieces.xy.shape))
    for index, (own, placing) in enumerate(zip(bodies.values(), placings, strict=True)):
        mine = owners == index
        part, on, priors = pieces.only(mine), placing.on[mine], placing.priors[mine]
        for result, nudge_ms in (before, -NUDGE_MS), (after, NUDGE_MS):
            result[mine] = fit_points(model, own, part, on, skew_ms + nudge_ms, priors).residuals_px
    before, after = np.nan_to_num(before, nan=1e3), np.nan_to_num(after, nan=1e3)
    return _Lines(
        np.array([*bodies])[owners], (before + after) / 2, (after - before) / (2 * NUDGE_MS)
    )


def _timing(pieces: Pieces, lines: _Lines) -> _Timing | None:
    r, d = lines.residuals_px, lines.slopes
    rr, rd, dd = (np.einsum("pfa,pfa->p", a, b) for a, b in ((r, r), (r, d), (d, d)))
    dd = dd + 1e-12
    freedom = 2 * pieces.counts - 3
    limit = (MAX_MISFIT * motion_px(pieces)) ** 2 * freedom
    own_ms = np.clip(-rd / dd, -MAX_MOVE_MS, MAX_MOVE_MS)
    usable = rr + 2 * rd * own_ms + dd * own_ms**2 < limit
    if usable.sum() < MIN_PIECES:
        return None
    move_ms = float(np.median(own_ms[usable]))
    for _ in range(REWEIGHTS):
        squares = rr + 2 * rd * move_ms + dd * move_ms**2
        variance = squares / freedom + LEAST_SCATTER_PX**2
        dissent = (rd + dd * move_ms) ** 2 / dd / variance
        weights = usable / variance / (1 + dissent / DISSENT_SIGMAS**2)
        move_ms = float(-(weights @ rd) / (weights @ dd))
    explained = squares < limit
    if explained.sum() < max(MIN_PIECES, MIN_EXPLAINED_SHARE * len(pieces)):
        return None
    pulls = ((r + d * move_ms) * d).sum(axis=2) * (weights / (weights @ dd))[:, None]
    frames = np.unique(pieces.time_s, return_inverse=True)[1]
    by_frame = np.convolve(np.bincount(frames.ravel(), pulls.ravel()), np.ones(SHARED_FRAMES))
    variance_ms2 = (pulls.sum(axis=1) ** 2).sum() + (by_frame**2).sum() / SHARED_FRAMES
    variance_ms2 += CROWD / (weights @ dd) + LEAST_SIGMA_MS**2
    return _Timing(move_ms, math.sqrt(variance_ms2), explained)
