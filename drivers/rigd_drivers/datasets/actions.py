"""Decides which element of a dataset's action commands which joint, and whether to a position.

A faulty joint must not make its command look like something else, or no gate would see the fault.
"""

import numpy as np
from numpy.typing import NDArray

from rigd_drivers.datasets import words as w
from rigd_drivers.datasets.columns import Floats, Vector

NEAR_SHARE = 0.3  # Of the positions themselves. No step or velocity stays this near them.
SAME_REGION_SHARE = 0.4
CLOSE_SHARE = 0.3  # Of a joint's spread.
SAME_POSE_SHARE = 0.2
LONGEST_PULSE_S = 0.8
MOMENT_S = 0.5
FEWEST_JOINTS = 3
AGREEING_SHARE = 0.3
FOLLOWS_CORRELATION = 0.7
MATCHES_CORRELATION = 0.95
SPREAD_RATIO = 3.0
SAME_SCALE_RATIO = 1.4
DEAD_STATE_TRAVEL = 0.5
LONGEST_LAG_S = 1.0
MOVES_STEPS = 2.0  # A joint moves when it spreads over this many of its row-to-row steps.
FOLLOWING_SHARE = 0.5  # Of the joints that move.
ALL_FOLLOWING_SHARE = 0.8


def pairs(state: Vector, action: Vector) -> dict[int, int]:
    """The element of the action that may command each element of the state, by their indices."""

    def key_words(name: str) -> tuple[str, ...]:
        noise = w.POSITION | w.STATE | w.ACTION
        return tuple(
            "joint" if word in w.JOINT else word for word in w.words(name) if word not in noise
        )

    asked = {key_words(name): index for index, name in enumerate(action.names)}
    by_name = {
        i: asked[key_words(name)] for i, name in enumerate(state.names) if key_words(name) in asked
    }
    is_pose = {any(w.says(name, w.AXES) for name in each.names) for each in (state, action)}
    may_be_alike = len(is_pose) == 1 or not (state.named and action.named)
    if may_be_alike and len(state.names) == len(action.names) > len(set(by_name.values())):
        return {index: index for index in range(len(state.names))}
    return by_name if len(set(by_name.values())) == len(by_name) else {}


def is_position(asked: Floats, reached: Floats, rate_hz: float, *, is_sure_pairing: bool) -> bool:
    """Whether an action is a position in the state's units, not a step or a velocity.

    Where the columns were paired by little more than their order, nearly all must follow.
    """
    sound = np.isfinite(asked).all(axis=1) & np.isfinite(reached).all(axis=1)
    asked, reached = asked[sound], reached[sound]
    if len(asked) < 3 or not asked.size:
        return False
    if not moves(reached).any() and np.ptp(asked[:, moves(asked)], axis=0).max(initial=0) > max(
        DEAD_STATE_TRAVEL, SPREAD_RATIO * np.ptp(reached, axis=0).max()
    ):
        # The state is dead, whatever the action means, and the gates must see that.
        return is_sure_pairing
    is_near = bool(np.abs(asked - reached).mean() <= NEAR_SHARE * np.abs(reached).mean())
    if not (moving := moves(reached)).any():
        return is_near
    gains = _gains(asked, reached[:, moving], rate_hz)
    own = gains[np.flatnonzero(moving), np.arange(moving.sum())]
    follows = (own > 1 / SPREAD_RATIO) & (own < SPREAD_RATIO)
    if follows.mean() >= ALL_FOLLOWING_SHARE:
        return is_near or bool(np.median(np.abs(np.log(own[follows]))) < np.log(SAME_SCALE_RATIO))
    if not is_sure_pairing:
        return False
    is_matched = ((gains > 1 / SAME_SCALE_RATIO) & (gains < SAME_SCALE_RATIO)).any(axis=0)
    return (
        is_near
        or bool(is_matched.mean() >= FOLLOWING_SHARE)
        or _some_joints_agree(asked[:, moving], reached[:, moving], own)
        or _is_in_region(asked, reached)
        or _meets_the_pose(asked, reached, rate_hz)
    )


def is_pulsed(asked: Floats, rate_hz: float) -> bool:
    """Whether a gripper's action says close, stay or open, and so is no position."""
    levels, counts = np.unique(asked, return_counts=True)
    if len(levels) == 3:
        return bool(counts.argmax() == 1)
    edges = np.flatnonzero(np.diff(asked != levels[counts.argmax()], prepend=False, append=False))
    return len(levels) == 2 and bool((edges[1::2] - edges[::2] < LONGEST_PULSE_S * rate_hz).all())


def moves(values: Floats) -> NDArray[np.bool_]:
    """Which columns move, as against flickering."""
    steps = np.abs(np.diff(values, axis=0)).mean(axis=0)
    return np.asarray((steps > 0) & (values.std(axis=0) > MOVES_STEPS * steps))


def _gains(asked: Floats, reached: Floats, rate_hz: float) -> Floats:
    """The ratio of the spreads of each action and each joint that traces it, as [asked, reached].

    It is 0 for other pairs. A joint's own command need only resemble it. Either sign counts.
    """
    shifts = range(min(len(asked) // 2, round(LONGEST_LAG_S * rate_hz)) + 1)

    def likeness(to: Floats) -> Floats:
        return np.asarray(
            np.max([np.abs(_correlation(asked[: len(to) - by], to[by:])) for by in shifts], 0)
        )

    to_position, to_velocity = likeness(reached), likeness(np.diff(reached, axis=0))
    at_once = np.abs(_correlation(asked[:-1], np.diff(reached, axis=0)))
    traces = (to_position > FOLLOWS_CORRELATION) & (at_once < FOLLOWS_CORRELATION)
    traces &= (to_position > to_velocity) | (to_position > MATCHES_CORRELATION)
    return np.where(traces, asked.std(axis=0)[:, None] / reached.std(axis=0), 0.0)


def _correlation(first: Floats, second: Floats) -> Floats:
    """The correlation of each column of the first with each column of the second."""
    covariance = (first - first.mean(axis=0)).T @ (second - second.mean(axis=0)) / len(first)
    return np.asarray(covariance / np.maximum(np.outer(first.std(0), second.std(0)), 1e-30))


def _is_in_region(asked: Floats, reached: Floats) -> bool:
    """Whether the action centres on the arm's pose, as even a stale command does, not on zero."""
    centre = reached.mean(axis=0)
    apart = np.abs(asked.mean(axis=0) - centre).sum()
    is_off_zero = np.abs(centre).sum() > reached.std(axis=0).sum()
    return bool(is_off_zero and apart < SAME_REGION_SHARE * np.abs(centre).sum())


def _some_joints_agree(asked: Floats, reached: Floats, gains: Floats) -> bool:
    is_close = np.median(np.abs(asked - reached), axis=0) < CLOSE_SHARE * reached.std(axis=0)
    return bool(np.mean(is_close & (gains > 0)) >= AGREEING_SHARE)


def _meets_the_pose(asked: Floats, reached: Floats, rate_hz: float) -> bool:
    """Whether the two are one pose at the start or for a moment, or mostly so in another order."""

    def are_close(first: Floats, second: Floats) -> NDArray[np.bool_]:
        apart, size = (np.abs(each).sum(axis=1) for each in (first - second, second))
        return np.asarray(apart < SAME_POSE_SHARE * size)

    is_close, in_any_order = are_close(asked, reached), are_close(np.sort(asked), np.sort(reached))
    is_met = is_close[0] or is_close.sum() > MOMENT_S * rate_hz or in_any_order.mean() > 0.5
    return bool(is_met and asked.shape[1] >= FEWEST_JOINTS)
