"""Times one window against a rigid model of the rig, with the skew as its one unknown."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from rigd.timing.frames import WindowFrames
from rigd.timing.matching import MovingArm
from rigd.timing.motion import Motion
from rigd.timing.peak import FLOOR_MS
from rigd.timing.rig.learned import ArmModel, ArmView, CameraModel, Lens
from rigd.timing.rig.links import Bodies, bodies_of
from rigd.timing.rig.pieces import Pieces
from rigd.timing.rig.placing import motion_px, place
from rigd.timing.rig.projection import fit_points
from rigd.timing.rig.sight import MIN_PIECES, SeenArm, Sight, look
from rigd.timing.smoothing import Floats, JointPath
from rigd.timing.window import CANDIDATES_MS, SKEWS_MS, WindowEvidence
from rigd_calib.model import IDENTITY, Joint, Kinematics, Reading

NUDGE_MS = 3.0  # Residuals are straight lines in the skew for far longer than this.
SETTLED_MS = 10.0  # After a longer move of the skew, a corner may belong to another link.
MAX_ROUNDS, MAX_MOVE_MS = 4, 100.0  # A skew that lies further off is found with no model.
NEAR_LINK_M = 0.2  # No corner of a link lies further from its line.
MAX_MISFIT = 0.25  # The share of its own motion that an explained corner may leave unexplained.
# It must also fit about as well as corners did when the rig was learned: within so many times
# their residual, and this share of its motion, in quadrature.
MAX_RESIDUALS, USUAL_MISFIT = 2.0, 0.03
MIN_EXPLAINED_SHARE = 0.2  # Of the moving corners. The rest may be on a person, or a leader.
LEAST_SCATTER_PX = 0.02  # No corner weighs more than one with this scatter.
REWEIGHTS = 4  # From the median, the weights settle in so many passes.
# Corners share the errors of the joints, and frames those of their neighbours. So a skew's
# variance is taken from how whole runs of this many frames pull at it.
SHARED_FRAMES = 4
# A second has few such runs. So to that is added a multiple of the variance that independent
# corners would give, and a floor.
CROWD_FACTOR, LEAST_SIGMA_MS = 5.0, 1.0
# A model that is off, as after a knock, errs by about this times its misfit's square.
MISFIT_ERROR_MS = 1000.0
MAX_SIGMA_MS = 12.0  # Another take's pictures can be fitted as vaguely as this.
# Gears may stick in motion that is slower than the model was learned from, and the picture then
# seems late. They scatter a window too. So near rest, it may be late by this many of its sigmas.
STICKING_SIGMAS = 6.0
TAIL_FREEDOM = 8.0  # The support is Student's t, so that no window can object without limit.
WITNESS_SIGMAS, WITNESS_MS = 2.5, 20.0  # How far to each side its corners bear a skew out.


@dataclass(frozen=True)
class _Lines:
    """Each piece's residuals at one skew, on its best arm, and how they change with the skew."""

    arms: NDArray[np.str_]
    residuals_px: Floats  # [piece, frame, axis]
    slopes: Floats  # The same, for each millisecond.


@dataclass(frozen=True)
class _Move:
    """How far from that skew the pieces fit best."""

    ms: float
    sigma_ms: float
    scatter_px: Floats  # What is left of each piece there,
    motion_px: Floats  # and what would be if it were taken to stand still.


def warm_up_rigid() -> None:
    """Compile the kernels that a rigid window uses, by fitting one corner on one link."""
    kinematics = Kinematics(name="", joints=(Joint(name="", parent_from_joint=IDENTITY),))
    arm = ArmModel(stream="", kinematics=kinematics, readings=(Reading(channel=""),))
    view = ArmView(model=arm, carrier=None, mount_from_camera=IDENTITY)
    model = CameraModel(lens=Lens(size=(1, 1), focal_px=1, centre_px=(0, 0)), arms={"": view})
    bodies = bodies_of(view, JointPath(0, np.zeros((20, 1))))
    one = np.ones(1, np.intp)
    place(model, bodies, Pieces(np.zeros((1, 2)), np.zeros((1, 2, 2)), 2 * one, one), 0)


