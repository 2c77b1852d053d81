import json
from dataclasses import asdict, replace

import numpy as np
import pytest

from rigd.timing.change import ChangeAlarm, find_change
from rigd.timing.estimate import estimate
from rigd.timing.monitor import measure
from tests.timing.cases import draw
from tests.timing.rendered import tracked
from tests.timing.world import Case, simulate


def alarms(case):
    alarm = ChangeAlarm()
    return [(w, change) for w in simulate(case).windows() if (change := alarm.add(w))]


def test_most_steps_are_told_once_within_five_seconds_and_placed():
    """benchmarks/skew_shift.py has the rates over many more."""
    told = prompt = sized = placed = 0
    for seed, step_ms in enumerate([-33, 33, 100, 300] * 2):
        found = alarms(Case(seed=seed, seconds=16, step_ms=step_ms, step_at_s=8.4))
        assert len(found) <= 1
        for window, change in found:
            told += change.kind == "step" and change.size_ms * step_ms > 0
            prompt += 8.4 < window.stop_ns / 1e9 < 8.4 + 5
            sized += abs(change.size_ms - step_ms) < 10
            placed += abs(change.time_ns / 1e9 - 8.4) < 1.5
    assert told >= 7 and min(prompt, sized, placed) >= 5, (told, prompt, sized, placed)


def test_most_drifts_are_named_and_sized():
    named = []
    for seed, drift_ms in enumerate([-44, 44] * 2):
        skew = estimate(simulate(Case(seed=seed, drift_ms=drift_ms)).windows())
        assert skew.change.size_ms * drift_ms > 0
        assert json.loads(json.dumps(asdict(skew)))["change"]["time_ns"] > 0
        named.append(skew.change.kind == "drift" and abs(skew.change.size_ms - drift_ms) < 12)
    assert sum(named) >= 2


def test_most_steps_are_found_with_a_leader_in_view():
    case = Case(seconds=14, sees=("follower", "leader"), step_ms=33, step_at_s=7)
    changes = [estimate(simulate(replace(case, seed=seed)).windows()).change for seed in range(3)]
    assert sum(abs(change.size_ms - 33) < 15 for change in changes if change) >= 2


def test_a_rendered_wrist_camera_tells_of_a_step_within_five_seconds(wrist_film):
    joints, pictures = wrist_film
    slipped = ((ns + 33_000_000 * (ns > 10.4e9), luma) for ns, luma in pictures if ns < 15e9)
    alarm = ChangeAlarm()
    [change] = filter(None, map(alarm.add, measure(joints, "wrist", tracked(slipped))))
    assert change.kind == "step" and change.size_ms == pytest.approx(33, abs=10)


def misread(window, by_ms, slack_ms):
    """As when the wrong model of backlash or flex wins in one window."""
    support = 3 * np.roll(window.evidence.support, by_ms // 2, axis=-1)
    witnesses = np.roll(window.evidence.witnesses, round(by_ms / 17))
    changes = {"support": support, "witnesses": witnesses, "slack_ms": slack_ms}
    return replace(window, evidence=replace(window.evidence, **changes))


@pytest.fixture(scope="module")
def steady_takes():
    return [simulate(Case(seed=seed, seconds=14)).windows() for seed in range(5)]


@pytest.mark.parametrize(
    ("count", "by_ms", "slack_ms", "is_step"),
    [
        (1, -42, 0, False),
        (3, -42, 40, False),
        (3, -42, 0, True),
        (2, 408, 0, False),
        (3, 408, 0, True),
    ],
    ids=["one window", "a change of slack", "three windows", "two far away", "three far away"],
)
def test_a_few_misread_windows_are_seldom_a_step(steady_takes, count, by_ms, slack_ms, is_step):
    right = 0
    for steady in steady_takes:
        wrong = [misread(window, by_ms, slack_ms) for window in steady[10 : 10 + count]]
        windows = [*steady[:10], *wrong, *steady[10 + count :]]
        right += any(map(ChangeAlarm().add, windows)) == is_step
    assert right >= 3


@pytest.mark.parametrize(("length_ms", "is_step"), [(140, False), (1000, True)])
def test_the_short_last_window_of_a_take_is_no_second_opinion(steady_takes, length_ms, is_step):
    right = 0
    for *steady, last in steady_takes:
        wrong = misread(last, -42, 0)
        again = replace(wrong, start_ns=last.stop_ns, stop_ns=last.stop_ns + length_ms * 10**6)
        right += (find_change([*steady, wrong, again]) is not None) == is_step
    assert right >= 3


@pytest.mark.parametrize(
    ("seed", "family"), list(enumerate(["no tremor", "worn", "worn, every frame twice", "wiping"]))
)
def test_steady_work_raises_no_alarm(seed, family):
    assert alarms(draw(family, seed, seconds=30)) == []
