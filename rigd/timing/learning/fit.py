"""Adjusts a camera's model, and each clip's skew, until the pieces fit."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from rigd.timing.learning.clips import Clip
from rigd.timing.learning.slopes import slopes
from rigd.timing.learning.unknowns import OPTICS, Unknowns
from rigd.timing.rig.learned import ArmView, CameraModel
from rigd.timing.rig.links import bodies_of
from rigd.timing.rig.pieces import Pieces
from rigd.timing.rig.placing import motion_px, place
from rigd.timing.rig.projection import NOISE_PX, PointFits, fit_points
from rigd.timing.smoothing import Floats

MAX_ROUNDS = 20  # It bounds the cost of a fit that never settles.
SETTLED_NATS, NEARLY_SETTLED_NATS = 0.3, 2.0  # By what a round gains.
FIRST_PLAY_RAD = 0.004  # Half a degree of backlash, as a hobby servo has.
LENGTHS = (1, 2, 4)  # Noisy slopes and changing weights both make a step too short.
DAMPINGS = (1e-6, 1e-3, 3e-2, 1.0)  # Each is tried until a step gains.
# A piece's misfit is its scatter over its motion. It counts for half at this misfit, or while
# the model is still far off, at this many times the misfit of the better pieces.
MISFIT, MISFIT_RATIO, BETTER_SHARE = 0.2, 2.0, 0.25
# Pieces and frames share their errors. A span is worth so many pieces, and a frame this much.
SPAN_PIECES, FRAME_WORTH = 3.0, 0.25


@dataclass(frozen=True)
class Group:
    """The pieces of one clip that are taken to be on one arm."""

    clip: int
    arm: str
    pieces: Pieces
    on: NDArray[np.intp]
    priors: Floats
    scatter_px: Floats
    misfits: Floats
    worth: Floats  # How much each piece counts, beyond what its own scatter says.


@dataclass(frozen=True)
class Fit:
    """A fitted model, with the normal equations that say how well each part of it is known."""

    model: CameraModel
    clips: Sequence[Clip]  # With their fitted skews.
    unknowns: Unknowns
    # For each span that counts, [matrix | gradient], in units of the unknowns' prior errors.
    spans: Floats


def refine(
    clips: Sequence[Clip], start: CameraModel, is_lens_known: bool = False, rounds: int = MAX_ROUNDS
) -> Fit:
    """Damped Gauss-Newton from `start`. Each round places and weighs the pieces afresh."""
    unknowns = Unknowns(start, clips, is_lens_known)
    arms = {name: _with_some_play(view) for name, view in start.arms.items()}
    fit = Fit(start.model_copy(update={"arms": arms}), clips, unknowns, np.zeros(0))
    # Friction can stand in for play, badly, so it waits until the play has settled.
    is_friction_held = not any(any(view.friction_rad) for view in arms.values())
    for _ in range(rounds):
        groups = grouped(fit.model, fit.clips)
        fit = replace(fit, spans=_normal_equations(fit, groups))
        fit, gain = _improved(fit, groups, unknowns.is_friction() & is_friction_held)
        if gain < SETTLED_NATS and not is_friction_held:
            break
        is_friction_held &= gain >= NEARLY_SETTLED_NATS
    return fit


def _with_some_play(view: ArmView) -> ArmView:
    """At no play, an encoder's noise hides the way to more."""
    play_rad = view.play_rad or (FIRST_PLAY_RAD,) * len(view.model.readings)
    return view.model_copy(update={"play_rad": play_rad})


def grouped(model: CameraModel, clips: Sequence[Clip]) -> list[Group]:
    """Every piece on its best arm and body, with its worth."""
    groups = []
    for index, clip in enumerate(clips):
        placings = {
            arm: place(model, bodies_of(view, clip.paths[arm]), clip.pieces, clip.skew_ms)
            for arm, view in model.arms.items()
        }
        best = np.argmin([placing.cost for placing in placings.values()], axis=0)
        for number, (arm, placing) in enumerate(placings.items()):
            if (own := best == number).any():
                pieces, scatter_px = clip.pieces.only(own), placing.scatter_px[own]
                misfits = scatter_px / motion_px(pieces)
                on, priors = placing.on[own], placing.priors[own]
                groups.append(Group(index, arm, pieces, on, priors, scatter_px, misfits, misfits))
    better = np.quantile(np.concatenate([group.misfits for group in groups]), BETTER_SHARE)
    return [_weighed(group, max(MISFIT, MISFIT_RATIO * better)) for group in groups]