class RigidTimer:
    """Gives one camera's evidence, window after window. Each search starts where the last ended."""

    def __init__(self, model: CameraModel, motion: Motion) -> None:
        self._model, self._motion = model, motion
        self._arms = {name: SeenArm(view) for name, view in model.arms.items()}
        self._near_ms = 0.0

    def sight(self, frames: WindowFrames, arms: list[MovingArm], inter_coded: bool) -> Sight | None:
        """What a window shows of the arms that move. None if too few corners do."""
        seen = {arm.name: self._arms[arm.name] for arm in arms if arm.name in self._arms}
        bodies = {name: b for name, arm in seen.items() if (b := arm.bodies(self._motion, frames))}
        return look(frames, arms, bodies, inter_coded)

    def evidence(self, sight: Sight, near_ms: float | None = None) -> WindowEvidence | None:
        """The window's evidence. None if the model does not explain its picture near that skew."""
        skew_ms = self._near_ms if near_ms is None else near_ms
        for _ in range(MAX_ROUNDS if sight.bodies else 0):
            if len(pieces := sight.pieces(skew_ms)) < MIN_PIECES:
                break
            lines = _lines(self._model, sight.bodies, pieces, skew_ms)
            if (move := _best_move(pieces, lines)) is None:
                break
            skew_ms += float(np.clip(move.ms, -MAX_MOVE_MS, MAX_MOVE_MS))
            if not SKEWS_MS[0] < skew_ms < SKEWS_MS[-1]:
                break
            if abs(move.ms) < SETTLED_MS:
                return self._summed_up(sight, pieces, lines, move, skew_ms)
        return None

    def _summed_up(
        self, sight: Sight, pieces: Pieces, lines: _Lines, move: _Move, skew_ms: float
    ) -> WindowEvidence | None:
        """The evidence for that skew, if the model explains enough of the corners there."""
        usual_px = MAX_RESIDUALS * (self._model.residual_px or np.inf)
        is_usual = move.scatter_px < np.hypot(usual_px, USUAL_MISFIT * move.motion_px)
        followed = lines.arms[is_usual & (move.scatter_px < MAX_MISFIT * move.motion_px)]
        least = max(MIN_PIECES, MIN_EXPLAINED_SHARE * len(pieces))
        if len(followed) < least or move.sigma_ms > MAX_SIGMA_MS:
            return None
        self._near_ms = skew_ms
        sigmas = (SKEWS_MS - skew_ms) / move.sigma_ms
        support = -(TAIL_FREEDOM + 1) / 2 * np.log1p(sigmas**2 / TAIL_FREEDOM)
        reach_ms = WITNESS_MS + WITNESS_SIGMAS * math.hypot(move.sigma_ms, sight.fresh.wander_ms)
        usual_rad_s = self._model.speed_rad_s
        slowness = max(0.0, 1 - sight.speed_rad_s / usual_rad_s) if usual_rad_s else 0.0
        arms, counts = np.unique(followed, return_counts=True)
        return WindowEvidence(
            support=np.tile(support.astype(np.float16).astype(float), (2, 2, 1)),
            witnesses=np.where(
                np.abs(CANDIDATES_MS - skew_ms) <= reach_ms, float(len(followed)), 0
            ),
            corners=len(pieces),
            since_ns=sight.stop_ns + round(1e9 * pieces.time_s.min()),
            followed_arms=tuple(arms[counts >= MIN_PIECES].tolist()),
            lag_ms=None,
            command_advantage=None,
            novelty=1.0,  # A rigid model has no freedom with which to absorb a skew.
            slack_ms=0.0,
            jitter_ms=sight.fresh.jitter_ms,
            wander_ms=sight.fresh.wander_ms,
            systematic_ms=self._model.systematic_ms or FLOOR_MS,
            sticking_ms=STICKING_SIGMAS * move.sigma_ms * slowness**2,
        )


def _lines(model: CameraModel, bodies: dict[str, Bodies], pieces: Pieces, skew_ms: float) -> _Lines:
    placings = [place(model, own, pieces, skew_ms, NEAR_LINK_M) for own in bodies.values()]
    owners = np.argmin([placing.cost for placing in placings], axis=0)
    nudged = np.zeros((2, *pieces.xy.shape))
    for index, (own, placing) in enumerate(zip(bodies.values(), placings, strict=True)):
        mine = owners == index
        part, on, priors = pieces.only(mine), placing.on[mine], placing.priors[mine]
        for side, ms in enumerate((skew_ms - NUDGE_MS, skew_ms + NUDGE_MS)):
            nudged[side, mine] = fit_points(model, own, part, on, ms, priors).residuals_px
    before, after = np.nan_to_num(nudged, nan=1e3, posinf=1e3, neginf=1e3)
    arms = np.array([*bodies])[owners]
    return _Lines(arms, (before + after) / 2, (after - before) / (2 * NUDGE_MS))


def _best_move(pieces: Pieces, lines: _Lines) -> _Move | None:
    """Least squares, with each piece weighted by its own scatter. None if too few can fit."""
    r, d = lines.residuals_px, lines.slopes
    rr, rd, dd = (np.einsum("pfa,pfa->p", a, b) + 1e-12 for a, b in ((r, r), (r, d), (d, d)))

    def variance_px2(ms: float | Floats) -> Floats:
        return np.asarray((rr + 2 * rd * ms + dd * ms**2) / (2 * pieces.counts - 3))

    moved_px = motion_px(pieces)
    own_ms = np.clip(-rd / dd, -MAX_MOVE_MS, MAX_MOVE_MS)
    if (can_fit := variance_px2(own_ms) < (MAX_MISFIT * moved_px) ** 2).sum() < MIN_PIECES:
        return None
    ms = float(np.median(own_ms[can_fit]))
    for _ in range(REWEIGHTS):
        weights = can_fit / (variance_px2(ms) + LEAST_SCATTER_PX**2)
        ms = float(-(weights @ rd) / (weights @ dd))
    pulls_ms = ((r + d * ms) * d).sum(axis=2) * (weights / (weights @ dd))[:, None]
    variance_ms2 = _variance_ms2(pieces, pulls_ms) + CROWD_FACTOR / (weights @ dd)
    scatter_px = np.sqrt(variance_px2(ms))
    misfit = np.average(scatter_px / moved_px, weights=weights * dd)
    sigma_ms = math.hypot(math.sqrt(variance_ms2), LEAST_SIGMA_MS, MISFIT_ERROR_MS * misfit**2)
    return _Move(ms, sigma_ms, scatter_px, moved_px)


def _variance_ms2(pieces: Pieces, pulls_ms: Floats) -> float:
    """A skew's variance, from how each piece, and each run of frames, pulls it from its best."""
    frames = np.unique(pieces.time_s, return_inverse=True)[1].ravel()
    by_run = np.convolve(np.bincount(frames, pulls_ms.ravel()), np.ones(SHARED_FRAMES))
    return float((pulls_ms.sum(axis=1) ** 2).sum() + (by_run**2).sum() / SHARED_FRAMES)
