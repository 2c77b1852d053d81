"""The rules by which a camera's takes are pooled, split and corrected, on made-up measurements."""

import math
from dataclasses import replace

import numpy as np
import pytest
from pytest import approx

from rigd.store.run_advice import advice
from rigd.timing.results import Skew
from rigd.timing.runs.takes import Check, own_skew
from tests.timing.shifts import EVERY_S, play, takes_of
from tests.timing.world import Case, simulate


def measured(true_ms, seed=0, random_ms=1.5, systematic_ms=1.5):
    """Takes with these true skews. None stands for one with no number."""
    rng, half_ms = np.random.default_rng(seed), math.hypot(random_ms, systematic_ms)
    found = [None if ms is None else ms + rng.normal(0, random_ms / 2.2) for ms in true_ms]
    return takes_of(
        Skew(reason="imprecise")
        if ms is None
        else Skew(ms, (ms - half_ms, ms + half_ms), systematic_ms=systematic_ms)
        for ms in found
    )


def corrections_ms(shift):
    return [shift.correction_ms(take) for take in shift.takes]


def exported(shift):
    return [shift.is_exported(take) for take in shift.takes]


def test_a_slip_that_no_take_proves_is_found_within_four():
    shifts = [play(measured([0] * 6 + [13] * 4, seed, 5, 3), first=7) for seed in range(40)]
    assert sum(bool(shift.made) for shift in shifts) >= 38
    for shift in shifts:
        assert all(shift.correction_ms(t) > 6 for t in shift.takes[6:] if shift.is_exported(t))


@pytest.mark.parametrize(
    "true_ms",
    [
        [0] * 4 + [13] * 4 + [0] * 4,
        [0] * 4 + [13] * 4 + [33] * 4 + [-100] * 3,
        [0] + [13] * 3,
        [-16] * 5,
        [0] * 3 + [13, None, None, 13, 13, None],
    ],
)
def test_each_steady_run_gets_its_own_number_and_then_there_is_no_more_to_say(true_ms):
    shift = play(measured(true_ms))
    assert corrections_ms(shift) == approx([13 if ms is None else ms for ms in true_ms], abs=1.5)
    assert all(exported(shift)) and len(shift.made) == len({*true_ms} - {0, None})
    assert not any(advice("top", run, shift.said) for run in shift.runs)


def test_a_take_that_may_lie_on_either_side_of_a_slip_is_refused_unless_nothing_moved():
    takes = measured([0, 0, 0, None, 13, 13, 13])
    assert exported(play(takes)) == [True] * 3 + [False] + [True] * 3
    takes[3] = replace(takes[3], own=Skew(reason="still"))
    shift = play(takes)
    assert all(exported(shift)) and shift.fault(takes[3]).effect == "flag"


def test_a_take_that_disagrees_with_its_run_is_judged_by_itself():
    shift = play(measured([0, 0, 18, 0, 0, 0]))
    assert not shift.said and exported(shift) == [True, True, False, True, True, True]


def test_noise_drops_no_take_of_a_clean_run():
    takes = measured([0] * 8)
    takes[4] = replace(takes[4], own=Skew(12, (-3, 27)))
    assert all(exported(play(takes)))


def test_a_harmless_skew_is_never_corrected_however_well_it_is_known():
    assert not play(measured([1] * 40 + [4] * 40, random_ms=0.3, systematic_ms=0.2), first=70).said


def test_a_latency_that_was_taken_over_is_allowed_for():
    takes = measured([0] * 3 + [13] * 4 + [0] * 4)
    takes[7:] = [replace(take, applied_ms=13) for take in takes[7:]]
    shift = play(takes)
    assert corrections_ms(shift) == approx([0] * 3 + [13] * 4 + [0] * 4, abs=1.5)
    assert [len(run.takes) for run in shift.runs] == [3, 8]


@pytest.mark.parametrize("part", [{"opened_ns": 1}, {"check": Check(2.9 * EVERY_S, 0, 3)}])
def test_takes_are_not_pooled_across_a_reopening_or_a_check(part):
    takes = measured([13] * 4)
    assert not play(takes[:2] + [replace(take, **part) for take in takes[2:]]).made


@pytest.mark.parametrize("ms_per_take", [0.5, 1, -3])
def test_a_drift_is_never_corrected_and_is_refused_beyond_the_limit(ms_per_take):
    true_ms = [0] * 6 + [ms_per_take * n for n in range(round(18 / abs(ms_per_take)) + 1)]
    for seed in range(3):
        shift = play(measured(true_ms, seed), first=8)
        assert not shift.made and shift.fault(shift.takes[-1]).kind == "drift"
        for ms, is_exported in zip(true_ms, exported(shift), strict=True):
            assert is_exported == (abs(ms) < 10) or abs(abs(ms) - 10) < 1.5


def test_a_shared_error_is_not_averaged_away():
    assert not play(measured([8] * 30, systematic_ms=9), first=28).made
    vague = play(measured([0] * 3 + [14] * 4, systematic_ms=11))
    assert not vague.made and exported(vague) == [True] * 3 + [False] * 4


def test_a_picture_that_a_leader_could_explain_is_not_corrected():
    own, may_be_leader = own_skew(simulate(Case(seconds=8, skew_ms=-70, lag_ms=80)).windows())
    assert may_be_leader and own.skew_ms == approx(-70, abs=6)
    shift = play([replace(take, may_be_leader=True) for take in takes_of([own] * 4)])
    assert not shift.made and "leader" in shift.fault(shift.takes[0]).message


def test_any_shift_is_parted_into_runs_and_its_advice_settles():
    for seed in range(150):
        rng = np.random.default_rng(seed)
        count = int(rng.integers(1, 16))
        true_ms = np.cumsum(rng.choice([0, 13, -13, 2, 80], count, p=[0.6, 0.1, 0.1, 0.15, 0.05]))
        takes = measured([None if rng.random() < 0.2 else ms for ms in true_ms], seed, 1 + seed % 7)
        reopened = np.cumsum(rng.random(count) < 0.1).tolist()
        takes = [replace(take, opened_ns=n) for take, n in zip(takes, reopened, strict=True)]
        check = Check((count + 1) * EVERY_S, rng.choice([0, true_ms[-1]]), 3) if seed % 2 else None
        shift = play(takes, next_check=check, is_over=seed % 3 == 0, first=count)
        assert [take for run in shift.runs for take in run.takes] == takes
        assert not any(advice("top", run, shift.said) for run in shift.runs)
        assert all(made.episodes >= 3 or made.source == "check" for made in shift.made)