def _weighed(group: Group, half_misfit: float) -> Group:
    trust = 1 / (1 + (group.misfits / half_misfit) ** 4)
    crowd = np.bincount(group.pieces.spans, trust)[group.pieces.spans]
    return replace(group, worth=FRAME_WORTH * trust * SPAN_PIECES / (SPAN_PIECES + crowd))


def _points(fit: Fit, group: Group) -> PointFits:
    clip = fit.clips[group.clip]
    bodies = bodies_of(fit.model.arms[group.arm], clip.paths[group.arm])
    return fit_points(fit.model, bodies, group.pieces, group.on, clip.skew_ms, group.priors)


def _vector(fit: Fit) -> Floats:
    return fit.unknowns.vector(fit.model, [clip.skew_ms for clip in fit.clips])


def _surprise(fit: Fit) -> Floats:
    return np.asarray((_vector(fit) - fit.unknowns.expected) / fit.unknowns.errors)


def _cost(fit: Fit, groups: Sequence[Group]) -> float:
    """Minus the log of the posterior, where each piece has a scatter of its own."""
    cost = (_surprise(fit) ** 2).sum() / 2
    for group in groups:
        scatter_px = np.hypot(_points(fit, group).scatter_px(group.pieces), NOISE_PX)
        cost += (group.worth * (2 * group.pieces.counts - 3)) @ np.log(scatter_px)
    return float(cost)


def _normal_equations(fit: Fit, groups: Sequence[Group]) -> Floats:
    """The equations of each span, with the pieces' own points eliminated."""
    unknowns, size = fit.unknowns, len(fit.unknowns.errors)
    spans: dict[tuple[int, int], Floats] = {}
    for group in groups:
        clip, view, found = fit.clips[group.clip], fit.model.arms[group.arm], _points(fit, group)
        path, pieces = clip.paths[group.arm], group.pieces
        terms = slopes(fit.model, view, path, pieces, group.on, found.points, clip.skew_ms)
        terms = np.concatenate([terms, found.residuals_px[..., None]], axis=-1)
        terms = terms.reshape(len(pieces), -1, terms.shape[-1])
        sums = terms.mT @ terms
        sums[:, 2, 2] += (NOISE_PX / group.priors[:, 1]) ** 2
        sums[found.points[:, 2] <= 0, 2, 2] *= 1e6  # A point at infinity can go no further.
        sums[:, 3:, 3:-1] -= sums[:, 3:, :3] @ np.linalg.solve(sums[:, :3, :3], sums[:, :3, 3:-1])
        sums = sums[:, 3:, 3:-1].mT
        sums *= (group.worth / (group.scatter_px**2 + NOISE_PX**2))[:, None, None]
        own = np.r_[:OPTICS, unknowns.skews.start + group.clip, unknowns.arms[group.arm]]
        for span in np.unique(pieces.spans).tolist():
            total = spans.setdefault((group.clip, span), np.zeros((size, size + 1)))
            total[np.ix_(own, [*own, size])] += sums[pieces.spans == span].sum(axis=0)
    scales = np.outer(unknowns.errors, [*unknowns.errors, 1])
    return np.asarray(np.array([*spans.values()]) * scales)


def _improved(fit: Fit, groups: Sequence[Group], held: NDArray[np.bool_]) -> tuple[Fit, float]:
    """The fit after a step toward the solution of its normal equations, and the step's gain."""
    unknowns, total = fit.unknowns, fit.spans.sum(axis=0)
    matrix, gradient = total[:, :-1] + np.eye(len(total)), total[:, -1] + _surprise(fit)
    free = ((_vector(fit) > unknowns.least()) | (gradient < 0)) & ~held
    matrix, step, cost = matrix[np.ix_(free, free)], np.zeros(len(total)), _cost(fit, groups)
    for damping in DAMPINGS:
        step[free] = np.linalg.solve(matrix + damping * np.diag(matrix.diagonal()), -gradient[free])
        best, best_gain = fit, 0.0
        for length in LENGTHS:
            trial = _moved(fit, length * step * unknowns.errors)
            if not (gain := cost - _cost(trial, groups)) > best_gain:
                break
            best, best_gain = trial, gain
        if best_gain:
            break
    return best, best_gain


def _moved(fit: Fit, step: Floats) -> Fit:
    vector = np.maximum(_vector(fit) + step, fit.unknowns.least())
    skews_ms = vector[fit.unknowns.skews].tolist()
    clips = [replace(clip, skew_ms=ms) for clip, ms in zip(fit.clips, skews_ms, strict=True)]
    return replace(fit, model=fit.unknowns.model(fit.model, vector), clips=clips)
