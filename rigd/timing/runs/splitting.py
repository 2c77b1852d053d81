"""Splits a camera's takes into runs: at checks, at reopenings, and where its latency slipped."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby, pairwise

import numpy as np

from rigd.timing.runs.levels import CHANGE_NATS, Drift, best_drift, level_starts, scatter
from rigd.timing.runs.run import HARMLESS_SHARE, Run, latencies_of, sigma_of
from rigd.timing.runs.steps import Doubt, Step, WindowsOf, place_step
from rigd.timing.runs.takes import Check, TakeSkew

# A step is measured with an error, so one that is nearly at the limit may be beyond it.
HARMFUL_SHARE = 0.8
NEAR_TAKES = 3  # With a number, on each side of a step, that place it.
MOST_STAIRS = 8  # Levels, that one drift is fitted through.
LONG_AGO_S = 3600.0  # A slip before a first take is sought no further back.
DRIFT_NATS = 3.0  # By which a drift must fit better than steps.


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
        is_new = check is not None and check != spell[-1].check and check.at_s > spell[-1].start_s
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
    sigmas_ms = sigmas_ms * scatter(values_ms, sigmas_ms)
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
    """Joins the levels that are the stairs of one drift. It works back from the last."""
    waiting, runs = list(levels), []
    while waiting:
        drift, last = _drift_to_end_of(waiting), waiting.pop()
        if drift is None or drift.over_steps_nats < DRIFT_NATS:
            runs.append(replace(last, drift_nats=drift.over_steps_nats) if drift else last)
            continue
        takes, after_slip = last.takes, last.after_slip
        while waiting and takes[0].middle_s > drift.from_s:
            earlier = waiting.pop()
            takes, after_slip = (*earlier.takes, *takes), earlier.after_slip
        steady = tuple(take for take in takes if take.middle_s <= drift.from_s)
        waiting += [Run(steady, after_slip, is_over=True)] if steady else []
        runs.append(Run(takes[len(steady) :], True, last.is_over, drift=drift))
    return runs[::-1]


def _drift_to_end_of(levels: Sequence[Run]) -> Drift | None:
    """The best drift through the last few levels, if it is beyond chance and large enough."""
    if not levels[-1].pooled:
        return None
    found: list[Drift] = []
    takes: list[TakeSkew] = []
    sizes: list[int] = []
    for level in reversed(levels[-MOST_STAIRS:]):
        takes, sizes = [*level.pooled, *takes], [len(level.pooled), *sizes]
        times_s = np.array([take.middle_s for take in takes])
        drift = best_drift(times_s, *latencies_of(takes), sizes)
        if drift and drift.over_steady_nats > CHANGE_NATS:
            size_ms = drift.latency_ms(times_s[-1]) - drift.from_ms
            if abs(size_ms) > HARMLESS_SHARE * takes[-1].limit_ms:
                found.append(drift)
    return max(found, key=lambda drift: drift.over_steps_nats, default=None)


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
            take.id: Doubt(
                kind if after.pooled or take.is_measured else "near", step.old_ms, step.new_ms
            )
            for take in both
            if (kind := step.doubt(take))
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
