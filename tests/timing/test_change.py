import json
from dataclasses import asdict, replace

import numpy as np
import pytest

from rigd.timing.change import ChangeAlarm
from rigd.timing.estimate import estimate
from rigd.timing.offline import measure
from tests.timing.cases import draw
from tests.timing.rendered import tracked
from tests.timing.world import Case, simulate


def alarms(case):
    alarm = ChangeAlarm()
    return [(w, change) for w in simulate(case).windows() if (change := alarm.add(w))]


@pytest.mark.parametrize(("seed", "step_ms"), [(1, -33), (2, 33), (4, 100), (2, 300)])
def test_a_step_is_told_once_within_five_seconds_and_placed(seed, step_ms):
    [(window, change)] = alarms(Case(seed=seed, seconds=24, step_ms=step_ms, step_at_s=10.4))
    assert window.stop_ns / 1e9 < 10.4 + 5
    assert change.kind == "step"
    assert change.size_ms == pytest.approx(step_ms, abs=10)
    assert change.time_ns / 1e9 == pytest.approx(10.4, abs=1.5)


@pytest.mark.parametrize("drift_ms", [-44, 44])
def test_a_drift_is_named_and_sized(drift_ms):
    skew = estimate(simulate(Case(seed=2, drift_ms=drift_ms)).windows())
    assert skew.change.kind == "drift"
    assert skew.change.size_ms == pytest.approx(drift_ms, abs=12)
    assert json.loads(json.dumps(asdict(skew)))["change"]["time_ns"] > 0


def test_a_step_is_found_with_a_leader_in_view():
    case = Case(seed=1, sees=("follower", "leader"), step_ms=33, step_at_s=10)
    assert estimate(simulate(case).windows()).change.size_ms == pytest.approx(33, abs=10)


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


@pytest.mark.parametrize(
    ("count", "slack_ms", "is_step"), [(1, 0, False), (3, 40, False), (3, 0, True)]
)
def test_neither_one_window_nor_a_change_of_slack_is_a_step(count, slack_ms, is_step):
    windows, alarm = simulate(Case(seed=2, seconds=14)).windows(), ChangeAlarm()
    windows[10 : 10 + count] = [misread(w, -42, slack_ms) for w in windows[10 : 10 + count]]
    assert any(alarm.add(window) for window in windows) == is_step


@pytest.mark.parametrize(("count", "is_step"), [(2, False), (3, True)])
def test_two_windows_that_match_far_away_are_no_step(count, is_step):
    windows, alarm = simulate(Case(seed=2, seconds=14)).windows(), ChangeAlarm()
    windows[10 : 10 + count] = [misread(w, 408, 0) for w in windows[10 : 10 + count]]
    assert any(alarm.add(window) for window in windows) == is_step


@pytest.mark.parametrize("family", ["no tremor", "worn", "worn, every frame twice", "wiping"])
def test_steady_work_raises_no_alarm(family):
    assert alarms(draw(family, 7, seconds=45)) == []
