"""How long an arm's state trails its command."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import ArrayLike, NDArray

from rigd.timing.smoothing import Floats, JointPath, smooth, usable_rows
from rigd_drivers.series import Series
from rigd_drivers.streams import JointStream

MIN_LAG_S, MAX_LAG_S = -0.1, 1.0  # Any real arm's, with room for a state that is stamped early.
MIN_OVERLAP_S = 1.0  # About one movement, at the largest lag.
MAX_SPAN_S = 600.0  # Bounds the grid, which one wild stamp would make huge.
STEP_S = 0.01  # A parabola places the peak between steps.
SHIFTS = np.arange(round(MIN_LAG_S / STEP_S), round(MAX_LAG_S / STEP_S) + 1)
# A servo trails quick motion by less than slow motion. Long strides give the slow motion's lag.
STRIDE_STEPS = 40
MIN_CORRELATION = 0.8  # Below this, the state does not follow the command.
# Repetitive motion matches again one period later. A rival this close leaves the lag open.
RIVAL_MISFIT_RATIO = 1.5
LEAST_MISFIT = 1e-4  # Keeps ratios and weights finite where the match is perfect.
LEAST_SHARPNESS = 1e-5  # A flatter peak, as of a steady ramp, has no position.
MIN_TRAVEL_COUNTS = 6  # A joint that only flickers between neighbouring counts is not moving.
FARTHEST_LAG_S = 5.0  # Rows that were paired wrongly can be seconds apart.
LIKELY_LAG_S = 0.5  # A far lag must fit better than every lag up to this.
FAR_MISFIT_RATIO = 3.0  # By this much, since repetitive motion also matches a period away.
CLEAR_MISFIT = 0.01  # A likely lag that fits better than this is never overruled.


def lag_ms(
    command_time_ns: ArrayLike, command: ArrayLike, state_time_ns: ArrayLike, state: ArrayLike
) -> float | None:
    """The delay that best lays each joint's commanded velocity over its measured one.

    Velocities ignore a standing offset, and correlation ignores units. The answer is the weighted
    median over joints, so a slow or blocked gripper does not move it. It is negative where the
    state comes first.
    """
    origin_ns = int(np.min(state_time_ns)) if np.size(state_time_ns) else 0
    commanded = _path(command_time_ns, command, origin_ns)
    measured = _path(state_time_ns, state, origin_ns)
    if commanded is None or measured is None:
        return None
    far_ms = _far_lag_ms(commanded, measured)
    return lag_between_ms(commanded, measured) if far_ms is None else far_ms


def lag_between_ms(commanded: JointPath, measured: JointPath) -> float | None:
    """The lag between two smooth paths, within the range that real arms have."""
    if (steps := _shared_steps(commanded, measured)) is None:
        return None
    match = _correlation(*steps, SHIFTS)
    found = [lag for joint in match.T if (lag := _joint_lag(joint)) is not None]
    if not found:
        return None
    lags_s, weights = np.array(sorted(found)).T
    rank = (np.cumsum(weights) - weights / 2) / weights.sum()
    return 1e3 * float(np.interp(0.5, rank, lags_s))


def _far_lag_ms(commanded: JointPath, measured: JointPath) -> float | None:
    """A lag that no real arm has, as when rows were paired wrongly, if the whole arm shows one."""
    if (steps := _shared_steps(commanded, measured)) is None:
        return None
    weights = np.minimum(*(each.std(axis=0) for each in steps))
    reach = min(round(FARTHEST_LAG_S / STEP_S), len(steps[0]) // 3)
    if not weights.any() or reach <= -SHIFTS[0]:
        return None
    shifts = np.arange(-reach, reach + 1)
    misfit = 1 - _correlation(*steps, shifts) @ (weights / weights.sum()) + LEAST_MISFIT
    best, is_near = misfit.argmin(), (shifts > SHIFTS[0]) & (shifts < SHIFTS[-1])
    real = misfit[(shifts >= 0) & (shifts <= LIKELY_LAG_S / STEP_S)].min()
    is_clear = FAR_MISFIT_RATIO * misfit[best] < real and real > CLEAR_MISFIT
    is_far = is_clear and not is_near[best] and misfit[best] < 1 - MIN_CORRELATION
    return 1e3 * STEP_S * float(shifts[best]) if is_far else None


def _shared_steps(commanded: JointPath, measured: JointPath) -> tuple[Floats, Floats] | None:
    start_s = max(commanded.start_s, measured.start_s)
    time_s = np.arange(start_s, min(commanded.stop_s, measured.stop_s), STEP_S)
    if len(time_s) * STEP_S < MIN_OVERLAP_S + MAX_LAG_S:
        return None
    if commanded.position.shape[1] != measured.position.shape[1]:
        return None
    told, done = commanded.at(time_s), measured.at(time_s)
    return told[STRIDE_STEPS:] - told[:-STRIDE_STEPS], done[STRIDE_STEPS:] - done[:-STRIDE_STEPS]


def _path(time_ns: ArrayLike, position: ArrayLike, origin_ns: int) -> JointPath | None:
    times = np.asarray(time_ns, np.int64)
    if len(times) < 2 or not np.size(position):
        return None
    rows = np.asarray(position, np.float64).reshape(len(times), -1)
    keep = usable_rows(times, rows) & (np.abs(times - origin_ns) < MAX_SPAN_S * 1e9)
    time_s, rows = (times[keep] - origin_ns) / 1e9, rows[keep]
    if len(time_s) < 2 or time_s[-1] - time_s[0] < MIN_OVERLAP_S:
        return None
    steps = np.abs(np.diff(rows, axis=0))
    count = np.where(steps > 0, steps, np.inf).min(axis=0)
    moved = np.ptp(rows, axis=0) > MIN_TRAVEL_COUNTS * np.maximum(count, np.median(steps, axis=0))
    return smooth(time_s, np.where(moved, rows, 0.0))


def _joint_lag(match: Floats) -> tuple[float, float] | None:
    """One joint's lag in seconds, and its weight."""
    best = int(np.argmax(match))
    if match[best] < MIN_CORRELATION or best in (0, len(SHIFTS) - 1):
        return None
    misfit = 1 - match + LEAST_MISFIT
    peaks = 1 + np.flatnonzero((match[1:-1] > match[:-2]) & (match[1:-1] >= match[2:]))
    if (misfit[peaks] < RIVAL_MISFIT_RATIO * misfit[best]).sum() > 1:
        return None
    before, top, after = match[best - 1 : best + 2]
    sharpness = 2 * top - before - after
    if sharpness < LEAST_SHARPNESS:
        return None
    shift = SHIFTS[best] + (after - before) / (2 * sharpness)
    return float(shift * STEP_S), float(np.sqrt(sharpness / misfit[best]))


