"""The units of joint positions: every conversion, and a guess for data that states no unit."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rigd_drivers.streams import Gripper

# The unit of a coordinate of a pose's rotation. It may flip its sign while the arm stands still.
ORIENTATION = "orientation"


class Unit(NamedTuple):
    """A joint unit's rough size, by which motion in any unit is held to one set of limits."""

    per_radian: float
    meaning: str
    word: str | None = None  # For messages. None for an angle, which they give in degrees.


COUNTS_PER_TURN = 4096  # Feetech's and Dynamixel's encoders have 12 bits.
RAD_PER_COUNT = math.tau / COUNTS_PER_TURN
DEG_PER_COUNT = 360 / COUNTS_PER_TURN
LEROBOT_DEG_PER_DEG = COUNTS_PER_TURN / (COUNTS_PER_TURN - 1)  # LeRobot's turn is one count short.
DEG_PER_RAD = math.degrees(1)
# A slide's half metre moves the hand about as far as a radian does at an ordinary arm's reach.
SLIDE_M_PER_RAD = 0.5
# Scaled to fill a range, a small motion looks large. So that range counts as only 20 degrees.
NORMALISED_PER_RAD = 2 / math.radians(20)

RAD_PER_UNIT = {"rad": 1.0, "deg": math.radians(1)}
M_PER_UNIT = {"m": 1.0, "mm": 0.001}
ALOHA_GRIPPER_RAD = Gripper(open=1.4910, closed=-0.6213)
ALOHA_FINGER_M = Gripper(open=0.05800, closed=0.01844)
ALOHA_HORN_M, ALOHA_LINK_M = 0.022, 0.036
UNITS = {
    "rad": Unit(1.0, "radians"),
    "deg": Unit(DEG_PER_RAD, "degrees"),
    "m": Unit(SLIDE_M_PER_RAD, "metres", "m"),
    "mm": Unit(1000 * SLIDE_M_PER_RAD, "millimetres", "mm"),
    # LeRobot's -100 to 100 covers a joint's calibrated range, which is about 200 degrees.
    "percent": Unit(DEG_PER_RAD, "LeRobot's -100 to 100", "percent"),
    "deg_or_percent": Unit(DEG_PER_RAD, "degrees, or LeRobot's -100 to 100", "units"),
    "counts": Unit(COUNTS_PER_TURN / math.tau, "counts of a 12-bit encoder"),
    "millidegree": Unit(1000 * DEG_PER_RAD, "thousandths of a degree"),
    "normalised": Unit(NORMALISED_PER_RAD, "normalised values", "units"),
    "normalised_100": Unit(100 * NORMALISED_PER_RAD, "normalised values", "units"),
}
BY_LARGEST_VALUE = ((7, "rad"), (100, "deg_or_percent"), (400, "deg"), (10_000, "counts"))
PERCENT_LIMIT = 100.0  # LeRobot clamps calibrated joints here.
WILD_ONE_IN = 50
COARSEST_STEP_RAD = 0.02  # No encoder is coarser, so such steps are of a degree.
FEWEST_JOINTS = 3
NORMALISED_WITHIN = 0.02
UNIT_NORM_WITHIN = 2e-3  # Leaves room for half precision.
EXACT_NORM_WITHIN = 1e-6


@dataclass(frozen=True)
class Conversion:
    """An exact change of one joint's values into `unit`."""

    unit: str
    scale: float = 1
    zero: float = 0  # The recorded value that becomes 0.
    bounds: tuple[float, float] = (-math.inf, math.inf)

    def position(self, values: NDArray[np.float64]) -> NDArray[np.float64]:
        return ((values - self.zero) * self.scale).clip(*self.bounds)

    def change(self, values: NDArray[np.float64]) -> NDArray[np.float64]:
        """Convert steps or velocities, which have no zero and no bounds."""
        return values * self.scale


