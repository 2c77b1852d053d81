"""A latency that slips after its check, and is measured again from takes."""

import pytest

from rigd.daemon.supervisor import orders_of
from rigd.shift.reports import Retiming
from rigd.shift.status import status_of
from tests.shift.bench import Bench


@pytest.fixture
def bench():
    bench = Bench()
    bench.begin_shift()
    return bench


def take(bench):
    """Record a take until it is filed, and return the wrist camera's latency in it."""
    take_id = bench.machine.start()
    bench.wait(10)
    bench.machine.stop("operator", "success")
    bench.wait(2)
    return bench.written.takes[take_id]["latencies"]["wrist"]


def find_slip(bench, recorded, latency_ms=44, **more):
    bench.latency_ms["wrist"] = latency_ms
    retiming = Retiming(
        replaces=recorded["measured_at"],
        opened_ns=recorded["opened_ns"],
        latency_ms=latency_ms,
        interval_ms=(latency_ms - 2, latency_ms + 2),
        takes=("a", "b", "c"),
        **more,
    )
    bench.finalizer = {"retimings": {"wrist": retiming}}


def applied_ms(bench):
    return orders_of(bench.machine).latencies_ms["wrist"]


def warnings(bench):
    return " ".join(status_of(bench.machine)["warnings"])


def test_a_new_latency_waits_for_the_take_to_close_is_told_once_and_survives_a_restart(bench):
    recorded = take(bench)
    take_id = bench.machine.start()
    find_slip(bench, recorded, rescued=("a", "b", *bench.written.ended), refused=("c",))
    bench.wait(5)
    bench.machine.stop("operator", "success")
    bench.wait(0.5)
    assert applied_ms(bench) == bench.written.takes[take_id]["latencies"]["wrist"]["latency_ms"]
    assert (bench.wait(5), applied_ms(bench)) == ("ready", 44)
    assert bench.said.count("corrected") == 1 and "blocked" not in bench.said
    assert warnings(bench) == (
        "Camera wrist slipped 13 ms later. Its latency is now 44.0 ms, and the takes since were "
        "corrected. 2 refused takes are now saved. One saved take is now refused."
    )
    bench.wait(120)
    assert warnings(bench) == ""

    bench.restart()
    latency = take(bench)
    assert (latency["latency_ms"], latency["interval_ms"]) == (44, (42, 46))
    assert (latency["from_takes"], latency["followed_arms"]) == (3, ("main",))
    assert "corrected" not in bench.said

    find_slip(bench, latency, 30)
    assert (bench.wait(1), applied_ms(bench)) == ("ready", 30)
    bench.latency_ms["wrist"] = 35
    bench.check("wrist")
    assert (applied_ms(bench), take(bench)["from_takes"]) == (35, 0)


@pytest.mark.parametrize(
    "outdate",
    [lambda bench: bench.check("latency"), lambda bench: bench.reopen("wrist")],
    ids=["checked", "reopened"],
)
def test_takes_from_before_a_check_or_a_reopening_change_no_latency(bench, outdate):
    recorded = take(bench)
    bench.wait(1)
    outdate(bench)
    find_slip(bench, recorded)
    assert (bench.wait(1), applied_ms(bench)) == ("ready", 31)


def test_takes_confirm_the_latency_that_they_measure_after_a_reopening(bench):
    bench.unknown["wrist"] = "still"
    bench.reopen("wrist")
    bench.wait(1)
    recorded = take(bench)
    assert not recorded["confirmed"]
    find_slip(bench, recorded)
    bench.wait(1)
    assert take(bench)["confirmed"]


def test_a_slip_blocks_only_once_takes_have_failed_to_measure_it(bench):
    bench.latency_ms["wrist"] += 40
    assert bench.wait(600) == "ready"
    assert "wrist has slipped. Go on recording" in warnings(bench)
    for _ in range(6):
        take(bench)
    assert "camera wrist" in bench.reasons and "rigd shift check latency" in bench.reasons
    assert "Go on" not in warnings(bench)
    bench.unknown["wrist"] = "still"
    assert bench.wait(5) == "blocked"
    bench.unknown.clear()
    assert bench.check() == {("devices", None), ("latency", "wrist")}
    assert (bench.wait(40), warnings(bench)) == ("ready", "")


def test_takes_that_cannot_be_corrected_ask_for_that_cameras_check(bench):
    bench.finalizer = {"unsteady": {"wrist": "It drifts."}}
    assert (bench.wait(1), bench.reasons) == ("blocked", "It drifts.")
    assert bench.check() == {("devices", None), ("latency", "wrist")}


def test_a_declared_latency_is_never_replaced_and_blocks_while_it_is_wrong():
    wrist = {"driver": "sim", "arm": "main", "latency_ms": 31}
    bench = Bench(cameras={"wrist": wrist})
    bench.begin_shift()
    find_slip(bench, take(bench), 71)
    bench.finalizer["unsteady"] = {"wrist": "No check would clear this."}
    assert bench.wait(10) == "ready"
    assert (bench.wait(20), applied_ms(bench)) == ("blocked", 31)
    assert "Correct its latency_ms" in bench.reasons
