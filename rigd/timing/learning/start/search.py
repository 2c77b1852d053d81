"""Throws thousands of guesses, and improves ever fewer of them on ever more pieces."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.spatial.transform import Rotation

from rigd.timing.learning.start.problem import HAND, SHIFT, SKEW, TURN, ZOOM, Problem
from rigd.timing.learning.start.sample import Sample
from rigd.timing.smoothing import Floats
from rigd_calib.geometry import apply

THROWS = 6000  # Enough that several land near enough to the truth to be improved.
SKEWS_S = (0.0, 0.1, -0.1, 0.2, 0.3, -0.2, 0.4, 0.5)  # They span what the windows search.
NUDGE = 1e-5  # For derivatives.
FIRST_DAMPING = 0.01  # Each guess then adapts its own.
PRIOR_SHARE = 0.002  # A number that is off by its error costs this share of the pieces.
SAME_TURN_RAD, SAME_JOINT = 0.1, 0.3  # Closer guesses would end in the same minimum.


@dataclass(frozen=True)
class Round:
    """Some steps for every guess, after which the best are kept."""

    pieces: int
    tolerance: float  # Of a piece's travel.
    steps: int
    kept: int
    fits_motion: bool = False  # Whether the skew and the joints' numbers are free too.


ROUNDS = (
    Round(40, 0.4, 0, 150),
    Round(48, 0.3, 3, 40),
    Round(80, 0.15, 5, 12),
    Round(160, 0.08, 6, 3),
    Round(160, 0.08, 6, 3, fits_motion=True),
    Round(300, 0.05, 4, 3, fits_motion=True),
)


def search(problem: Problem, sample: Sample) -> Floats:
    """A few different guesses, the best first. The joints must be roughly as they read."""
    guesses = throw(problem, sample, first_motions(problem, sample), np.random.default_rng(0))
    return narrowed(problem, sample, guesses, ROUNDS)[0]


def first_motions(problem: Problem, sample: Sample) -> Floats:
    """Guesses' numbers from the skew on: the joints as they read, at each likely skew."""
    motions = np.zeros((1 if sample.is_timed else len(SKEWS_S), len(problem.errors) - SKEW))
    motions[:, 0] = SKEWS_S[: len(motions)]
    return motions


def narrowed(
    problem: Problem, sample: Sample, guesses: Floats, rounds: Sequence[Round]
) -> tuple[Floats, float]:
    """The guesses that last through those rounds, and the share that the first one explains."""
    for stage in rounds:
        pieces = sample.only(slice(stage.pieces))
        guesses, scores = _improve(problem, pieces, guesses, stage)
        guesses = _different(guesses[np.argsort(-scores, kind="stable")], stage.kept)
    return guesses, scores.max() / len(pieces)


def _explained(residuals: Floats) -> Floats:
    """For each piece: one if it fits perfectly, a half at the tolerance, and then ever less."""
    return np.asarray(1 / (1 + np.einsum("...t,...t", residuals, residuals)))


