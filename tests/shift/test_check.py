from itertools import product

import pytest

from rigd.daemon.supervisor import orders_of
from rigd.errors import RigdError
from rigd.shift.reports import SECOND_NS
from rigd.shift.status import status_of
from rigd_calib.model import Calibration
from rigd_drivers.sim.calibration import nominal_calibration
from tests.shift.bench import Bench

DEVICES = ("devices", None)
WHOLE = {DEVICES, ("rest", "main"), *product(("latency", "view"), ("top", "wrist"))}
HOUR_NS = 3600 * SECOND_NS


@pytest.fixture
def bench():
    bench = Bench()
    assert bench.begin_shift() == WHOLE
    assert bench.machine.state == "ready"
    return bench


def meta_of_a_take(bench):
    take_id = bench.machine.start()
    bench.wait(1)
    bench.machine.stop("operator", "success")
    return bench.written.takes[take_id]


def warnings(bench):
    return " ".join(status_of(bench.machine)["warnings"])


def test_latency_is_measured_and_a_later_check_corrects_it(bench):
    assert meta_of_a_take(bench)["latencies"]["top"]["latency_ms"] == 45
    bench.latency_ms["top"] = 52
    assert meta_of_a_take(bench)["latencies"]["top"]["latency_ms"] == 45
    assert bench.check("latency") == {DEVICES, ("latency", "top"), ("latency", "wrist")}
    meta = meta_of_a_take(bench)
    assert meta["latencies"]["top"]["interval_ms"] == (49, 55)
    (result,) = (r for r in meta["check"] if (r["part"], r["subject"]) == ("latency", "top"))
    assert (result["figures"]["latency_ms"], result["previous_figures"]["latency_ms"]) == (52, 45)


@pytest.mark.parametrize(
    ("half_width_ms", "state"), [(3.4, "ready"), (10, "ready"), (10.1, "blocked")]
)
def test_a_wide_interval_is_waited_on_for_a_minute(half_width_ms, state):
    bench = Bench()
    bench.half_width_ms["wrist"] = half_width_ms
    bench.machine.start_shift("op1", None)
    assert bench.wait(59) == "checking"
    assert status_of(bench.machine)["check"]["prompt"]["text"].endswith("view of: wrist.")
    assert bench.wait(5) == state
    assert "camera wrist" in (warnings(bench) if state == "ready" else bench.reasons)


def test_a_failed_check_names_the_remedy_records_nothing_and_repeats_only_the_rest():
    bench = Bench()
    bench.unknown["top"] = "unexplained"
    bench.begin_shift()
    with pytest.raises(RigdError, match=r"camera top.*Point it at a follower arm") as error:
        bench.machine.start()
    assert error.value.exit_status == 1
    bench.unknown.clear()
    assert bench.check() == WHOLE - {("latency", "wrist")}
    assert bench.machine.state == "ready"


def test_what_is_declared_or_switched_off_is_said_in_every_episode():
    cameras = {
        "top": {"driver": "sim", "latency_ms": 44},
        "wrist": {"driver": "sim", "arm": "main"},
    }
    bench = Bench(cameras=cameras, check={"latency": False, "rest": False, "watch": False})
    assert bench.begin_shift() == {DEVICES}
    meta = meta_of_a_take(bench)
    latencies = {
        name: (each["latency_ms"], each["source"]) for name, each in meta["latencies"].items()
    }
    assert latencies == {"top": (44, "declared"), "wrist": (0, "off")}
    assert {r["part"] for r in meta["check"] if r["verdict"] == "off"} >= {
        "latency",
        "geometry",
        "view",
        "rest",
    }
    assert not meta["calibrated"]


@pytest.mark.parametrize(
    ("stream", "repeated"),
    [
        ("top", {("latency", "top"), ("view", "top")}),
        ("main_state", {("latency", "top"), ("latency", "wrist"), ("rest", "main")}),
        ("main_leader", {("rest", "main")}),
    ],
)
def test_a_replaced_device_ends_only_what_it_touches(bench, stream, repeated):
    bench.reopen(stream, serial="another")
    assert bench.wait(1) == "blocked"
    assert bench.check() == {DEVICES} | repeated


def test_a_reopened_device_needs_only_ordinary_motion(bench):
    bench.unknown["top"] = "still"
    bench.reopen("top")
    assert bench.wait(1) == "ready"
    latencies = meta_of_a_take(bench)["latencies"]
    assert (latencies["top"]["confirmed"], latencies["wrist"]["confirmed"]) == (False, True)
    bench.unknown.clear()
    bench.wait(1)
    assert meta_of_a_take(bench)["latencies"]["top"]["confirmed"]


