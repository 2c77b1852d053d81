"""Quantiles from a histogram that stays small, against numpy's from every value."""

import numpy as np
import pytest

from rigd.export.statistics import MOST_LEVELS, QUANTILES, Histogram

DRAWS = {
    "a joint": lambda random, count: random.normal(40, 25, count),
    "a gripper": lambda random, count: np.clip(random.normal(50, 80, count), 0, 100),
    "a stray value": lambda random, count: np.append(random.normal(0, 1e-3, count - 1), 1e6),
}


def histogram_of(portions):
    histogram = Histogram()
    for portion in portions:
        histogram.add(portion)
    return histogram


@pytest.mark.parametrize("draw", DRAWS.values(), ids=DRAWS)
@pytest.mark.parametrize("seed", range(3))
def test_quantiles_of_many_values_are_near_and_do_not_depend_on_the_portions(draw, seed):
    values = draw(np.random.default_rng(seed), 70_000).astype(np.float32)
    whole, grown = histogram_of([values]), histogram_of(np.array_split(values[::-1], 111))
    assert len(grown.state()["values"]) <= MOST_LEVELS
    spread = float(np.ptp(np.sort(values)[1:-1]))
    for share in QUANTILES.values():
        assert grown.quantile(share) == whole.quantile(share)
        assert whole.quantile(share) == pytest.approx(np.quantile(values, share), abs=spread / 8000)
