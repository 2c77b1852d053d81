"""Faults of a joint that stands while its command moves, or moves while its command stands.

An obstacle or an end stop also makes a joint stand. But it stands only in the way that the joint
was going, and the joint moves again as soon as its command comes back. A dead one does neither.
"""

import math
from collections.abc import Iterator

import numpy as np

from rigd.gates.following.traces import (
    AWAY_RAD,
    FAR_RAD,
    FLICKER_RAD,
    MOVED_FLICKERS,
    SHORTEST_HOLD_S,
    TOGETHER_RATIO,
    Fault,
    FaultKind,
    Hold,
    Trace,
)
from rigd.gates.motion import Floats, Mask, runs

BACK_RAD = math.radians(5)  # A command that is this near has come back, and frees a blocked joint.
CREEP_SHARE = 0.15  # Of its command's travel. A joint that covers more is not standing.
STUCK_SHARE = 0.5  # Of the take. A joint that is at its stop for longer cannot do the work.
LONG_S = 2.5  # A bump or a press in passing is shorter.
LONGEST_STOP_S = 7.0  # Of contact. It is also short enough for the monitor to see whole.
ALONE_S = 1.0  # Contact loads the other joints within this time.
LEAP_S = 0.2  # A servo that comes back to life catches up within this time.
PRESSING_RAD = math.radians(1)  # A joint that stops this far short of its command is pressing.
RESTED_S = 0.4  # A command that stood for this long was not driving the joint into a stop.
REST_RAD = math.radians(1)  # Twice an encoder's flicker.
SHORTEST_DROPOUT_S = 0.06  # Two rows of the grid, since one may be a real crossing of zero.
SHORTEST_ZEROS_S = 1.5  # A joint that is really sent to zero gets there within this time.


def blocked_rows(trace: Trace) -> Mask:
    """Where the joint stands still while its command moves."""
    rows = np.zeros(len(trace.time_s), dtype=bool)
    for hold in _blocked(trace):
        rows[hold.rows] = True
    return rows


def standing_state(
    trace: Trace, arm: list[Trace], together: Mask, *, live: bool
) -> Iterator[Fault]:
    """Faults of a joint that stands. `together` has the rows in which another is off too."""
    for hold in _blocked(trace):
        error = trace.error[hold.rows]
        crowded = together[hold.rows]
        alone_s = trace.seconds(~crowded & (np.abs(error) >= np.abs(error).max() / 2))
        ratio = TOGETHER_RATIO if crowded.any() and alone_s < ALONE_S else 1
        kind: FaultKind | None = "dead" if _is_dead(trace, hold, error, ratio) else None
        if kind := kind or (None if live else _kind_afterwards(trace, arm, hold, ratio)):
            yield Fault(kind, trace, hold.rows, float(np.abs(error).max()))


def zero_command(trace: Trace, arm: list[Trace]) -> Iterator[Fault]:
    """Runs in which the command is zero, and the joint does not go there."""
    for first, after in runs(trace.asked == 0):
        rows = slice(first, after)
        away = np.abs(trace.reached[rows])
        least = FAR_RAD if any(each.asked[rows].any() for each in arm) else AWAY_RAD
        lasts_s = trace.time_s[after - 1] - trace.time_s[first]
        is_dropout = first > 0 and abs(trace.asked[first - 1]) > least and after < len(trace.asked)
        is_long = lasts_s > (SHORTEST_DROPOUT_S if is_dropout else SHORTEST_ZEROS_S)
        if is_long and away.max() > least and not _only_approaches(away, least):
            yield Fault("zero_command", trace, rows, float(away.max()))


def still_command(trace: Trace, arm: list[Trace], together: Mask, *, live: bool) -> Iterator[Fault]:
    """Runs in which the command repeats itself, and the joint moves away from it."""
    for first, last in runs(np.diff(trace.asked) == 0):
        rows = slice(first + 1, last)
        if last - first < trace.rows_in(SHORTEST_HOLD_S) + 2:
            continue
        away = np.abs(trace.reached[rows] - (trace.offset or 0.0) - trace.asked[rows])
        leaves = float(min((away - np.minimum.accumulate(away)).max(), np.ptp(trace.reached[rows])))
        if any(np.ptp(each.asked[rows]) for each in arm):
            # The other joints may be pushing it against something, for a while.
            alone = ~together[rows] & (away > AWAY_RAD)
            is_lasting = trace.is_covered_by(rows) or away[-1] > FAR_RAD
            is_alone = leaves > AWAY_RAD and trace.seconds(alone) > LONG_S
            is_fault = not live and (is_alone or (leaves > FAR_RAD and is_lasting))
        else:
            is_fault = leaves > AWAY_RAD
        if is_fault:
            yield Fault("still_command", trace, rows, leaves)