def throw(problem: Problem, sample: Sample, motions: Floats, rng: np.random.Generator) -> Floats:
    """Random cameras, each with one of the `motions`."""
    sample, errors = sample.only(slice(ROUNDS[1].pieces)), problem.errors
    motion = rng.integers(len(motions), size=THROWS)
    guesses = np.hstack([np.zeros((THROWS, SKEW)), motions[motion]])
    guesses[:, ZOOM] = errors[ZOOM] * rng.uniform(-1, 1, THROWS)
    turns = Rotation.from_quat(rng.normal(size=(THROWS, 4)))
    if problem.carrier is not None:
        guesses[:, TURN] = turns.as_rotvec()
        guesses[:, SHIFT] = rng.normal(0, HAND * problem.reach_m / 3, (THROWS, 3))
        return guesses
    # Take one piece to be a point on one link. Seen from a random side, the two paths give the
    # camera's roll by their directions, its distance by their lengths, and its aim.
    piece = rng.integers(len(sample), size=THROWS)
    link = (len(problem.lines) - rng.geometric(0.5, THROWS)).clip(0)
    poses, line = problem.motions(sample, motions)[motion, piece, :, link], problem.lines[link]
    path = apply(poses, (line[:, 0] + rng.random((THROWS, 1)) * line[:, 1])[:, None])
    point, path = path[:, 0], path[:, 1:] - path[:, :1]
    path = (path @ turns.as_matrix())[..., :2] @ [1, 1j]
    track = (sample.xy[piece, 1:] - sample.xy[piece, :1]) @ [1, 1j]
    ratio = (path * track.conj()).sum(axis=1) / ((np.abs(track) ** 2).sum(axis=1) + 1e-9)
    focal_px = problem.focals_px(guesses)[:, None]
    ray = np.ones((THROWS, 3))
    ray[:, :2] = (sample.xy[piece, 0] - problem.lens.centre_px) / focal_px
    aim = np.cross(ray, [0, 0, 1]) / np.linalg.norm(ray, axis=1, keepdims=True)
    turns *= Rotation.from_rotvec(np.angle(ratio)[:, None] * [0, 0, 1]) * Rotation.from_rotvec(aim)
    seen = ray * focal_px * np.abs(ratio)[:, None] + turns.inv().apply(problem.pivot - point)
    seen[:, 2] /= np.exp(guesses[:, ZOOM])
    guesses[:, TURN], guesses[:, SHIFT] = turns.as_rotvec(), seen
    return guesses


def _improve(
    problem: Problem, sample: Sample, guesses: Floats, stage: Round
) -> tuple[Floats, Floats]:
    """Levenberg-Marquardt on all the guesses at once. It returns them with their scores."""
    first_held = None if stage.fits_motion else SKEW + (not sample.is_timed)
    free = np.flatnonzero(problem.errors[:first_held])
    nudges = NUDGE * np.eye(len(problem.errors))[free]
    prior = PRIOR_SHARE * len(sample) / problem.errors[free] ** 2
    damping = np.full(len(guesses), FIRST_DAMPING)

    def score(guesses: Floats, residuals: Floats) -> Floats:
        return np.asarray(_explained(residuals).sum(axis=1) - guesses[:, free] ** 2 @ prior)

    residuals, on = problem.misfits(sample, guesses, stage.tolerance)
    scores = score(guesses, residuals)
    for _ in range(stage.steps):
        nudged = (guesses[:, None] + nudges).reshape(-1, guesses.shape[1])
        slopes = problem.misfits(sample, nudged, stage.tolerance, on.repeat(len(free), axis=0))[0]
        slopes = slopes.reshape(len(guesses), len(free), *residuals.shape[1:])
        weights = _explained(residuals)[..., None]
        slopes -= residuals[:, None]
        slopes *= weights[:, None] / NUDGE
        slopes = slopes.reshape(len(guesses), len(free), -1)
        normal = slopes @ slopes.swapaxes(1, 2) + np.diag(prior)
        normal *= 1 + damping[:, None, None] * np.eye(len(free))
        pull = slopes @ (weights * residuals).reshape(len(guesses), -1, 1)
        pull[..., 0] += prior * guesses[:, free]
        tried = guesses.copy()
        tried[:, free] -= np.linalg.solve(normal, pull)[..., 0]
        new_residuals, new_on = problem.misfits(sample, tried, stage.tolerance)
        new_scores = score(tried, new_residuals)
        better = new_scores > scores
        guesses = np.where(better[:, None], tried, guesses)
        residuals[better], on[better] = new_residuals[better], new_on[better]
        scores[better] = new_scores[better]
        damping *= np.where(better, 0.2, 20)
    return guesses, scores


def _different(guesses: Floats, count: int) -> Floats:
    """The first guesses that differ from every earlier one in their turn or their joints."""
    guesses = guesses[: 3 * count]
    turns = Rotation.from_rotvec(guesses[:, TURN]).as_quat()
    is_same = np.abs(turns @ turns.T) > np.cos(SAME_TURN_RAD / 2)
    joints = guesses[:, SKEW + 1 :]
    is_same &= (np.abs(joints[:, None] - joints) < SAME_JOINT).all(axis=2)
    return np.asarray(guesses[~np.tril(is_same, -1).any(axis=1)][:count])
