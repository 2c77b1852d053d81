"""How long an arm's state trails its command."""

import numpy as np
from numpy.typing import ArrayLike

from rigd.timing.smoothing import GRID_S, Floats, Path, smooth, usable_rows

MIN_LAG_S = -0.1
MAX_LAG_S = 1.0
MIN_OVERLAP_S = 1.0
MAX_SPAN_S = 600.0
WIDTH_S = 0.06
MIN_CORRELATION = 0.8
# Repetitive motion matches again one period later. A rival this close leaves the lag open.
RIVAL_MISFIT_RATIO = 1.5
MIN_TRAVEL_STEPS = 6


def lag_ms(
    command_time_ns: ArrayLike, command: ArrayLike, state_time_ns: ArrayLike, state: ArrayLike
) -> float | None:
    """The delay that best lays each joint's commanded velocity over its measured one.

    Velocities ignore a standing offset, and correlation ignores units. The answer is the weighted
    median over joints, so a slow or blocked gripper does not move it.
    """
    origin_ns = int(np.min(state_time_ns)) if np.size(state_time_ns) else 0
    sent = _path(command_time_ns, command, origin_ns)
    done = _path(state_time_ns, state, origin_ns)
    if sent is None or done is None or sent.position.shape[1] != done.position.shape[1]:
        return None
    time_s = np.arange(max(sent.start_s, done.start_s), min(sent.stop_s, done.stop_s), GRID_S)
    if len(time_s) * GRID_S < MIN_OVERLAP_S + MAX_LAG_S:
        return None
    joints = zip(sent.at(time_s).T, done.at(time_s).T, strict=True)
    found = [lag for a, b in joints if (lag := _joint_lag(np.diff(a), np.diff(b))) is not None]
    if not found:
        return None
    lags_s, weights = np.array(sorted(found)).T
    rank = (np.cumsum(weights) - weights / 2) / weights.sum()
    return 1e3 * float(np.interp(0.5, rank, lags_s))


def _path(time_ns: ArrayLike, position: ArrayLike, origin_ns: int) -> Path | None:
    times = np.asarray(time_ns, np.int64)
    if len(times) < 2 or not np.size(position):
        return None
    rows = np.asarray(position, np.float64).reshape(len(times), -1)
    keep = usable_rows(times, rows) & (np.abs(times - origin_ns) < MAX_SPAN_S * 1e9)
    time_s, rows = (times[keep] - origin_ns) / 1e9, rows[keep]
    if len(time_s) < 2 or time_s[-1] - time_s[0] < MIN_OVERLAP_S:
        return None
    # A joint that only flickers between neighbouring counts is not moving.
    steps = np.abs(np.diff(rows, axis=0))
    count = np.where(steps > 0, steps, np.inf).min(axis=0)
    moved = np.ptp(rows, axis=0) > MIN_TRAVEL_STEPS * np.maximum(count, np.median(steps, axis=0))
    return smooth(time_s, np.where(moved, rows, 0.0), WIDTH_S)


def _joint_lag(sent: Floats, done: Floats) -> tuple[float, float] | None:
    """One joint's lag in seconds, and its weight."""
    shifts = np.arange(round(MIN_LAG_S / GRID_S), round(MAX_LAG_S / GRID_S) + 1)
    match = _correlation(sent, done, shifts)
    best = int(np.argmax(match))
    if match[best] < MIN_CORRELATION or best in (0, len(shifts) - 1):
        return None
    misfit = 1 - match + 1e-4
    peaks = 1 + np.flatnonzero((match[1:-1] > match[:-2]) & (match[1:-1] >= match[2:]))
    if (misfit[peaks] < RIVAL_MISFIT_RATIO * misfit[best]).sum() > 1:
        return None
    before, top, after = match[best - 1 : best + 2]
    sharpness = 2 * top - before - after
    if sharpness <= 0:
        return None
    shift = shifts[best] + (after - before) / (2 * sharpness)
    return float(shift * GRID_S), float(misfit[best] ** -0.5)


def _correlation(sent: Floats, done: Floats, shifts: np.ndarray) -> Floats:
    """Pearson's correlation of `sent[i]` with `done[i + shift]`, over the rows that both have."""
    size = 1 << int(len(sent) + shifts.max()).bit_length()
    spectrum = np.fft.rfft(done, size) * np.fft.rfft(sent, size).conj()
    product = np.fft.irfft(spectrum, size)[shifts]
    rows = len(sent) - np.abs(shifts)

    def total(values: Floats, first: np.ndarray) -> Floats:
        running = np.concatenate([[0.0], np.cumsum(values)])
        return np.asarray(running[first + rows] - running[first])

    sent_first, done_first = np.maximum(-shifts, 0), np.maximum(shifts, 0)
    sent_sum, done_sum = total(sent, sent_first), total(done, done_first)
    spread = (total(sent**2, sent_first) - sent_sum**2 / rows) * (
        total(done**2, done_first) - done_sum**2 / rows
    )
    # Where the overlap misses nearly all the motion, what is left is rounding error.
    floor = max(1e-3 * float(spread.max()), np.finfo(float).tiny)
    return np.asarray((product - sent_sum * done_sum / rows) / np.sqrt(np.maximum(spread, floor)))
