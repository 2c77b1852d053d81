"""Properties of the state machine, under any order of commands, presses and faults."""

import json
from datetime import timedelta

from hypothesis import given, settings
from hypothesis import strategies as st

from rigd.errors import RigdError
from rigd.shift.gestures import Gesture
from rigd.shift.health import MONITOR
from rigd.shift.reports import SECOND_NS
from rigd.shift.status import status_of
from tests.faults.size import quick_or_long
from tests.shift.bench import Bench

HOUR_NS = 3600 * SECOND_NS


def press(action):
    return lambda b: b.machine.do_gesture(Gesture(action, b.now.station_ns))


COMMANDS = {
    "shift": lambda b: b.machine.start_shift("op", None),
    "check": lambda b: b.machine.check(None),
    "hand over": lambda b: b.machine.hand_over("other", None),
    "end": lambda b: b.machine.end_shift(),
    "start": lambda b: b.machine.start(),
    "timed": lambda b: b.machine.start(duration_s=1),
    "stop": lambda b: b.machine.stop("operator"),
    "mark": lambda b: b.machine.mark("x"),
    "tap": press("start"),
} | {action: press(action) for action in ("success", "failure", "discard", "flip")}
FAULTS = {
    "unplug": lambda b: b.silent.add("top"),
    "replace": lambda b: b.reopen("wrist", serial=str(b.now.station_ns)),
    "monitor dies": lambda b: b.machine.health.process_died(MONITOR, "It died."),
    "worker dies": lambda b: b.machine.health.process_died("main", "It died."),
    "bump": lambda b: b.views.update(top={"state": "moved", "since_ns": b.now.station_ns}),
    "slip": lambda b: b.latency_ms.update(top=b.latency_ms["top"] + 40),
    "disk fills": lambda b: setattr(b, "free_bytes", 0),
    "disk fails": lambda b: setattr(b.machine.health, "store_problem", "It fails."),
    "clock back": lambda b: b.jump(wall=b.now.wall - timedelta(days=1)),
    "suspend": lambda b: b.jump(slept_ns=b.now.slept_ns + 13 * HOUR_NS),
    "reboot": lambda b: b.jump(boot_id=str(b.now.station_ns)),
}


def mend(bench):
    bench.silent.clear()
    bench.views.clear()
    bench.free_bytes, bench.machine.health.store_problem = 10**12, None
    bench.wait(0.5)


MOVES = COMMANDS | FAULTS | {"wait": lambda b: b.wait(4), "mend": mend}
OFTEN = ["start", "start", "start", "success", "wait", "check", "mend"]


@settings(max_examples=quick_or_long(60, 1000))
@given(st.lists(st.sampled_from([*OFTEN, *MOVES]), min_size=5, max_size=30))
def test_no_order_of_events_records_unchecked_invents_a_success_or_costs_the_shift(moves):
    bench = Bench()
    bench.begin_shift()
    machine, takes = bench.machine, bench.written.takes
    is_checked = True  # As the test itself follows it.
    for move in moves:
        count, was = len(takes), machine.state
        try:
            MOVES[move](bench)
        except RigdError:
            assert (len(takes), machine.state) == (count, was)
        is_checked &= move not in ("suspend", "reboot", "replace")
        is_checked |= machine.state == "checking"
        for meta in list(takes.values())[count:]:
            assert was == "ready" and is_checked
            assert bench.free_bytes and not machine.health.store_problem
            assert {result["verdict"] for result in meta["check"]} <= {"pass", "off"}
        bench.wait(0.25)
        status = json.loads(json.dumps(status_of(machine), allow_nan=False))
        assert (status["state"] == "recording") == bool(status["take"])
        assert (status["state"] == "blocked") == bool(status["reasons"])
    assert sum(meta["outcome"] == "success" for meta in takes.values()) <= moves.count("success")

    mend(bench)
    press("discard")(bench)
    bench.begin_shift()
    machine.start()
    machine.shut_down()
    bench.wait(12)
    assert bench.written.ended == set(takes) and list(takes) == sorted(takes)
    assert {take.phase for take in machine.takes.recent} == {"filed"}
    times_ns = [meta[key] for meta in takes.values() for key in ("start_ns", "stop_ns")]
    assert times_ns == sorted(times_ns)
