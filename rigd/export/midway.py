"""Chooses for each row the frames exposed nearest together, and the instant midway between."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from rigd.export.rows import camera_rows, grid_rows, keeps_rate, period_ns
from rigd.export.timeline import Times, latest, nearest, rising

# Frames stay in step though others are this much nearer, or jitter would make a video stutter.
SLACK_NS = 1_500_000
# Over a longer loss the joints move on, as a halt and a leap would teach more than an old picture.
LONGEST_REPEAT_NS = 110_000_000
LONGEST_REPEAT_ROWS = 2

Mask = NDArray[np.bool_]


@dataclass(frozen=True)
class _Slots:
    """When a camera exposed its frames, and when it would have exposed those that it lost."""

    time_ns: Times
    frames: Times  # -1 for a lost one.

    @classmethod
    def of(cls, exposed_ns: Times) -> "_Slots":
        time_ns, frames = camera_rows(exposed_ns, exposed_ns, math.inf)
        return cls(time_ns, np.where(np.diff(frames, prepend=-1) > 0, frames, -1))

    def with_ends(self) -> "_Slots":
        """These slots, and a lost one before the first and after the last."""
        step_ns = round(period_ns(self.time_ns))
        time_ns = np.r_[self.time_ns[0] - step_ns, self.time_ns, self.time_ns[-1] + step_ns]
        return _Slots(time_ns, np.pad(self.frames, 1, constant_values=-1))


def midway_rows(
    exposed_ns: Sequence[Times], fps: int, *, on_grid: bool, limit_ns: float | None = None
) -> tuple[Times, Times]:
    """The rows' instants, and a line of frames for each camera. The first camera leads.

    There is a row for each of its frames, or for each tick of an even grid if that is asked for or
    it misses its rate. A row whose frames include a lost one repeats the row before it.
    """
    lead = _Slots.of(exposed_ns[0])
    frames = _in_order(lead, exposed_ns, limit_ns)
    if frames is None:
        frames = _together(lead, [_Slots.of(each).with_ends() for each in exposed_ns[1:]])
    slot_ns, is_complete = lead.time_ns[: frames.shape[1]], frames.min(axis=0) >= 0
    is_long_loss = _in_long_loss(is_complete, period_ns(slot_ns))
    kept = np.flatnonzero(is_complete | (is_long_loss & _all_cameras_run(exposed_ns, slot_ns)))
    if not len(kept):
        return slot_ns[:0], frames[:, :0]
    slots = np.arange(kept[0], kept[-1] + 1)
    tick_ns = slot_ns[slots]
    if on_grid or not keeps_rate(tick_ns, fps):
        tick_ns = grid_rows(tick_ns[0], tick_ns[-1] + round(period_ns(slot_ns) / 2) + 1, fps)
        slots = slots[nearest(slot_ns[slots], tick_ns)]
    last_complete = np.maximum.accumulate(np.where(is_complete, np.arange(len(is_complete)), 0))
    nearby = [nearest(each, tick_ns) for each in exposed_ns]
    chosen = np.where(is_long_loss[slots], nearby, frames[:, last_complete[slots]])
    chosen = np.maximum.accumulate(chosen, axis=1)
    seen_ns = np.array([each[own] for each, own in zip(exposed_ns, chosen, strict=True)])
    midway_ns = seen_ns.min(axis=0) + np.ptp(seen_ns, axis=0) // 2
    return rising(np.where(is_long_loss[slots], tick_ns, midway_ns)), chosen


def _in_order(lead: _Slots, exposed_ns: Sequence[Times], limit_ns: float | None) -> Times | None:
    """Every camera's frames in their own order, or None if that breaks the user's limit."""
    count = min(map(len, exposed_ns))
    if limit_ns is None or count < len(lead.time_ns) - 1 or (lead.frames < 0).any():
        return None
    apart_ns = max(np.abs(each[:count] - lead.time_ns[:count]).max() for each in exposed_ns)
    return np.tile(np.arange(count), (len(exposed_ns), 1)) if apart_ns <= limit_ns else None


def _together(lead: _Slots, others: Sequence[_Slots]) -> Times:
    """For each of the lead's slots, a frame of every camera."""
    if not others:
        return lead.frames[None]
    best, spreads_ns = _tightest(lead.time_ns, [each.time_ns for each in others])
    # However their phases fall, n cameras leave an n-th of a period free.
    widest_ns = period_ns(lead.time_ns) * len(others) / (len(others) + 1)
    allowed_ns = np.maximum(spreads_ns, np.minimum(spreads_ns, widest_ns) + SLACK_NS)
    times_ns: list[list[int]] = [each.time_ns.tolist() for each in others]
    chosen, last = [], [0] * len(others)
    for at_ns, tightest, most_ns in zip(
        lead.time_ns.tolist(), best.T.tolist(), allowed_ns.tolist(), strict=True
    ):
        onward = [min(slot + 1, len(own) - 1) for slot, own in zip(last, times_ns, strict=True)]
        seen_ns = [at_ns, *(own[slot] for slot, own in zip(onward, times_ns, strict=True))]
        last = onward if max(seen_ns) - min(seen_ns) <= most_ns else tightest
        chosen.append(last)
    theirs = zip(others, np.transpose(chosen), strict=True)
    return np.array([lead.frames, *(each.frames[slots] for each, slots in theirs)])


def _tightest(at_ns: Times, others_ns: Sequence[Times]) -> tuple[Times, Times]:
    """The slots in the shortest span that holds each time and one of every camera, and its length.

    That span begins at the time itself or at some camera's last slot before it, so all are tried.
    """

    def first_from(start_ns: Times) -> Times:
        return np.array([np.searchsorted(t, start_ns).clip(max=len(t) - 1) for t in others_ns])

    def spread_ns(slots: Times) -> Times:
        seen_ns = (each[own] for each, own in zip(others_ns, slots, strict=True))
        return np.asarray(np.ptp([at_ns, *seen_ns], axis=0))

    before_ns = (np.minimum(each[latest(each, at_ns)], at_ns) for each in others_ns)
    tried = np.array([first_from(start_ns) for start_ns in (at_ns, *before_ns)])
    spreads_ns = np.array([spread_ns(slots) for slots in tried])
    return tried[spreads_ns.argmin(axis=0), :, np.arange(len(at_ns))].T, spreads_ns.min(axis=0)


def _in_long_loss(is_complete: Mask, slot_ns: float) -> Mask:
    run = np.cumsum(is_complete)
    lengths = np.bincount(run, ~is_complete)[run]
    return np.asarray(
        ~is_complete & (lengths > max(LONGEST_REPEAT_ROWS, LONGEST_REPEAT_NS / slot_ns))
    )


def _all_cameras_run(exposed_ns: Sequence[Times], at_ns: Times) -> Mask:
    """For each time, whether every camera has begun and none has ended."""
    first_ns, last_ns = max(each[0] for each in exposed_ns), min(each[-1] for each in exposed_ns)
    return np.asarray((at_ns >= first_ns) & (at_ns <= last_ns))
