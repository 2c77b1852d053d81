from dataclasses import replace
from datetime import timedelta

import pytest

from rigd.cli.status_text import status_lines
from rigd.config.station import station_from
from rigd.daemon.supervisor import orders_of
from rigd.episode.ids import new_id
from rigd.errors import RigdError
from rigd.shift.gestures import Gesture
from rigd.shift.health import FINALIZER, Health
from rigd.shift.reports import SECOND_NS, DeviceReport, FinalizerReport, StreamReport
from rigd.shift.status import status_of
from rigd.store.store import Store
from rigd_drivers.streams import JointStream, SignalStream
from tests.conformance.third_party import LOAD_CELL
from tests.shift.bench import TABLE, Bench


@pytest.fixture
def bench():
    bench = Bench()
    bench.begin_shift()
    return bench


def test_a_command_in_the_wrong_state_says_what_to_do_first():
    bench = Bench()
    machine = bench.machine
    for command, first in [
        (machine.start, "rigd shift start"),
        (machine.end_shift, "rigd shift start"),
        (lambda: machine.mark("x"), "rigd start"),
        (lambda: machine.stop("operator"), "rigd start"),
    ]:
        with pytest.raises(RigdError, match=first):
            command()
    machine.start_shift("op1", None)
    with pytest.raises(RigdError, match="check is running"):
        machine.start()
    bench.finish_check()
    machine.start()
    for command in (machine.start, machine.end_shift, lambda: machine.check(None)):
        with pytest.raises(RigdError, match="rigd stop"):
            command()


def test_the_next_take_starts_while_the_last_is_filed_and_keeps_the_task(bench):
    first = bench.machine.start("stack")
    bench.wait(1)
    bench.machine.stop("operator", "success")
    second = bench.machine.start()
    bench.wait(2)
    assert bench.written.takes[second]["task"] == "stack"
    assert bench.written.ended == {first}
    assert bench.said[-4:] == ["start", "success", "start", "saved"]


