"""Faults of a joint that moves, but not as it is told."""

import math
from collections.abc import Iterator

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from rigd.gates.following.traces import AWAY_RAD, FAR_RAD, TOGETHER_RATIO, Fault, Trace, correlation
from rigd.gates.motion import Floats, Mask, runs, turning_points

ALL_ROWS = slice(None)
ON_RAD = AWAY_RAD / 2  # Strict, since it must prove which command a joint follows.
ON_SHARE = 0.9  # Of the rows. Contact may hold it off in the rest.
SHORTEST_SWAP_S = 1.5  # Any two joints may move alike for less.
SWAP_CORRELATION = 0.98  # High, since the joints of one arm often move together.
OWN_CORRELATION = 0.9  # Above this it follows its own command, only with an offset.
BOTH_SIDES_SHARE = 0.2  # Of a swing. Repeated contact pushes a joint to one side only.
MIRROR_WINDOW_S = 3.0  # Any two motions may run against each other for less.
MIRROR_MISFIT_SHARE = 0.2  # Of the command's spread. It leaves room for lag and play.
MIRROR_CORRELATION = -0.9  # Short of -1 for the same reasons.
SCALE_RATIO = 1.6  # Smoothing and contact shrink a motion by less.
CENTRE_MARGIN_RAD = math.radians(0.25)  # Half a flicker, so that a tie decides nothing.
SWING_RAD = math.radians(3)  # Above flicker and play, and under the limit of `swinging_joint`.
FEWEST_SWINGS = 6  # An overshoot dies down in fewer.
UNEVEN_BEAT_RATIO = 1.7  # Of the longest period to the shortest. An unstable loop keeps its own.
SWING_DELAYS_S = (0.0, 0.07, 0.15, 0.3, 0.5)  # A mix of these stands for any servo's smoothing.
LONGER_WAY_RATIO = 1.1  # A joint that only follows travels no further than its command.
CLOSING_RAD = math.radians(3)  # In one stride. A joint that gains this much is catching up.
SHORTEST_ASTRAY_S = 0.6  # Twice `REACH_S`, so that a quick move's lag does not count.
UNRELATED_WINDOW_S = 6.0  # Long enough to hold several moves.
UNRELATED_CORRELATION = 0.5  # A joint that is slow or blocked at times stays above this.
EACH_SIDE_SHARE = 0.08  # Of the rows. An obstacle holds a joint off to one side only.


def swapped(trace: Trace, others: list[Trace]) -> Iterator[Fault]:
    """A fault for each other joint whose command a joint follows where it is off its own."""
    away = np.abs(trace.beyond(trace.reached)) > AWAY_RAD
    if trace.seconds(away) < SHORTEST_SWAP_S or np.ptp(trace.reached[away]) < FAR_RAD:
        return
    if correlation(trace.reached[away], trace.due[away]) > OWN_CORRELATION:
        return
    for other in others:
        miss = other.beyond(np.interp(other.time_s, trace.time_s, trace.reached))
        is_on = np.abs(np.interp(trace.time_s[away], other.time_s, miss)) < ON_RAD
        due = np.interp(trace.time_s[away], other.time_s, other.due)
        if is_on.mean() > ON_SHARE and correlation(trace.reached[away], due) > SWAP_CORRELATION:
            first, last = np.flatnonzero(away)[[0, -1]]
            yield Fault("swapped", trace, slice(first, last + 1), other=other)


def is_opposite(trace: Trace) -> bool:
    """Whether the command is the state's negative throughout."""
    is_on = np.abs(trace.beyond(-trace.reached)) < AWAY_RAD
    is_off = np.abs(trace.beyond(trace.reached)) > AWAY_RAD
    return bool(is_on.mean() > ON_SHARE and is_off.any() and abs(_centre(trace, ALL_ROWS)) < ON_RAD)


def proves_opposite(trace: Trace) -> bool:
    """Whether a joint is mirrored at zero, as by a convention, and not where it starts."""
    centre = _centre(trace, ALL_ROWS)
    is_about_zero = abs(centre) < abs(centre - trace.reached[0]) - CENTRE_MARGIN_RAD
    return is_about_zero and is_opposite(trace) and _is_mirrored(trace, ALL_ROWS, AWAY_RAD)


def reversed_throughout(trace: Trace, together: Mask) -> Iterator[Fault]:
    ratio = TOGETHER_RATIO if together[np.abs(trace.unsteady_error).argmax()] else 1
    if _is_mirrored(trace, ALL_ROWS, ratio * AWAY_RAD):
        yield Fault("reversed", trace, ALL_ROWS)


