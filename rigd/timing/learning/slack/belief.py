"""What the samples' slopes, and what is usual for an arm, say of the unknowns."""

from dataclasses import dataclass, replace
from itertools import product

import numpy as np
from scipy.special import softmax

from rigd.timing.frames import CONTEXT_NS
from rigd.timing.learning.slack.problem import KINDS, READOUT, SHAPE, Problem
from rigd.timing.smoothing import Floats

# A kind of slack is absent, small, usual or large. These are its deviations, and each is as likely.
ABSENT_SCALE = 1e-5
_ALL_SCALES = list(product((ABSENT_SCALE, 0.7, 2.0, 5.0), repeat=KINDS))
BROAD_SCALE = 3.0  # It stands for all of those while the sizes are sought.
OWN_SHARE = 0.6  # Of what all the joints of an arm share, by which one joint differs.
SHAPE_DEVIATIONS = (0.8, 0.3, 0.4, 0.8)  # Of the logarithms. A slow, damped swing is just a delay.
READOUT_DEVIATION_MS = 20.0  # It spans global shutters and slow webcams.
SKEW_DEVIATION_MS = 1e3  # It only keeps the equations solvable.
KIND_MARGIN_NATS = 0.02  # For each row. Rigid arms, real ones too, gain up to about half of it.
LEAST_SIZE = 1.0  # Of a kind's largest joint, in UNITS. Less only hides an encoder's noise.
LEAST_DISPERSION = 1.0  # Stretches that agree by luck must not make it surer than its curvature.

Kinds = tuple[bool, ...]  # Whether each kind of slack is there.
ALL_KINDS = (True,) * KINDS


@dataclass(frozen=True)
class Belief:
    """The support about one vector, as a quadratic that is as sure as the samples bear out."""

    problem: Problem
    pull: Floats  # Its gradient at zero.
    curvature: Floats
    dispersion: float

    def best(self, kinds: Kinds) -> Floats:
        """The likeliest vector with these kinds of slack."""
        return self._given(broad_scales(kinds))[0]

    def earned(self) -> Kinds:
        """The kinds of slack that explain more than a rigid arm's noise would let them."""
        best = self.best(ALL_KINDS)
        largest = np.max(
            [best[places].max(axis=1) for places in self.problem.sizes.values()], axis=0
        )
        margins = np.where(largest > LEAST_SIZE, KIND_MARGIN_NATS * self.problem.rows, np.inf)

        def worth(scales: tuple[float, ...]) -> float:
            cost = margins[np.greater(scales, ABSENT_SCALE)].sum() / self.dispersion
            return float(self._given(scales)[2] - cost)

        return tuple(scale > ABSENT_SCALE for scale in max(_ALL_SCALES, key=worth))

    def deviation_ms(self, vector: Floats) -> float:
        """How far the skews would stray over all the slack that fits about as well as `vector`'s.

        Any pull away from `vector` is left out: it is that of kinds that earned no place.
        """
        level = replace(self, pull=self.curvature @ vector)
        means, covariances, evidence = map(
            np.array, zip(*map(level._given, _ALL_SCALES), strict=True)
        )
        skews = self.problem.skews
        of_skews = self.curvature[skews].sum(axis=0)
        effects_ms = of_skews / of_skews[skews].sum()
        effects_ms[skews] = 0
        variances = covariances @ effects_ms @ effects_ms + ((means - vector) @ effects_ms) ** 2
        return float(np.sqrt(softmax(evidence) @ variances))

    def _given(self, scales: tuple[float, ...]) -> tuple[Floats, Floats, float]:
        """The mean, the covariance and the log-evidence, for slack of these scales."""
        prior = prior_precision(self.problem, scales)
        covariance = np.asarray(np.linalg.inv(self.curvature + prior), float)
        mean = covariance @ self.pull
        volume = np.linalg.slogdet(prior)[1] + np.linalg.slogdet(covariance)[1]
        return mean, covariance, float(self.pull @ mean + volume) / 2


def belief_at(problem: Problem, vector: Floats) -> Belief:
    """The belief about `vector`. Its dispersion is how much its stretches of footage disagree."""
    gradients, curvatures = problem.slopes(vector)
    curvature = curvatures.sum(axis=0)
    pull = gradients.sum(axis=0) + curvature @ vector
    covariance = np.linalg.inv(curvature + prior_precision(problem, broad_scales(ALL_KINDS)))
    keys = [(footage, sample.stop_ns // CONTEXT_NS) for footage, sample in problem.samples]
    stretches = np.array([[key == own for key in keys] for own in sorted(set(keys))], float)
    left = stretches @ (gradients - curvatures @ (covariance @ pull - vector))
    shares = covariance @ np.tensordot(stretches, curvatures, 1)
    expected = np.trace(shares.sum(axis=0)) - np.einsum("sij,sji->", shares, shares)
    dispersion = max(LEAST_DISPERSION, float(((left @ covariance) * left).sum() / expected))
    return Belief(problem, pull / dispersion, curvature / dispersion, dispersion)


def broad_scales(kinds: Kinds) -> tuple[float, ...]:
    return tuple(BROAD_SCALE if is_there else ABSENT_SCALE for is_there in kinds)


def prior_precision(problem: Problem, scales: tuple[float, ...]) -> Floats:
    deviations = np.full(problem.skews.stop, SKEW_DEVIATION_MS)
    deviations[READOUT], deviations[SHAPE] = READOUT_DEVIATION_MS, SHAPE_DEVIATIONS
    precision = np.diag(deviations**-2.0)
    for stream, places in problem.sizes.items():
        of_arm = ~problem.fingers[stream]
        alike = np.linalg.inv(np.outer(of_arm, of_arm) + OWN_SHARE**2 * np.eye(len(of_arm)))
        for kind, scale in zip(places, scales, strict=True):
            precision[np.ix_(kind, kind)] = alike / scale**2
    return precision
