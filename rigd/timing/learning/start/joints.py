"""Finds the zeros and directions of joints whose readings follow no known convention."""

from dataclasses import replace

import numpy as np

from rigd.timing.learning.start.problem import SKEW, Problem
from rigd.timing.learning.start.sample import Sample
from rigd.timing.learning.start.search import Round, first_motions, narrowed, throw
from rigd.timing.smoothing import Floats

CHILDREN = 200  # In a generation. Each then gets a few dozen of the throws.
MAX_GENERATIONS, PATIENCE = 14, 4  # It ends when this many in a row bring no gain.
MIN_GAIN = 0.02  # As a share of the pieces.
# The chances that a joint's zero is moved, and that its direction is turned round.
MOVED, FLIPPED, MOVE_RAD = 0.4, 0.25, 1.5
CHILDHOOD = (Round(40, 0.4, 0, 80), Round(48, 0.3, 3, 12))
CONTEST = (Round(48, 0.2, 2, 12, fits_motion=True),)
FINAL = (Round(100, 0.15, 4, 3, fits_motion=True), Round(160, 0.08, 6, 1, fits_motion=True))


def with_found_joints(problem: Problem, sample: Sample) -> Problem:
    """The problem with better readings, bred from the given ones a few joints at a time.

    There are too many combinations to try. But each joint that is right explains more pieces.
    """
    rng = np.random.default_rng(0)
    motions, parents = first_motions(problem, sample), np.zeros((0, len(problem.errors)))
    shares: list[float] = []
    while len(shares) < MAX_GENERATIONS:
        children = narrowed(problem, sample, throw(problem, sample, motions, rng), CHILDHOOD)[0]
        parents, share = narrowed(problem, sample, np.vstack([parents, children]), CONTEST)
        shares.append(share)
        if len(shares) > PATIENCE and share < shares[-1 - PATIENCE] + MIN_GAIN:
            break
        motions = _mutated(problem, parents[rng.integers(len(parents), size=CHILDREN), SKEW:], rng)
    best = narrowed(problem, sample, parents, FINAL)[0][0]
    return replace(problem, arm=problem.camera(best).arms[problem.name].model)


def _mutated(problem: Problem, motions: Floats, rng: np.random.Generator) -> Floats:
    zeros, scales, flips = np.split(motions[:, 1:], 3, axis=1)
    is_free = problem.errors[SKEW + 1 :][: zeros.shape[1]] > 0
    moves = rng.normal(0, MOVE_RAD, zeros.shape) * (rng.random(zeros.shape) < MOVED) * is_free
    flips = flips != (rng.random(flips.shape) < FLIPPED)
    return np.hstack([motions[:, :1], (zeros + moves + np.pi) % (2 * np.pi) - np.pi, scales, flips])
