"""The units of joint positions: their sizes, and a guess for data that states none."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

# The unit of a coordinate of a pose's rotation. It may flip its sign while the arm stands still.
ORIENTATION = "orientation"


class Unit(NamedTuple):
    per_radian: float
    meaning: str
    word: str | None = None  # For messages. None for an angle, which they give in degrees.


DEGREES = math.degrees(1)
# Scaled to fill a range, a small motion looks large. So that range counts as only 20 degrees.
NORMALISED = 2 / math.radians(20)
UNITS = {
    "rad": Unit(1.0, "radians"),
    "deg": Unit(DEGREES, "degrees"),
    # A slide's half metre moves the hand about as far as a radian does at an ordinary arm's reach.
    "m": Unit(0.5, "metres", "m"),
    "mm": Unit(500.0, "millimetres", "mm"),
    # LeRobot's -100 to 100 covers a joint's calibrated range, which is about 200 degrees.
    "percent": Unit(DEGREES, "LeRobot's -100 to 100", "percent"),
    "deg_or_percent": Unit(DEGREES, "degrees, or LeRobot's -100 to 100", "units"),
    "counts": Unit(4096 / math.tau, "counts of a 12-bit encoder"),
    "millidegree": Unit(1000 * DEGREES, "thousandths of a degree"),
    "normalised": Unit(NORMALISED, "normalised values", "units"),
    "normalised_100": Unit(100 * NORMALISED, "normalised values", "units"),
}
BY_LARGEST_VALUE = ((7, "rad"), (100, "deg_or_percent"), (400, "deg"), (10_000, "counts"))
PERCENT_LIMIT = 100.0  # LeRobot clamps calibrated joints here.
WILD_ONE_IN = 50
COARSEST_STEP_RAD = 0.02  # No encoder is coarser, so such steps are of a degree.
FEWEST_JOINTS = 3
NORMALISED_WITHIN = 0.02
UNIT_NORM_WITHIN = 2e-3  # Leaves room for half precision.
EXACT_NORM_WITHIN = 1e-6


def guess_unit(values: NDArray[np.float64]) -> str:
    """The unit of joints that state none, from their finite values as [row, joint]."""
    if not values.size:
        return "rad"
    if normalised := _normalised(values):
        return normalised
    if np.abs(values).max() == PERCENT_LIMIT:
        return "percent"
    # Neither a few wild rows nor one joint that wraps may change the unit, and so hide.
    sizes = np.sort(np.abs(values), axis=0)[-1 - len(values) // WILD_ONE_IN]
    *_, second, first = np.sort([0, 0, *sizes])
    size = max(second, first / 2)
    unit = next((name for top, name in BY_LARGEST_VALUE if size <= top), "millidegree")
    if unit == "deg_or_percent" and first > PERCENT_LIMIT:
        return "deg"
    return "deg_or_percent" if unit == "rad" and _is_coarse(values) else unit


def rotations(values: NDArray[np.float64]) -> Iterator[range]:
    """Each run of columns whose squares always add up to one, as a quaternion's do.

    Three such columns are an axis of a rotation matrix, and two an angle's sine and cosine.
    """
    squares, first = values[np.isfinite(values).all(axis=1)] ** 2, 0
    while len(squares) and first < values.shape[1]:
        for width in (4, 3, 2):
            group = squares[:, first : first + width]
            # Still joints may come near one by chance, so the less they vary, the nearer they must.
            within = np.clip(np.ptp(group, axis=0).max() / 5, EXACT_NORM_WITHIN, UNIT_NORM_WITHIN)
            is_unit = np.abs(group.sum(axis=1) - 1).max() < within
            if group.shape[1] == width and is_unit and group.any(axis=0).sum() >= 2:
                yield range(first, first + width)
                first += width - 1
                break
        first += 1


def _normalised(values: NDArray[np.float64]) -> str | None:
    """Whether every joint was scaled to one range, or to one mean and spread."""
    low, high = values.min(axis=0), values.max(axis=0)
    moved = high > low
    if moved.sum() < FEWEST_JOINTS:
        return None
    for unit, top in (("normalised", 1), ("normalised_100", 100)):
        ends = (np.allclose(low[moved], end, atol=NORMALISED_WITHIN * top) for end in (0, -top))
        if any(ends) and np.allclose(high[moved], top, rtol=NORMALISED_WITHIN):
            return unit
    moments = values.mean(axis=0)[moved], values.std(axis=0)[moved] - 1
    return "normalised" if np.allclose(moments, 0, atol=NORMALISED_WITHIN) else None


def _is_coarse(values: NDArray[np.float64]) -> bool:
    """An arm that idles near zero has small values in any unit, but its encoders' steps tell."""
    steps = np.abs(np.diff(values, axis=0))
    return bool((steps == 0).any() and steps.any() and steps[steps > 0].min() > COARSEST_STEP_RAD)