def _only_approaches(away: Floats, least: float) -> bool:
    """Whether a distance shrinks as that to a real target would, and never grows again."""
    return bool(away[-1] < away[0] - least and (away - np.minimum.accumulate(away)).max() < least)


def _blocked(trace: Trace) -> Iterator[Hold]:
    for hold in trace.holds(trace.reached):
        # The command left as the joint stopped, so the travel that counts begins a lag earlier.
        travel = np.ptp(np.concatenate([trace.due[hold.rows], trace.asked[hold.rows]]))
        creep = np.ptp(np.quantile(trace.reached[hold.rows], (0.1, 0.9)))
        is_off = trace.is_covered_by(hold.rows) or np.abs(trace.error[hold.rows]).max() > AWAY_RAD
        if travel > AWAY_RAD and creep < CREEP_SHARE * travel and is_off:
            yield hold


def _is_dead(trace: Trace, hold: Hold, error: Floats, ratio: float) -> bool:
    """Whether the hold alone proves the joint dead, whatever comes before or after."""
    above, below = float(error.max()), float(-error.min())
    # An arm that slides along what it presses on may come to a stand from either side.
    lasts_s = np.ptp(trace.time_s[hold.rows])
    may_slide = hold.came * error[0] >= PRESSING_RAD or (ratio > 1 and lasts_s < LONG_S)
    came = 0 if may_slide else hold.came
    ignored_return = {1: above, -1: below, 0: min(above, below)}[came]
    after = trace.reached[hold.rows.stop :][: trace.rows_in(LEAP_S)]
    leap = (np.sign(error[-1]) * (hold.level - after)).max(initial=0)
    snap = np.abs(np.diff(trace.reached[hold.rows.stop - 2 :][:3])).max(initial=0)
    leaps_back = min(abs(error[-1]), 2 * leap) > ratio * FAR_RAD
    leaps_back |= min(abs(error[-1]), leap, snap) > ratio * AWAY_RAD
    sweeps = min(max(above, below), np.ptp(trace.asked[hold.rows]))
    outlasts_any_stop = lasts_s > LONGEST_STOP_S and sweeps > ratio * FAR_RAD
    return bool(ignored_return > ratio * AWAY_RAD or leaps_back or outlasts_any_stop)


def _kind_afterwards(trace: Trace, arm: list[Trace], hold: Hold, ratio: float) -> FaultKind | None:
    """What the rest of the take says of a joint that stood in its command's way."""
    if trace.is_covered_by(hold.rows):
        return "dead"
    error = trace.error[hold.rows]
    depth, away = np.abs(error).max(), np.abs(error) > AWAY_RAD
    toward = -np.sign(error[np.abs(error).argmax()])
    is_end_stop = (toward * (trace.reached - hold.level)).max() < MOVED_FLICKERS * FLICKER_RAD
    never_frees = hold.is_last and abs(error[-1]) > BACK_RAD
    if ratio > 1:
        all_stand = all(np.ptp(each.reached[hold.rows][away]) < REST_RAD for each in arm)
        is_deep = depth > (1 if all_stand and trace.seconds(away) > LONG_S else ratio) * FAR_RAD
        return "dead" if never_frees and is_deep else None
    # An end stop halts a joint in motion. One at just the place where it rested is too unlikely.
    had_rested = hold.came and np.ptp(trace.due[hold.rows][: trace.rows_in(RESTED_S)]) < REST_RAD
    if had_rested and depth > TOGETHER_RATIO * FAR_RAD:
        return "dead"
    if is_end_stop:
        at_stop = (np.abs(trace.reached - hold.level) < REST_RAD) & (trace.error != 0)
        is_stuck = depth > FAR_RAD and at_stop.mean() > STUCK_SHARE
        return "stuck" if is_stuck else "clipped"
    if never_frees and (depth > FAR_RAD or trace.seconds(away) > LONG_S):
        return "dead"
    return "clipped" if depth > TOGETHER_RATIO * FAR_RAD else None