def reversed_for_a_while(trace: Trace, *, live: bool) -> Iterator[Fault]:
    """The windows in which a joint mirrors its command too closely for chance."""
    for rows in (*_windows(trace, MIRROR_WINDOW_S), *_windows(trace, 2 * MIRROR_WINDOW_S)):
        if _is_mirrored(trace, rows, FAR_RAD):
            reached, due = trace.reached[rows], trace.due[rows]
            is_close = np.std(reached + due) < MIRROR_MISFIT_SHARE * np.std(due)
            if is_close and not (live and abs(_centre(trace, rows)) < ON_RAD):
                yield Fault("reversed", trace, rows)


def swinging(trace: Trace) -> Iterator[Fault]:
    """An even to and fro about the command, which no delay or smoothing of the command explains."""
    rest = trace.reached - trace.due
    if np.ptp(rest) < SWING_RAD:
        return
    centre = np.median(rest)
    echoes = [trace.delayed(by_s) - trace.due for by_s in SWING_DELAYS_S]
    known = np.column_stack([*echoes, np.ones_like(rest)])
    rest = rest - known @ np.linalg.lstsq(known, rest, rcond=None)[0]
    turns = np.array(turning_points(rest, SWING_RAD), dtype=int)
    beats = turns[2:] - turns[:-2]
    is_even = np.abs(np.log(beats[1:] / beats[:-1])) < math.log(UNEVEN_BEAT_RATIO) / 2
    for first, after in runs(is_even):
        own = turns[first : after + 3]
        rows, swings = slice(own[0], own[-1] + 1), np.abs(np.diff(rest[own]))
        error = (trace.reached - trace.due - centre)[own]
        middles = (error[2:] + 2 * error[1:-1] + error[:-2]) / 4
        way, told_way = (np.abs(np.diff(each[rows])).sum() for each in (trace.reached, trace.due))
        swing = float(np.median(swings))
        sides = np.median(error[::2]), np.median(error[1::2])
        is_about_command = np.std(middles) < max(ON_RAD, swing / 6)
        is_about_command &= min(max(sides), -min(sides)) > BOTH_SIDES_SHARE * swing
        if len(swings) >= FEWEST_SWINGS and way > LONGER_WAY_RATIO * told_way and is_about_command:
            yield Fault("swinging", trace, rows, swing)


def astray(trace: Trace, excused: Mask) -> Iterator[Fault]:
    """The furthest that a joint stays from its command while it is not catching up.

    In the `excused` rows it may be in contact, so there the distance counts for less.
    """
    error = trace.unsteady_error
    is_closing = -np.sign(error) * trace.strides(trace.reached) > CLOSING_RAD
    ratio = np.where(excused, TOGETHER_RATIO, 1)
    away = np.where(is_closing, 0, np.abs(error)) / ratio
    held = sliding_window_view(away, trace.rows_in(SHORTEST_ASTRAY_S)).min(axis=1)
    row = int(held.argmax())
    yield Fault("astray", trace, slice(row, None), float(held[row]))


def unrelated(trace: Trace, together: Mask, blocked: Mask) -> Iterator[Fault]:
    """Where a joint is off to both sides by turns, on another course or scale than it is told."""
    least = np.where(together, (AWAY_RAD + FAR_RAD) / 2, AWAY_RAD)
    for rows in (ALL_ROWS, *_windows(trace, UNRELATED_WINDOW_S)):
        reached, due = trace.reached[rows], trace.due[rows]
        error = trace.beyond(trace.reached - np.median(reached - due))
        error = np.where(blocked, 0, error)[rows]
        if min(np.mean(error > least[rows]), np.mean(error < -least[rows])) > EACH_SIDE_SHARE and (
            correlation(reached, due) < UNRELATED_CORRELATION
            or (rows == ALL_ROWS and not _is_same_scale(reached, due))
        ):
            yield Fault("unrelated", trace, rows, float(np.abs(error).max()))


def _is_mirrored(trace: Trace, rows: slice, least_rad: float) -> bool:
    reached, due = trace.reached[rows], trace.due[rows]
    return bool(
        min(np.ptp(reached), np.ptp(due)) > least_rad
        and correlation(reached, due) < MIRROR_CORRELATION
        and _is_same_scale(reached, due)
        and np.ptp(trace.beyond(trace.reached - np.median(reached - due))[rows]) > least_rad / 2
    )


def _is_same_scale(reached: Floats, due: Floats) -> bool:
    return bool(due.std() / SCALE_RATIO < reached.std() < due.std() * SCALE_RATIO)


def _centre(trace: Trace, rows: slice) -> float:
    return float(np.median(trace.reached[rows] + trace.due[rows]) / 2)


def _windows(trace: Trace, length_s: float) -> Iterator[slice]:
    width = trace.rows_in(length_s)
    for first in range(0, len(trace.time_s) - width, max(1, width // 4)):
        yield slice(first, first + width + 1)