def test_a_check_survives_a_restart_new_limits_and_a_handover_but_not_a_reboot(bench):
    bench.restart(gates={"skew": {"limit": 20}})
    bench.machine.hand_over("op2", "form 7")
    assert bench.wait(1) == "ready"
    meta = meta_of_a_take(bench)
    assert (meta["operator"], meta["consent"]) == ("op2", "form 7")
    assert meta["latencies"]["wrist"]["latency_ms"] == 31
    assert bench.jump(boot_id="another") == "blocked"
    assert "rebooted" in bench.reasons
    assert bench.check() == WHOLE


def test_expiry_warns_ahead_counts_sleep_and_spares_the_take_in_progress(bench):
    assert bench.jump(slept_ns=12 * HOUR_NS - 20 * SECOND_NS) == "ready"
    assert "expires in 1 min" in warnings(bench)
    take_id = bench.machine.start()
    assert bench.wait(30) == "recording"
    bench.machine.stop("operator", "success")
    assert bench.written.takes[take_id]["check_problem"] is None
    assert "expired" in bench.reasons


def test_a_moved_camera_ends_its_own_checks_even_across_a_restart(bench):
    bench.calibration = Calibration.model_validate(nominal_calibration(bench.station.devices))
    assert bench.wait(1) == "blocked"
    assert bench.check() == {DEVICES, ("geometry", "top"), ("geometry", "wrist")}
    bench.views["top"] = {"state": "moved", "shift_px": 3.2, "since_ns": bench.now.station_ns}
    assert bench.wait(0.5) == "blocked"
    bench.views.clear()
    bench.restart()
    assert "top has moved by 3.2 px" in bench.reasons
    assert bench.check() == {DEVICES, ("view", "top"), ("geometry", "top")}


def test_a_bump_just_before_the_stop_is_waited_for(bench):
    take_id = bench.machine.start()
    bench.wait(2)
    bench.views["top"] = {"state": "shaken", "since_ns": bench.now.station_ns - 1}
    bench.machine.stop("operator", "success")
    bench.wait(2)
    assert take_id not in bench.written.ended
    bench.views["top"]["state"] = "moved"
    bench.wait(0.5)
    assert take_id in bench.written.ended
    assert "moved" in [incident["kind"] for incident in bench.written.takes[take_id]["incidents"]]


def test_a_wrist_knock_that_is_proven_late_goes_back_to_its_take_and_blocks(bench):
    bench.machine.start()
    bench.wait(2)
    knocked_ns = bench.now.station_ns
    bench.machine.stop("operator", "success")
    bench.wait(5)
    assert "saved" in bench.said and not orders_of(bench.machine).late_incidents
    bench.views["wrist"] = {"state": "moved", "turn_deg": 2.1, "since_ns": knocked_ns}
    assert bench.wait(0.5) == "blocked" and "wrist has moved by 2.1°" in bench.reasons
    del bench.views["wrist"]
    bench.restart()
    (late,) = orders_of(bench.machine).late_incidents
    assert (late.incident.stream, late.incident.time_ns) == ("wrist", knocked_ns)
    assert bench.check() == {DEVICES, ("view", "wrist")}
    assert bench.machine.state == "ready" and not orders_of(bench.machine).late_incidents


def test_a_wrist_knock_between_shifts_starts_a_new_revision(bench):
    bench.machine.end_shift()
    bench.views["wrist"] = {"moved_deg": 2.1}
    bench.begin_shift()
    assert meta_of_a_take(bench)["rig_revision"] == 2 and "camera wrist moved" in warnings(bench)


def test_a_changed_rig_gets_a_new_revision_and_is_asked_for_a_reason(bench):
    bench.machine.end_shift()
    bench.restart(setup={"fingers": "soft"})
    bench.reopen("top", firmware="2.0")
    bench.wait(1)
    bench.begin_shift()
    assert meta_of_a_take(bench)["rig_revision"] == 2
    assert "setup.fingers" in warnings(bench) and "firmware of top" in warnings(bench)
    bench.machine.shifts.explain_revision("worn out", bench.now)
    bench.begin_shift()
    assert "changed" not in warnings(bench)
    assert meta_of_a_take(bench)["rig_revision"] == 2


def test_a_missing_device_fails_the_check_by_name():
    bench = Bench()
    bench.silent.add("wrist")
    bench.wait(5)
    assert bench.begin_shift() == {DEVICES}
    assert "wrist" in bench.reasons


def test_an_unknown_part_offers_the_nearest(bench):
    with pytest.raises(RigdError, match="Did you mean 'latency'"):
        bench.machine.check("latncy")


