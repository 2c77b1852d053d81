"""Faults of a gripper.

An object holds a gripper off its command, and a dataset does not say which end is open. So the
evidence is direction: nothing stops a gripper from going back the way that it came.
"""

from collections.abc import Iterator

import numpy as np

from rigd.gates.following.moving import ALL_ROWS
from rigd.gates.following.traces import FLICKER_TRAVEL, Fault, Hold, Trace, correlation, is_switch
from rigd.gates.motion import turning_points

# A travel is the way from closed to open.
WORKED_TRAVEL = 0.2  # A resting finger on the trigger moves it by less.
SWITCHED_TRAVEL = 0.55  # A gripper that is only open or closed rightly ignores less.
TOUCHING_TRAVEL = 0.05  # A gripper that is this near has arrived, given its play.
END_TRAVEL = 0.05  # No object is this thin, or this nearly too wide.
STROKE_SHARE = 0.35  # Of the command's range in the take. Many operators use under half a travel.
MOST_FINGERS = 2  # A hand's fingers are also stopped by what the palm lies on.
DELAYS_S = (0.0, 0.15, 0.3, 0.5)  # A gripper's lag is not measured, so these are tried.
INVERTED_CORRELATION = -0.7  # Low, because an object keeps it from following all the way.
SAME_CORRELATION = 0.95  # High, because two hands often grasp together.


def gripper_faults(trace: Trace, others: list[Trace], *, live: bool) -> Iterator[Fault]:
    if max(np.ptp(trace.asked), np.ptp(trace.reached)) < WORKED_TRAVEL:
        return
    likeness = _likeness(trace, trace)
    if not live and likeness < SAME_CORRELATION / 2:
        for other in others:
            if min(_likeness(trace, other), _likeness(other, trace)) > SAME_CORRELATION:
                yield Fault("swapped", trace, ALL_ROWS, other=other)
    if likeness < INVERTED_CORRELATION:
        if not live:
            yield Fault("opposite", trace, ALL_ROWS)
        return
    for hold in trace.holds(trace.reached):
        if _is_dead(trace, hold, live=live) or (not live and _ran_away(trace, hold)):
            yield Fault("dead", trace, hold.rows)
    for hold in trace.holds(trace.asked):
        settled = trace.reached[hold.rows][trace.rows_in(trace.reach_s) :]
        if not np.ptp(trace.asked[hold.rows]) and len(turning_points(settled, WORKED_TRAVEL)) > 2:
            yield Fault("still_command", trace, hold.rows)


def _likeness(trace: Trace, to: Trace) -> float:
    """The strongest correlation, of either sign, of a gripper with a command."""
    if min(np.ptp(trace.reached), np.ptp(to.asked)) < WORKED_TRAVEL / 2:
        return 0.0
    delayed = (np.interp(trace.time_s - by_s, to.time_s, to.asked) for by_s in DELAYS_S)
    return max((correlation(trace.reached, asked) for asked in delayed), key=abs)


def _is_dead(trace: Trace, hold: Hold, *, live: bool) -> bool:
    asked, error = trace.asked[hold.rows], trace.beyond(trace.reached)[hold.rows]
    if np.ptp(np.quantile(trace.reached[hold.rows], (0.1, 0.9))) > TOUCHING_TRAVEL:
        return False
    least = float(np.clip(STROKE_SHARE * np.ptp(trace.asked), WORKED_TRAVEL / 2, WORKED_TRAVEL))
    least = SWITCHED_TRAVEL if is_switch(trace.state, trace.joint) else least
    is_hand = len(trace.state.stream.grippers) > MOST_FINGERS
    is_open, is_closed = hold.level > 1 - END_TRAVEL, hold.level < END_TRAVEL
    inward = error.max() if is_open else -error.min() if is_closed else 0
    # No object holds a gripper at an end of its travel.
    if min(inward, np.ptp(asked)) > least and not is_hand:
        return True
    if trace.is_covered_by(hold.rows) and not live:
        # Under an object that is held throughout, the command never lets go.
        lets_go = asked.min() - TOUCHING_TRAVEL < hold.level < asked.max() + TOUCHING_TRAVEL
        is_away = min(np.ptp(asked), 2 * np.abs(error).max()) > WORKED_TRAVEL
        return bool(is_away and (lets_go or inward))
    # The second measure needs no common scale of state and command.
    start = trace.due[hold.rows][0]
    retreat = trace.beyond(np.full_like(trace.asked, start))[hold.rows]
    ignores_closing, ignores_opening = (
        np.minimum(side * error, side * retreat).max() > least for side in (1, -1)
    )
    if is_hand or not hold.came:
        return bool(min(error.max(), -error.min()) > least)
    if hold.came < 0:
        return bool(ignores_opening)
    is_widest = hold.level > trace.reached.max() - 2 * FLICKER_TRAVEL
    was_freed = not hold.is_last and abs(error[-1]) < TOUCHING_TRAVEL
    is_unexplained = not live and (is_widest or not was_freed)
    return bool(ignores_closing and (is_unexplained or -error.min() > least / 2))


def _ran_away(trace: Trace, hold: Hold) -> bool:
    """Whether a gripper left its command, untold, for an end of its travel, and stayed there."""
    before = slice(max(0, hold.rows.start - 2 * trace.rows_in(trace.reach_s)), hold.rows.start + 1)
    away = hold.came * (trace.reached - trace.due)
    is_at_end = not END_TRAVEL < hold.level < 1 - END_TRAVEL
    stays = trace.seconds(away[hold.rows] > WORKED_TRAVEL) > 2 * trace.reach_s
    is_untold = np.ptp(trace.asked[before]) < np.ptp(trace.reached[before]) / 4
    return bool(is_at_end and stays and is_untold and abs(away[before][0]) < TOUCHING_TRAVEL)
