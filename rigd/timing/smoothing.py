"""Band-limits joint samples, so that they can be read at any instant.

Plain interpolation averages an encoder's noise most between two samples, so every fit would look
best there, and estimates would lock to half periods.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

GRID_S = 0.005  # So much finer than the filter that straight lines between its points are exact.
MIN_WIDTH_S = 0.02  # The filter's. Fast streams are smoothed this much too, to average their noise.
WIDTH_PERIODS = 0.9  # Wide enough to leave as much noise between samples as on them.
MIN_ROWS = 8  # Fewer cannot be smoothed.
REACH_WIDTHS = 4  # The filter's taps are negligible beyond this.


@dataclass(frozen=True)
class JointPath:
    """Smooth joint positions, one row every GRID_S from `start_s`."""

    start_s: float
    position: Floats

    @property
    def stop_s(self) -> float:
        return self.start_s + GRID_S * (len(self.position) - 1)

    def at(self, time_s: Floats) -> Floats:
        """Positions at times of any shape. The ends are held."""
        place = np.clip((time_s - self.start_s) / GRID_S, 0, len(self.position) - 1)
        row = np.minimum(place.astype(np.intp), len(self.position) - 2)
        before = self.position[row]
        return np.asarray(before + (place - row)[..., None] * (self.position[row + 1] - before))


def smooth(time_s: Floats, position: Floats) -> JointPath:
    """Filter samples into a path, without delay. Times must rise, and span at least GRID_S."""
    period_s = upper_median(np.diff(time_s))
    rows = max(2, int((time_s[-1] - time_s[0]) / GRID_S) + 1)
    taps = _taps(max(MIN_WIDTH_S, WIDTH_PERIODS * period_s))
    reach = len(taps) // 2
    # Beyond its ends the path is mirrored through them, which keeps their slope.
    beyond_s = time_s[0] + GRID_S * np.arange(-reach, rows + reach)
    end_s = np.clip(beyond_s, time_s[0], time_s[-1])
    mirrored_s = 2 * end_s - beyond_s
    even = np.array([np.interp(mirrored_s, time_s, joint) for joint in position.T])
    even[:, :reach] = 2 * position[:1].T - even[:, :reach]
    even[:, reach + rows :] = 2 * position[-1:].T - even[:, reach + rows :]
    filtered = np.convolve(even.ravel(), taps, "same").reshape(even.shape)
    return JointPath(float(time_s[0]), filtered[:, reach : reach + rows].T.copy())


def upper_median(values: NDArray[Any]) -> float:
    """The middle value, or the higher of two. For few values, numpy's costs ten times as much."""
    return float(np.sort(values)[len(values) // 2])


def effective_count(weights: Floats) -> float:
    """How many equal samples these weighted ones are worth."""
    return float(weights.sum() ** 2 / (weights**2).sum())


def _taps(width_s: float) -> Floats:
    """A Gaussian, corrected so that it leaves cubics unchanged."""
    reach = int(REACH_WIDTHS * width_s / GRID_S)
    x = np.arange(-reach, reach + 1) * GRID_S / width_s
    taps = (3 - x**2) * np.exp(-(x**2) / 2)
    return np.asarray(taps / taps.sum())


def usable_rows(time_ns: NDArray[np.int64], position: Floats) -> NDArray[np.bool_]:
    """Rows that are finite, and later than every row before them."""
    latest = np.maximum.accumulate(time_ns)
    rising = np.concatenate([[True], time_ns[1:] > latest[:-1]])[: len(time_ns)]
    return np.asarray(rising & np.isfinite(position).all(axis=1))
