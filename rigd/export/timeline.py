"""When a sample counts as having happened, and a stream's values at other times."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from rigd.export.exporter import Align
from rigd_drivers.series import Series

Times = NDArray[np.int64]
Floats = NDArray[np.float64]


def times_of(series: Series, align: Align) -> Times:
    """When each sample happened, or with `arrival` when a live loop would have had it."""
    columns = series.columns
    if align == "physical":
        return np.asarray(columns["time_ns"])
    is_picture = series.stream.kind in ("camera", "depth")  # Its `time_ns` is not its stamp.
    if series.stream.clock_source == "driver" and "request_ns" in columns and not is_picture:
        # The user's own loop held it when its read ended, before the tap passed it on.
        read_ended_ns = 2 * columns["time_ns"] - columns["request_ns"]
        return np.asarray(np.minimum(read_ended_ns, columns["host_ns"]))
    return np.asarray(columns["host_ns"])


def rising(time_ns: Times) -> Times:
    """The times, each raised to the one before it if it went back. Frames cannot be sorted."""
    return np.maximum.accumulate(time_ns)


def latest(time_ns: Times, at_ns: Times) -> Times:
    """The index of the last sample not after each time, or else of the first."""
    return np.maximum(np.searchsorted(time_ns, at_ns, side="right") - 1, 0)


def nearest(time_ns: Times, at_ns: Times) -> Times:
    before = latest(time_ns, at_ns)
    after = np.minimum(before + 1, len(time_ns) - 1)
    return np.where(time_ns[after] - at_ns < at_ns - time_ns[before], after, before)


def interpolated(time_ns: Times, values: NDArray[Any], at_ns: Times) -> Floats:
    # From the first sample, as float64 cannot hold a long uptime to the nanosecond.
    return np.asarray(np.interp(at_ns - time_ns[0], time_ns - time_ns[0], values))


def summed(time_ns: Times, steps: Floats, at_ns: Times, period_ns: int) -> Floats:
    """The steps taken from each time to the next, so that they add up at any rate."""
    last_ns = max(1, int(np.median(np.diff(time_ns)))) if len(time_ns) > 1 else period_ns
    edges_ns, travelled = np.append(time_ns, time_ns[-1] + last_ns), np.append(0, np.cumsum(steps))
    return np.diff(interpolated(edges_ns, travelled, np.append(at_ns, at_ns[-1] + period_ns)))
