"""The coarse searches that slopes cannot do: for the noise, and for slack to start from."""

from dataclasses import replace

import numpy as np

from rigd.timing.learning.slack.problem import SHAPE, UNITS, Problem
from rigd.timing.model import FINE_NEAR_MS, FLEX_HZ, NEAR_MS, NEAR_PLACES, SIZES_RAD, flex_s2_at
from rigd.timing.slack import FLEX, FRICTION, PLAY, Shape
from rigd.timing.smoothing import Floats

NOISINESSES = (0.0, 0.25, 0.5, 0.75, 1.0)
SEARCHED_SAMPLES = 12  # A coarse choice needs few, and each is fitted for every size.


def with_best_noise(problem: Problem, vector: Floats) -> Problem:
    """The problem, with the noise that suits each stream best."""

    def support(stream: str, noisiness: float) -> float:
        own = [pair for pair in problem.samples if pair[1].arm.stream == stream]
        return _tried(
            _thinned(replace(problem, samples=own, noisiness={stream: noisiness})), vector
        )[0]

    best = {s: max(NOISINESSES, key=lambda n: support(s, n)) for s in problem.fingers}
    return replace(problem, noisiness=best)


def best_start(problem: Problem, rigid: Floats) -> Floats:
    """The best play or friction that all joints share, and then the best flex."""

    def best_of(vectors: list[Floats]) -> Floats:
        return max((_tried(few, vector) for vector in vectors), key=lambda tried: tried[0])[1]

    def given(vector: Floats, kind: int, size: float, shape: Shape) -> Floats:
        vector = vector.copy()
        vector[SHAPE] = np.log(np.divide(shape, Shape()))
        for stream, places in problem.sizes.items():
            vector[places[kind]] = size / UNITS[kind] * ~problem.fingers[stream]
        return vector

    few, kinds = _thinned(problem), (PLAY, FRICTION)
    loose = best_of(
        [rigid, *(given(rigid, k, rad, Shape()) for k in kinds for rad in SIZES_RAD[::2])]
    )
    sprung = [given(loose, FLEX, flex_s2_at(hz), Shape(swing_hz=hz)) for hz in FLEX_HZ]
    return best_of([loose, *sprung])


def _thinned(problem: Problem) -> Problem:
    return replace(
        problem, samples=problem.samples[:: max(1, len(problem.samples) // SEARCHED_SAMPLES)]
    )


def _tried(problem: Problem, vector: Floats) -> tuple[float, Floats]:
    """The support at the best skews nearby, and the vector with those skews."""
    support = problem.supports(vector, NEAR_MS, NEAR_PLACES).sum(axis=0)
    vector = vector.copy()
    vector[problem.skews] += FINE_NEAR_MS[support.argmax()]
    return float(support.max()), vector