def _correlation(commanded: Floats, measured: Floats, shifts: NDArray[np.int64]) -> Floats:
    """Pearson's r of `commanded[i]` and `measured[i + shift]`, as [shift, joint]."""
    size = 1 << int(len(commanded) + shifts[-1]).bit_length()
    spectrum = np.fft.rfft(measured, size, axis=0) * np.fft.rfft(commanded, size, axis=0).conj()
    product = np.fft.irfft(spectrum, size, axis=0)[shifts]
    rows = len(commanded) - np.abs(shifts)

    def sums(values: Floats, first: NDArray[np.intp]) -> tuple[Floats, Floats]:
        running = np.cumsum(np.pad([values, values**2], ((0, 0), (1, 0), (0, 0))), axis=1)
        total, squares = running[:, first + rows] - running[:, first]
        return total, squares - total**2 / rows[:, None]

    commanded_sum, commanded_spread = sums(commanded, np.maximum(-shifts, 0))
    measured_sum, measured_spread = sums(measured, np.maximum(shifts, 0))
    spread = commanded_spread * measured_spread
    # Where the shared rows miss nearly all the motion, what is left is rounding error.
    floor = np.maximum(1e-3 * spread.max(axis=0), np.finfo(float).tiny)
    covariance = product - commanded_sum * measured_sum / rows[:, None]
    return np.asarray(covariance / np.sqrt(np.maximum(spread, floor)))


def lags_of(streams: Mapping[str, Series]) -> dict[str, float | None]:
    """Each arm's lag in milliseconds, behind its command or else its leader."""
    joints = {
        (series.stream.arm, series.stream.role): (series.stream.names, series.columns)
        for series in streams.values()
        if isinstance(series.stream, JointStream) and series.stream.convention == "absolute"
    }
    # A hand's many quick joints would outvote a slow arm.
    grippers = {
        (series.stream.arm, name)
        for series in streams.values()
        if isinstance(series.stream, JointStream)
        for name in series.stream.grippers
    }
    lags_ms: dict[str, float | None] = {}
    for (arm, role), (names, state) in joints.items():
        told_names, told = joints.get((arm, "command")) or joints.get((arm, "leader")) or ((), {})
        shared = [name for name in names if name in told_names and (arm, name) not in grippers]
        if role == "state" and shared:
            lags_ms[arm] = lag_ms(
                told["time_ns"],
                told["position"][:, [told_names.index(name) for name in shared]],
                state["time_ns"],
                state["position"][:, [names.index(name) for name in shared]],
            )
    return lags_ms