class AlohaFinger(Conversion):
    """Converts a gripper servo's angle to ALOHA's state: the travel of a finger, behind a crank."""

    def position(self, values: NDArray[np.float64]) -> NDArray[np.float64]:
        along_m, across_m = ALOHA_HORN_M * np.sin(values), ALOHA_HORN_M * np.cos(values)
        finger_m = along_m + np.sqrt(ALOHA_LINK_M**2 - across_m**2)
        travel_m = ALOHA_FINGER_M.open - ALOHA_FINGER_M.closed
        return np.asarray((finger_m - ALOHA_FINGER_M.closed) / travel_m)


def to_si(unit: str) -> Conversion | None:
    """The conversion to radians or metres. None for a unit that has no exact size."""
    if unit in M_PER_UNIT:
        return Conversion("m", M_PER_UNIT[unit])
    return Conversion("rad", RAD_PER_UNIT[unit]) if unit in RAD_PER_UNIT else None


def to_lerobot_degrees(unit: str, *, from_counts: bool) -> Conversion | None:
    """The conversion of an angle to degrees, or None for another unit.

    `from_counts` says that rigd made the angle from counts, which LeRobot scales differently.
    """
    if unit not in RAD_PER_UNIT:
        return None
    scale = RAD_PER_UNIT[unit] / RAD_PER_UNIT["deg"]
    return Conversion("deg", scale * (LEROBOT_DEG_PER_DEG if from_counts else 1))


def gripper_percent(gripper: Gripper) -> Conversion:
    """The conversion to 0 when closed and 100 when open."""
    return Conversion("percent", 100 / (gripper.open - gripper.closed), gripper.closed, (0, 100))


def gripper_fraction(gripper: Gripper, kind: type[Conversion] = Conversion) -> Conversion:
    """The conversion to 0 when closed and 1 when open."""
    return kind("fraction", 1 / (gripper.open - gripper.closed), gripper.closed)


def range_percent(low: float, high: float) -> Conversion:
    """The conversion of a joint's range to -100 to 100."""
    return Conversion("percent", 200 / (high - low), (low + high) / 2, (-100, 100))


def angle_unit(values: NDArray[np.float64]) -> Literal["rad", "deg"]:
    """Guess the unit of values that are known to be angles of at most one turn."""
    return "deg" if np.abs(values).max() > math.tau else "rad"


def _unit_of_size(largest: float) -> str:
    """Guess a unit from the largest value that a joint has in it."""
    return next((name for top, name in BY_LARGEST_VALUE if largest <= top), "millidegree")


def guess_unit(values: NDArray[np.float64]) -> str:
    """Guess the unit of joints that state none, from their finite values as [row, joint]."""
    if not values.size:
        return "rad"
    if normalised := _normalised(values):
        return normalised
    if np.abs(values).max() == PERCENT_LIMIT:
        return "percent"
    # Neither a few wild rows nor one joint that wraps may change the unit, and so hide.
    sizes = np.sort(np.abs(values), axis=0)[-1 - len(values) // WILD_ONE_IN]
    *_, second, first = np.sort([0, 0, *sizes])
    unit = _unit_of_size(max(second, first / 2))
    if unit == "deg_or_percent" and first > PERCENT_LIMIT:
        return "deg"
    return "deg_or_percent" if unit == "rad" and _is_coarse(values) else unit


def guess_unit_despite_fingers(sizes: NDArray[np.float64]) -> str:
    """Guess an arm's unit from its joints' sizes. The largest third may be fingers in another."""
    return _unit_of_size(np.sort(sizes)[2 * len(sizes) // 3])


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
    """The normalised unit, if every joint was scaled to one range or to one mean and spread."""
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
    """Whether the smallest step is too large to be an encoder's count in radians.

    An arm that idles near zero has small values in any unit, so only its steps tell.
    """
    steps = np.abs(np.diff(values, axis=0))
    return bool((steps == 0).any() and steps.any() and steps[steps > 0].min() > COARSEST_STEP_RAD)
