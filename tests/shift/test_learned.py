"""What the check has learned: who gets it, and what ends it."""

import pytest

from rigd.daemon.supervisor import orders_of
from rigd.shift.shift_log import ENTRY, entries_in
from rigd.shift.status import status_of
from rigd.timing.rig.learned import CameraModel, LearnedCamera, Lens
from tests.shift.bench import NO_MODEL, TABLE, Bench

DEVICES = ("devices", None)
LEARNER = "rigd-learner-1"


def modelled(focal_px):
    lens = Lens(size=(64, 48), focal_px=focal_px, centre_px=(32, 24))
    return LearnedCamera(model=CameraModel(lens=lens, arms={}))


@pytest.fixture
def bench():
    bench = Bench()
    bench.learns["top"] = modelled(50)
    bench.begin_shift()
    return bench


def in_force(bench):
    return orders_of(bench.machine).learned


def orders_in_check(bench, what=None):
    bench.machine.check(what)
    while not (orders := orders_of(bench.machine)).to_learn:
        assert bench.wait(0.25) == "checking"
    return orders


def test_it_survives_a_restart_and_a_reopening_and_goes_into_each_take(bench):
    log = b"\n".join(map(ENTRY.dump_json, bench.written.entries))
    bench.written.entries = list(entries_in([log]))
    bench.restart()
    bench.reopen("top")
    assert bench.wait(1) == "ready"
    assert in_force(bench) == {"top": modelled(50), "wrist": NO_MODEL}
    take = bench.written.takes[bench.machine.start()]
    assert take["learned"]["top"]["model"]["lens"]["focal_px"] == 50
    (result,) = (r for r in take["check"] if (r["part"], r["subject"]) == ("latency", "wrist"))
    assert result["message"].endswith("with no model. No arm's model is known.")


def test_a_check_starts_from_the_last_model_and_replaces_only_its_own_cameras(bench):
    bench.learns = {"top": modelled(60), "wrist": modelled(70)}
    orders = orders_in_check(bench, "top")
    assert orders.to_learn["top"].start == modelled(50).model
    assert (list(orders.to_learn), orders.learned) == (["top"], {"wrist": NO_MODEL})
    bench.finish_check()
    assert in_force(bench) == {"top": modelled(60), "wrist": NO_MODEL}
    bench.machine.end_shift()
    bench.restart()
    bench.machine.start_shift("op2", None)
    assert orders_in_check(bench).to_learn["top"].start == modelled(60).model


def test_another_camera_is_not_timed_by_the_old_ones_model(bench):
    bench.reopen("top", serial="another")
    assert (bench.wait(1), list(in_force(bench))) == ("blocked", ["wrist"])


def test_a_latency_that_is_declared_since_has_no_model(bench):
    bench.restart(cameras=TABLE["cameras"] | {"top": {"driver": "sim", "latency_ms": 45}})
    assert (bench.wait(1), list(in_force(bench))) == ("ready", ["wrist"])


def test_another_model_of_the_arm_has_every_camera_learned_again(bench):
    bench.restart(arms={"main": {"driver": "sim", "model": "none"}})
    assert (bench.wait(1), in_force(bench)) == ("blocked", {})
    assert bench.check() == {DEVICES, ("latency", "top"), ("latency", "wrist")}


def test_a_camera_that_moves_is_learned_again_once(bench):
    bench.views["top"] = {"state": "moved", "shift_px": 3.2, "since_ns": bench.now.station_ns}
    assert bench.wait(1) == "blocked" and "top has moved by 3.2 px" in bench.reasons
    bench.views["top"] = {"moved_px": 3.2}
    assert bench.check() == {DEVICES, ("latency", "top"), ("view", "top")}
    assert bench.machine.state == "ready"


@pytest.mark.parametrize(("part", "state"), [("view", "blocked"), ("top", "ready")])
def test_a_new_reference_that_shows_a_move_needs_a_model_from_after_it(bench, part, state):
    bench.views["top"] = {"moved_px": 6.0}
    bench.check(part)
    assert bench.machine.state == state


@pytest.mark.parametrize(("cores", "learners"), [(1, 1), (2, 2), (8, 2)])
def test_cameras_are_learned_side_by_side_as_far_as_there_are_cores(bench, cores, learners):
    bench.machine.health.cores, bench.learns = cores, {"top": modelled(60), "wrist": modelled(70)}
    assert len({order.learner for order in orders_in_check(bench).to_learn.values()}) == learners
    bench.finish_check()
    assert in_force(bench) == bench.learns


def test_a_learner_that_keeps_dying_tries_no_model_and_then_the_monitor_serves():
    bench = Bench()
    bench.silent.add(LEARNER)
    bench.machine.start_shift("op1", None)
    for tries_model in (True, True, False):
        bench.wait(5)
        assert orders_of(bench.machine).to_learn["top"].tries_model == tries_model
        bench.machine.health.process_died(LEARNER, "It froze.")
    assert (bench.wait(50), orders_of(bench.machine).latencies_ms["top"]) == ("ready", 45)
    assert "did not finish" in in_force(bench)["top"].why_no_model
    assert "play was not learned for camera top" in status_of(bench.machine)["warnings"][0]