def test_a_camera_that_follows_no_arm_goes_on_to_the_sync_event():
    bench = Bench(check={"sync_event": True})
    bench.unknown["top"] = "still"
    assert bench.begin_shift() == {
        DEVICES,
        ("latency", "top"),
        ("latency", "wrist"),
        ("sync", None),
    }
    assert bench.machine.state == "blocked"  # It did not see the event either.


def test_a_report_from_before_the_new_latency_blocks_nothing():
    bench = Bench()
    bench.machine.start_shift("op1", None)
    while not bench.machine.shifts.log.measured_latency("top"):
        bench.wait(0.25)
    bench.machine.update(bench.now)  # The monitor has not spoken again yet.
    bench.unknown = {"top": "still", "wrist": "still"}
    assert bench.wait(60) == "ready"


def test_a_camera_found_moved_before_the_joints_are_back_is_logged_when_they_are(bench):
    bench.silent.add("main")
    bench.views["top"] = {"state": "moved", "shift_px": 3.2, "since_ns": bench.now.station_ns}
    bench.restart()
    bench.silent.clear()
    assert bench.wait(1) == "blocked"
    assert "camera top moved" in warnings(bench)


def test_cameras_with_no_joints_to_compare_with_fail_the_check():
    bench = Bench(arms={}, cameras={"top": {"driver": "sim", "latency_ms": 40}})
    assert bench.begin_shift() == {DEVICES}
    assert "no joint state" in bench.reasons


@pytest.mark.parametrize("stream", ["top", "main_state"])
def test_no_latency_is_accepted_from_a_clock_that_is_over_its_limit(stream):
    bench = Bench()
    bench.clock_error_ms[stream], bench.latency_ms["top"] = 40, 168
    bench.begin_shift()
    assert f"times of {stream} may be 40 ms off" in bench.reasons
    assert bench.machine.shifts.log.measured_latency("top") is None

    bench.machine.check(None)
    assert bench.wait(10) == "checking"
    spoiled_ns = bench.machine.health.monitor.measuring_since_ns
    bench.clock_error_ms, bench.latency_ms["top"] = {}, 45
    bench.wait(0.5)
    assert bench.machine.health.monitor.measuring_since_ns >= spoiled_ns + 9 * SECOND_NS
    bench.finish_check()
    assert meta_of_a_take(bench)["latencies"]["top"]["latency_ms"] == 45


def test_an_uncalibrated_camera_that_moved_between_shifts_starts_a_revision(bench):
    bench.machine.end_shift()
    bench.views["top"] = {"moved_px": 6.0}
    bench.begin_shift()
    assert meta_of_a_take(bench)["rig_revision"] == 2
    assert "camera top moved" in warnings(bench)


@pytest.mark.parametrize(("unit", "verdict"), [("rad", "pass"), ("deg", "off")])
def test_a_leader_is_compared_in_the_joints_it_shares_or_else_said_to_be_off(unit, verdict):
    bench = Bench()
    joints = {"names": ("a", "gripper"), "units": (unit, "fraction")}
    bench.streams["main_leader"] = bench.streams["main_leader"].model_copy(update=joints)
    bench.restart()
    bench.begin_shift()
    (rest,) = (r for r in meta_of_a_take(bench)["check"] if r["part"] == "rest")
    assert (rest["subject"], rest["verdict"]) == ("main", verdict)


@pytest.mark.parametrize(("reason", "kinds"), [("changed", ["shaken"]), ("plain", [])])
def test_a_take_is_flagged_while_the_background_is_lost(bench, reason, kinds):
    bench.views["top"] = {"state": "unknown", "reason": reason}
    assert bench.wait(1) == "ready"
    assert [each["kind"] for each in meta_of_a_take(bench).get("incidents", ())] == kinds


@pytest.mark.parametrize("is_calibrated", [True, False])
def test_a_new_reference_for_a_lost_background_needs_the_board(bench, is_calibrated):
    if is_calibrated:
        bench.calibration = Calibration.model_validate(nominal_calibration(bench.station.devices))
        bench.wait(1)
        bench.check()
    bench.check("view")
    assert bench.machine.state == "ready"
    bench.views["top"] = {"state": "unknown", "reason": "changed"}
    bench.machine.check("view")
    while (
        bench.wait(0.25) and getattr(bench.machine.shifts.latest_check.step, "part", None) != "view"
    ):
        pass
    bench.views.clear()
    bench.finish_check()
    bench.restart()
    assert bench.machine.state == ("blocked" if is_calibrated else "ready")
    if is_calibrated:
        assert bench.check() == {DEVICES, ("geometry", "top")}
        assert bench.machine.state == "ready"
