"""Splits a camera's takes into runs: at checks, at reopenings, and where its latency slipped."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby, pairwise

import numpy as np

from rigd.timing.runs.levels import CHANGE_NATS, Drift, best_drift, level_starts
from rigd.timing.runs.run import HARMLESS_SHARE, Run, latencies_of, sigma_of
from rigd.timing.runs.steps import Step, WindowsOf, place_step
from rigd.timing.runs.takes import Check, TakeSkew

# A step is measured with an error, so one that is nearly at the limit may be beyond it.
HARMFUL_SHARE = 0.8
NEAR_TAKES = 3  # With a number, on each side of a step, that place it.
LEAD_IN_TAKES = 20  # Of the run before, in which a drift may have begun.
LONG_AGO_S = 3600.0
CLEAR_NATS = 2.0  # By which a drift must beat a step, or a step a drift.


def find_runs(
    takes: Sequence[TakeSkew],
    next_check: Check | None = None,
    is_over: bool = False,
    windows_of: WindowsOf = lambda _: (),
) -> list[Run]:
    """The runs of one camera's takes in one shift, which are oldest first.

    `next_check` is a check since the last take, and `is_over` says that the shift has ended.
    """
    spells = [tuple(same) for _, same in groupby(takes, lambda t: (t.check, t.opened_ns))]
    checks = [*(spell[0].check for spell in spells[1:]), next_check]
    runs: list[Run] = []
    for spell, check in zip(spells, checks, strict=False):
        is_new = check is not None and check.at_s > spell[-1].start_s
        is_ended = is_over or is_new or spell is not spells[-1]
        levels = _levels(spell, check if is_new else None, is_ended)
        opening = _opening(spell[0], runs[-1].takes[-1] if runs else None)
        runs += _with_steps([opening, *_with_drifts(levels)], windows_of)
    return runs


def _opening(first: TakeSkew, previous: TakeSkew | None) -> Run:
    """A run with no takes, for the latency that was thought to hold when a first take began."""
    known_s = [first.check.at_s] if first.check else []
    since_s = max([first.start_s - LONG_AGO_S, *known_s, *([previous.stop_s] if previous else [])])
    half_width_ms = first.check.half_width_ms if first.check else first.limit_ms
    return Run((), is_over=True, next_check=Check(since_s, first.applied_ms, half_width_ms))


def _levels(takes: tuple[TakeSkew, ...], next_check: Check | None, is_over: bool) -> list[Run]:
    """The runs of takes that no check or reopening parts. The last may have only the check."""
    places = [index for index, take in enumerate(takes) if take.is_measured]
    values_ms, sigmas_ms = latencies_of([takes[index] for index in places])
    if not places:
        return [Run(takes, is_over=is_over)]
    if next_check:
        places.append(len(takes))
        values_ms = np.append(values_ms, next_check.latency_ms)
        sigmas_ms = np.append(sigmas_ms, sigma_of(next_check))
    starts = [places[start] for start in level_starts(values_ms, sigmas_ms, is_over)[1:]]
    runs = [
        Run(takes[start:stop], after_slip=start > 0, is_over=True)
        for start, stop in pairwise([0, *starts, len(takes)])
    ]
    return [*runs[:-1], replace(runs[-1], is_over=is_over, next_check=next_check)]


def _with_drifts(levels: Sequence[Run]) -> list[Run]:
    """Joins the levels that are the stairs of one drift, and parts its steady lead-in from it."""
    runs: list[Run] = []
    for before, level in pairwise([None, *levels]):
        assert level is not None
        lead_in = before.pooled[-LEAD_IN_TAKES:] if before and level.pooled else []
        fits = filter(None, map(_drift_of, (level.pooled, [*lead_in, *level.pooled])))
        drift = max(fits, key=lambda fit: fit.over_step_nats, default=None)
        if drift is None or drift.over_step_nats < CLEAR_NATS:
            runs.append(
                replace(level, may_drift=bool(drift and drift.over_step_nats > -CLEAR_NATS))
            )
            continue
        takes = level.takes
        if runs and not runs[-1].drift and drift.from_s < takes[0].start_s:
            level = replace(level, after_slip=runs[-1].after_slip)
            takes = (*runs.pop().takes, *takes)
        steady = tuple(take for take in takes if take.middle_s <= drift.from_s)
        runs += [Run(steady, level.after_slip, True, may_drift=True)] if steady else []
        drifting = takes[len(steady) :]
        runs.append(replace(level, takes=drifting, after_slip=True, drift=drift, next_check=None))
    return runs


def _drift_of(takes: Sequence[TakeSkew]) -> Drift | None:
    """The best drift through these takes, if it is beyond chance and large enough to matter."""
    drift = best_drift(np.array([take.middle_s for take in takes]), *latencies_of(takes))
    if drift is None or drift.over_steady_nats < CHANGE_NATS:
        return None
    size_ms = drift.latency_ms(takes[-1].middle_s) - drift.from_ms
    return drift if abs(size_ms) > HARMLESS_SHARE * takes[-1].limit_ms else None


def _with_steps(levels: Sequence[Run], windows_of: WindowsOf) -> list[Run]:
    """Gives each take to its side of a harmful step, and notes those that are in doubt."""
    runs = [levels[0]]
    for level, after in pairwise(levels):
        before = runs.pop()
        both = (*before.takes, *after.takes)
        if not (step := _step_between(level, after, both, windows_of)):
            runs += [before, after]
            continue
        # With only a check to show it, the camera may have been reopened after its last take.
        doubts = {
            take.id: (doubt if after.pooled or take.is_measured else "near", step.size_ms)
            for take in both
            if (doubt := step.doubt(take))
        }
        doubts |= before.doubts
        cut = sum(not step.is_before(take) for take in both)
        runs.append(replace(before, takes=both[:cut], doubts=doubts))
        runs.append(replace(after, takes=both[cut:], doubts=doubts, after_slip=True))
    return [run for run in runs if run.takes]


def _step_between(
    before: Run, after: Run, takes: Sequence[TakeSkew], windows_of: WindowsOf
) -> Step | None:
    old, new = before.latency, after.latency
    if not (old and new and takes) or before.drift or after.drift:
        return None
    if abs(new.ms - old.ms) < HARMFUL_SHARE * takes[-1].limit_ms:
        return None
    times_s = [take.start_s for take in before.pooled[-NEAR_TAKES:]]
    times_s += [take.stop_s for take in after.pooled[:NEAR_TAKES]]
    times_s += [
        run.next_check.at_s
        for run in (before, after)
        if run.next_check and len(run.pooled) < NEAR_TAKES
    ]
    span_s = min(times_s), max(times_s)
    near = [take for take in takes if span_s[0] <= take.middle_s <= span_s[1]]
    return place_step(near, span_s, old.ms, new.ms, windows_of)
