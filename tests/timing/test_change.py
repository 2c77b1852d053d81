import json
from dataclasses import asdict

import pytest

from rigd.timing.change import ChangeAlarm
from rigd.timing.estimate import estimate
from tests.timing.cases import draw
from tests.timing.world import Case, simulate


def alarms(case):
    alarm = ChangeAlarm()
    return [(w, change) for w in simulate(case).windows() if (change := alarm.add(w))]


@pytest.mark.parametrize(("seed", "step_ms"), [(1, -33), (2, 33), (4, 100)])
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


@pytest.mark.parametrize("family", ["no tremor", "worn", "worn, every frame twice", "wiping"])
def test_steady_work_raises_no_alarm(family):
    assert alarms(draw(family, 7, seconds=45)) == []