def test_ids_keep_their_order_when_the_wall_clock_steps_back(bench):
    ids = []
    for _ in range(3):
        ids.append(bench.machine.start())
        bench.jump(wall=bench.now.wall - timedelta(hours=1))
        bench.machine.stop("operator", "success")
    assert ids == sorted(ids)
    assert all(t["stop_ns"] - t["start_ns"] == SECOND_NS // 4 for t in bench.written.takes.values())


def test_a_timed_take_has_no_outcome_until_one_is_given(bench):
    take_id = bench.machine.start(duration_s=2.1)
    assert bench.wait(3) == "ready"
    meta = bench.written.takes[take_id]
    assert (meta["stop_ns"] - meta["start_ns"], meta["outcome"]) == (2_100_000_000, None)
    bench.machine.do_gesture(Gesture("success", bench.now.station_ns))
    assert bench.written.labels == [(take_id, "success")]


def test_the_last_label_can_be_corrected_and_a_stray_success_changes_nothing(bench):
    take_id = bench.machine.start()
    bench.wait(2)
    for action in ("success", "fail_last", "success", "flip"):
        bench.machine.do_gesture(Gesture(action, bench.now.station_ns))
    assert bench.written.labels == [(take_id, "failure"), (take_id, "success")]
    assert bench.said[-4:] == ["success", "failure", "blocked", "success"]


def test_a_slow_double_tap_makes_no_success(bench):
    take_id = bench.machine.start()
    bench.wait(0.75)
    bench.machine.do_gesture(Gesture("success", bench.now.station_ns))
    assert bench.written.takes[take_id]["termination"] == "discarded"


def test_a_lost_device_costs_the_take_at_once_but_not_the_shift(bench):
    bench.machine.start()
    bench.silent.add("top")
    unplugged = bench.machine.health.devices["top"].model_copy(update={"problem": "Unplugged."})
    bench.machine.health.receive("top", unplugged)
    bench.wait(0.75)
    assert "lost" not in bench.said  # It may yet be back within its gap's limit.
    bench.wait(0.75)
    assert bench.said.count("lost") == 1
    take_id = bench.machine.takes.current.span.id
    assert bench.written.takes[take_id]["lost"] == "top: Unplugged."
    bench.machine.stop("discarded")
    assert bench.wait(11) == "blocked"
    assert take_id in bench.written.ended
    bench.silent.clear()
    assert bench.wait(0.5) == "ready"


def test_a_stalled_worker_raises_no_alarm_until_it_is_dead(bench):
    bench.machine.start()
    bench.silent.add("top")
    bench.wait(7)
    assert "lost" not in bench.said
    bench.machine.health.process_died("top", "It froze.")
    bench.wait(0.25)
    assert bench.machine.takes.current.lost == "top: It froze."


@pytest.mark.parametrize(("effect", "is_lost"), [("refuse", True), ("flag", False)])
def test_only_what_the_rules_refuse_is_called_lost(effect, is_lost):
    bench = Bench(gates={"camera_moved": {"effect": effect}})
    bench.begin_shift()
    bench.machine.start()
    bench.views["top"] = {"state": "moved", "since_ns": bench.now.station_ns}
    bench.wait(0.5)
    assert ("lost" in bench.said) == is_lost


@pytest.mark.parametrize("change", ["shift", "operator"])
def test_a_hold_relabels_nobody_elses_take(bench, change):
    bench.machine.start(duration_s=1)
    bench.wait(3)
    bench.begin_shift() if change == "shift" else bench.machine.hand_over("op2", None)
    assert not status_of(bench.machine)["awaits_label"]
    for action in ("fail_last", "flip", "success"):
        bench.machine.do_gesture(Gesture(action, bench.now.station_ns))
    assert (bench.written.labels, bench.said[-3:]) == ([], ["blocked"] * 3)


def test_a_take_that_cannot_be_filed_is_announced_once(bench):
    take_id = bench.machine.start()
    bench.machine.stop("operator", "success")
    bench.machine.takes.recent[-1].phase = "filing"
    bench.machine.health.receive(FINALIZER, FinalizerReport(problems={take_id: "No room."}))
    for _ in range(3):
        bench.machine.update(bench.now)
    assert [each["text"] for each in bench.machine.announcer.recent][-2:] == [
        "Stopped, as a success.",
        "No room.",
    ]


def test_a_take_that_keeps_killing_the_finalizer_is_tried_ever_less_often(bench):
    machine, waits_s = bench.machine, []
    machine.recover(["fatal"])
    for _ in range(4):
        machine.health.receive(FINALIZER, FinalizerReport(filing="fatal"))
        machine.health.process_died(FINALIZER, "It was killed.")
        machine.update(machine.now)
        waits_s.append(0)
        while "fatal" not in orders_of(machine).to_file:
            machine.update(replace(machine.now, station_ns=machine.now.station_ns + SECOND_NS))
            waits_s[-1] += 1
    assert waits_s == [0, 8, 32, 128]
    assert "fatal keeps ending its process" in status_of(machine)["warnings"][0]


@pytest.mark.parametrize(("kind", "length_s"), [(SignalStream, 62.5), (JointStream, 15.625)])
def test_a_take_ends_whole_at_its_limit_of_bytes_which_is_foretold(bench, kind, length_s):
    names, health = [f"v{index}" for index in range(1024)], bench.machine.health
    skin = kind(name="skin", names=names, units=["rad"] * 1024, role="state", arm="other")
    report = StreamReport(description=skin, opened_ns=0, latest_ns=1 << 62, rate_hz=500)
    health.receive("tap", DeviceReport(streams={"skin": report}))
    (warning,) = status_of(bench.machine)["warnings"]
    assert f"within {length_s:.0f} s" in warning and "skin" in warning
    meta = bench.written.takes[bench.machine.start()]
    while bench.wait(0.25) == "recording":
        health.rows_bytes += 1024 * 8 * 500 // 4
    assert (meta["stop_ns"] - meta["start_ns"]) / SECOND_NS == pytest.approx(length_s, abs=0.5)
    assert meta["termination"] == "time_limit"
    _, stop = [said for said in bench.machine.announcer.recent if said["episode"] == meta["id"]]
    assert stop["kind"] == "stop" and stop["text"].startswith("A take may hold 256 MB")
    assert stop["text"].endswith("label it.") and bench.machine.takes.awaits_label


def test_a_restarted_worker_blocks_recording_until_its_own_samples_flow(bench):
    bench.silent.add("top")
    bench.machine.health.process_died("top", "It died.")
    bench.machine.health.receive("top", DeviceReport())
    assert bench.wait(0.25) == "blocked"
    bench.silent.clear()
    assert bench.wait(0.25) == "ready"


def test_a_worker_that_dies_names_a_third_partys_driver(tmp_path):
    force = {"driver": "load_cell", "path": "counts.txt", "newtons_per_count": 2}
    table = TABLE | {"plugins": [str(LOAD_CELL)], "signals": {"force": force}}
    health = Health(station_from(table, tmp_path / "station.toml"))
    for device in ("force", "top"):
        health.process_died(device, "It died.")
    assert health.devices["force"].problem.startswith("It died. It runs the driver 'load_cell' of")
    assert health.devices["top"].problem == "It died."


def test_too_little_disk_starts_no_take_and_ends_one_while_it_still_fits(bench):
    bench.free_bytes = 10**9
    assert bench.wait(0.5) == "blocked"
    with pytest.raises(RigdError, match=r"1\.0 GB free"):
        bench.machine.start()
    bench.free_bytes = 3 * 10**9
    bench.wait(0.5)
    take_id = bench.machine.start()
    bench.free_bytes = 10**9  # Another program's doing.
    assert bench.wait(0.5) == "recording"
    bench.machine.health.journal_bytes = 10**9
    assert bench.wait(0.5) == "blocked"
    assert bench.written.takes[take_id]["termination"] == "interrupted"


def test_a_suspend_interrupts_the_take(bench):
    take_id = bench.machine.start()
    assert bench.jump(slept_ns=60 * SECOND_NS) == "ready"
    assert "suspended" in bench.written.takes[take_id]["interruption"]


def test_a_shift_sorts_after_the_last_one_when_the_wall_clock_steps_back(bench):
    """A restarted daemon reads the shifts' logs in the order of their names."""
    first = bench.machine.shifts.open_shift().shift
    bench.machine.end_shift()
    bench.jump(wall=bench.now.wall - timedelta(days=1))
    bench.restart()
    bench.begin_shift()
    assert bench.machine.shifts.open_shift().shift > first


def test_a_marks_text_is_not_announced_since_no_erasure_reaches_the_systems_log(bench):
    bench.machine.start()
    bench.machine.mark("Ann dropped it")
    assert status_of(bench.machine)["announcements"][-1]["text"] == "Marked."


def test_marks_and_takes_in_quick_succession_have_limits(bench):
    bench.machine.start()
    with pytest.raises(RigdError, match="1000 marks"):
        for _ in range(1001):
            bench.machine.mark("x")
    with pytest.raises(RigdError, match="16 takes"):
        for _ in range(16):
            bench.machine.stop("discarded")
            bench.machine.start()
    bench.wait(2)
    assert bench.machine.start()


def test_a_stop_with_no_outcome_asks_for_a_label(bench):
    bench.machine.start()
    bench.wait(2)
    bench.machine.stop("operator")
    assert "no outcome yet" in bench.machine.announcer.recent[-1]["text"]


def test_names_that_fit_nothing_on_a_station_with_a_tap_are_pointed_out():
    def warnings(stream, arm):
        cameras = {"top": {"driver": "sim"}, "wrist": {"driver": "sim", "arm": arm}}
        gates = {"skew": {"streams": {stream: {"limit": 3}}}}
        bench = Bench(cameras=cameras, gates=gates, tap={})
        return status_of(bench.machine)["warnings"]

    assert warnings("wrist", "main") == []
    stream, arm = warnings("wirst", "mian")
    assert "gates.skew.streams.wirst" in stream and "Did you mean 'wrist'?" in stream
    assert "cameras.wrist.arm" in arm and "Did you mean 'main'?" in arm


def test_ids_keep_their_order_over_a_restart_but_do_not_follow_a_wild_clock(bench, tmp_path):
    store = Store(tmp_path)
    ahead, wild = (new_id(bench.now.wall + timedelta(hours=hours)) for hours in (20, 9000))
    for path in (store.path_of(ahead, saved=False), store.path_of(wild, saved=True)):
        path.parent.mkdir(parents=True)
        path.touch()
    bench.machine.recover([], store.latest_id(bench.now.wall))
    assert ahead < bench.machine.start() < wild


def test_a_discard_says_how_to_undo_it_once_the_take_is_filed(bench):
    take_id = bench.machine.start()
    bench.machine.stop("discarded")
    bench.saves = False
    bench.wait(2)
    status = status_of(bench.machine)
    assert bench.said[-2:] == ["discard", "notice"]
    for text in (status["announcements"][-1]["text"], status_lines(status)[-1]):
        assert f"`rigd restore {take_id} --success`" in text
