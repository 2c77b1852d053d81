"""Keys in the console and the terminal, which the state machine obeys as it does a pedal."""

import pytest

from rigd.errors import RefusedError, RigdError
from rigd.shift.status import status_of
from tests.shift.bench import Bench


@pytest.fixture
def bench():
    bench = Bench()
    bench.begin_shift()
    return bench


def test_only_a_take_that_the_clock_ended_awaits_its_label_and_only_once(bench):
    take_id = bench.machine.start(duration_s=1)
    assert not status_of(bench.machine)["awaits_label"]
    bench.wait(2)
    assert status_of(bench.machine)["awaits_label"]
    bench.machine.do_action("failure")
    assert not status_of(bench.machine)["awaits_label"]
    with pytest.raises(RigdError, match="No take is being recorded"):
        bench.machine.do_action("success")
    assert bench.written.labels == [(take_id, "failure")]


def test_an_outcome_goes_to_the_take_in_progress_first(bench):
    bench.machine.start(duration_s=1)
    bench.wait(2)
    take_id = bench.machine.start()
    bench.machine.do_action("success")
    assert (bench.written.takes[take_id]["outcome"], bench.written.labels) == ("success", [])


def test_start_begins_a_check_only_where_one_is_due(bench):
    bench.free_bytes = 0
    assert bench.wait(1) == "blocked"
    assert not status_of(bench.machine)["check_is_due"]
    with pytest.raises(RefusedError, match="GB free"):
        bench.machine.do_action("start")
    bench.free_bytes = 10**12
    assert bench.jump(boot_id="another") == "blocked"
    assert status_of(bench.machine)["check_is_due"]
    bench.machine.do_action("start")
    assert bench.machine.state == "checking"
