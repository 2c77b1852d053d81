"""Guesses a gripper's travel, which no dataset states."""

from typing import NamedTuple

import numpy as np

from rigd_drivers.datasets.actions import moves
from rigd_drivers.datasets.columns import Floats
from rigd_drivers.streams import Gripper

USUAL_TRAVELS = ((0.12, 0.08), (2.0, 1.0), (130.0, 100.0))  # By the largest value.
STILL_SHARE = 0.05
AGREEING_SHARE = 0.1  # Of the state's range.
UNDER_WAY_SHARE = 0.01  # Of it, in one row.
LONGEST_LAG_S = 0.4


class Travels(NamedTuple):
    reported: Gripper
    commanded: Gripper


def travels(reached: Floats, asked: Floats | None, rate_hz: float) -> Travels:
    """A gripper's travel as reported and as commanded, which are often in different units."""
    reached = np.nan_to_num(reached, posinf=0, neginf=0)
    own = _usual(reached)
    if asked is None:
        return Travels(own, own)
    asked = np.nan_to_num(asked, posinf=0, neginf=0)
    # One that never moves shows nothing of its scale.
    if not np.ptp(reached) or (
        not moves(reached[:, None])[0] and np.ptp(reached) < STILL_SHARE * np.ptp(asked)
    ):
        both = _usual(np.append(reached, asked))
        return Travels(both, both)
    is_idle = np.ptp(asked) < STILL_SHARE * np.ptp(reached) or not moves(reached[:, None])[0]
    return Travels(own, own if is_idle or _agree(reached, asked, rate_hz) else _usual(asked))


def _agree(reached: Floats, asked: Floats, rate_hz: float) -> bool:
    """Whether the two pass through the same values while the gripper is under way."""
    rows = np.flatnonzero(np.abs(np.diff(reached)) > UNDER_WAY_SHARE * np.ptp(reached))
    lags = range(round(LONGEST_LAG_S * rate_hz) + 1) if len(rows) else ()
    apart = (np.median(np.abs(reached[rows] - asked[(rows - lag).clip(0)])) for lag in lags)
    return any(each < AGREEING_SHARE * np.ptp(reached) for each in apart)


def _usual(values: Floats) -> Gripper:
    """The span of the values, widened to the usual travel for their size if it is less."""
    low, high = float(values.min()), float(values.max())
    largest = max(abs(low), abs(high))
    usual = next((travel for top, travel in USUAL_TRAVELS if largest <= top), largest)
    closed = min(low, 0.0)
    return Gripper(closed=closed, open=max(high, closed + usual))
