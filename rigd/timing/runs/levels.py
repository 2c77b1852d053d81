"""Fits a row of measured latencies with steady levels, or with a drift."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from rigd.timing.smoothing import Floats

CHANGE_NATS = 9.0  # What a new level must gain: over four standard errors.
OUTLIER_NATS = 8.0  # The most that one take can object. So no take makes a level by itself.
GRID_MS, REACH_MS = 0.5, 4.0  # Levels are tried so closely, and so far from any value.
PRIOR_TAKES = 20  # The stated errors count as much as so many differences.
MIN_DRIFT_TAKES = 4  # Fewer on a slope could as well be a step.
MOST_DRIFT_STARTS = 40  # That are tried, so that a long run costs little more.


@dataclass(frozen=True)
class Drift:
    """A latency that is steady until `from_s`, and then changes evenly."""

    from_s: float
    from_ms: float
    rate_ms_per_s: float
    over_steady_nats: float  # How much better it fits than one level,
    over_steps_nats: float  # and than steps.

    def latency_ms(self, time_s: float) -> float:
        return self.from_ms + self.rate_ms_per_s * max(0, time_s - self.from_s)


def level_starts(values_ms: Floats, sigmas_ms: Floats, is_last_word: bool = False) -> list[int]:
    """The index at which each level begins, in the likeliest row of levels.

    With `is_last_word`, no more values will come, and the last one can make a level by itself.
    """
    near_ms = values_ms[:, None] + np.arange(-REACH_MS, REACH_MS + GRID_MS, GRID_MS)
    levels_ms = np.unique(np.round(near_ms / GRID_MS)) * GRID_MS
    costs = np.zeros(len(levels_ms))
    began: NDArray[np.intp] = np.zeros(len(levels_ms), np.intp)  # For the best row that ends there.
    last_starts = []  # Of the best row up to each value.
    for index, (value_ms, sigma_ms) in enumerate(zip(values_ms, sigmas_ms, strict=True)):
        anew = costs.min() + CHANGE_NATS
        began[costs > anew] = index
        most = np.inf if is_last_word and index == len(values_ms) - 1 else OUTLIER_NATS
        misfits = np.minimum(((value_ms - levels_ms) / sigma_ms) ** 2 / 2, most)
        costs = np.minimum(costs, anew) + misfits
        last_starts.append(int(began[costs.argmin()]))
    starts = [len(values_ms)]
    while starts[-1]:
        starts.append(last_starts[starts[-1] - 1])
    return starts[:0:-1]


def scatter(values_ms: Floats, sigmas_ms: Floats) -> float:
    """How many times their standard errors neighbours differ by, and at least 1.

    A few steps or outliers hardly raise it.
    """
    squares = np.diff(values_ms) ** 2 / (sigmas_ms[1:] ** 2 + sigmas_ms[:-1] ** 2)
    usual = squares[squares < 2 * CHANGE_NATS]
    return max(1.0, math.sqrt((usual.sum() + PRIOR_TAKES) / (len(usual) + PRIOR_TAKES)))


def agreeing(values_ms: Floats, sigmas_ms: Floats) -> NDArray[np.bool_]:
    """Which values share the level that fits them best."""
    tried_ms = np.quantile(values_ms, np.linspace(0, 1, 21))
    misfits = ((values_ms - tried_ms[:, None]) / sigmas_ms) ** 2 / 2
    return np.asarray(
        misfits[np.minimum(misfits, OUTLIER_NATS).sum(axis=1).argmin()] < OUTLIER_NATS
    )


def best_drift(
    times_s: Floats, values_ms: Floats, sigmas_ms: Floats, sizes: Sequence[int]
) -> Drift | None:
    """The drift that fits best among those that last to the end. None for too few values.

    It competes with one step anywhere, and with the levels that have so many values each.
    """
    if len(values_ms) <= MIN_DRIFT_TAKES:
        return None
    weights = sigmas_ms**-2
    # Closer together near the end, where a drift that has just begun would start.
    back = np.geomspace(MIN_DRIFT_TAKES + 1, len(times_s), MOST_DRIFT_STARTS).round().astype(int)
    starts_s = times_s[-np.unique(back)]
    ramps_s = np.maximum(0, times_s - starts_s[:, None])
    means_s, mean_ms = ramps_s @ weights / weights.sum(), np.average(values_ms, weights=weights)
    centred_s, centred_ms = ramps_s - means_s[:, None], values_ms - mean_ms
    products = centred_s @ (weights * centred_ms)
    rates = products / np.maximum(centred_s**2 @ weights, 1e-9)
    best = int((rates * products).argmax())
    gain = float(rates[best] * products[best] / 2)
    level = np.repeat(np.arange(len(sizes)), sizes)
    sums, totals = np.bincount(level, weights * centred_ms), np.bincount(level, weights)
    by_levels = (sums**2 / np.maximum(totals, 1e-9)).sum() / 2 - CHANGE_NATS * max(
        0, len(sizes) - 2
    )
    return Drift(
        from_s=float(starts_s[best]),
        from_ms=float(mean_ms - rates[best] * means_s[best]),
        rate_ms_per_s=float(rates[best]),
        over_steady_nats=gain,
        over_steps_nats=gain - max(step_gain(values_ms, sigmas_ms), by_levels),
    )


def step_gain(values_ms: Floats, sigmas_ms: Floats) -> float:
    """How much better than one level the best two fit. A take may hold the step between them."""
    weights = sigmas_ms**-2
    centred_ms = values_ms - np.average(values_ms, weights=weights)
    sums, totals = np.cumsum(weights * centred_ms)[:-1], np.cumsum(weights)[:-1]
    gains = sums**2 / totals + sums**2 / (weights.sum() - totals)
    before, after = sums[:-1] / totals[:-1], -sums[1:] / (weights.sum() - totals[1:])
    between = centred_ms[1:-1]
    holding = before * sums[:-1] - after * sums[1:] + weights[1:-1] * between**2
    return float(
        max(
            gains.max(initial=0), holding[(between - before) * (after - between) > 0].max(initial=0)
        )
        / 2
    )
