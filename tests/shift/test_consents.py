from datetime import timedelta

import pytest

from rigd.errors import RefusedError
from rigd.shift.gestures import Gesture
from rigd.shift.shift_log import Ended, ShiftLog, Started, entries_to_resume
from rigd.shift.status import status_of
from rigd.store.recalls import Recall, stand_in
from tests.shift.bench import Bench


@pytest.fixture
def bench():
    bench = Bench()
    bench.machine.start_shift("Ann", "C-1")
    bench.finish_check()
    return bench


def withdraw(bench, erase=True, **more):
    recall = Recall(
        id="r", at=bench.now.wall, by="lead", why="", consent="c-1", erase=erase, **more
    )
    bench.machine.consents.recalls = [recall]
    return bench.wait(0.25)


def test_a_withdrawal_ends_the_take_and_blocks_the_open_shift_until_another_takes_over(bench):
    take_id = bench.machine.start()
    assert withdraw(bench) == "blocked" and "was withdrawn" in bench.reasons
    assert bench.written.takes[take_id]["termination"] == "interrupted"
    for action in ("start", "fail_last"):
        bench.machine.do_gesture(Gesture(action, bench.now.station_ns))
    assert (bench.wait(2), list(bench.written.takes), bench.written.labels) == (
        "blocked",
        [take_id],
        [],
    )
    bench.machine.hand_over("Bob", None)
    assert bench.written.takes[bench.machine.start()]["operator"] == "Bob"


@pytest.mark.parametrize("hands_over_first", [False, True])
def test_an_erasure_takes_the_task_that_its_operator_typed(bench, hands_over_first):
    bench.machine.set_task("fetch my insulin")
    if hands_over_first:
        bench.machine.hand_over("Bob", "C-2")
    withdraw(bench)
    bench.machine.hand_over("Bob", "C-2")
    assert bench.written.takes[bench.machine.start()]["task"] == ""
    assert "insulin" not in str(status_of(bench.machine))


@pytest.mark.parametrize(("author", "erase"), [(("Bob", "C-2"), True), (("Ann", "C-1"), False)])
def test_a_task_outlasts_anothers_erasure_and_a_mere_recall(bench, author, erase):
    bench.machine.hand_over(*author)
    bench.machine.set_task("lift")
    bench.machine.hand_over("Cy", None)
    withdraw(bench, erase)
    assert bench.written.takes[bench.machine.start()]["task"] == "lift"


def test_a_withdrawal_ends_a_check(bench):
    bench.machine.check(None)
    assert withdraw(bench) == "blocked"
    with pytest.raises(RefusedError, match="was withdrawn"):
        bench.machine.check(None)


@pytest.mark.parametrize("command", ["start_shift", "hand_over"])
@pytest.mark.parametrize("is_erased", [False, True])
def test_an_operator_who_gives_no_reference_is_held_to_their_last(bench, command, is_erased):
    if is_erased:
        erased = {"operator": stand_in("Ann"), "consent": stand_in("C-1")}
        bench.written.entries[0] = bench.written.entries[0].model_copy(update=erased)
    bench.machine.hand_over("Bob", None)
    bench.restart()
    withdraw(bench, also_operator=stand_in("Annie"))
    begin = getattr(bench.machine, command)
    for operator, consent in [("ann ", None), ("Annie", None), ("Cy", " C-1")]:
        with pytest.raises(RefusedError, match="was withdrawn"):
            begin(operator, consent)
    assert bench.machine.shifts.open_shift().operator == "Bob"
    begin("Ann", "C-2")
    begin("Ann", None)


def test_unreadable_recalls_stop_only_those_who_have_a_reference(bench):
    bench.machine.consents.problem = "r.json is damaged."
    assert bench.wait(0.25) == "blocked" and "r.json" in bench.reasons
    bench.machine.hand_over("Bob", None)
    assert bench.machine.state == "ready"


def test_a_reference_is_remembered_however_many_shifts_ago(bench, tmp_path):
    for day in range(40):
        at = bench.now.wall + timedelta(days=day)
        started = Started(at=at, shift="s", station="a", operator=f"op{day}", consent=f"C-{day}")
        lines = [entry.model_dump_json() for entry in (started, Ended(at=at))]
        (tmp_path / f"{day:02}.jsonl").write_text("\n".join(lines))
    shift_log = ShiftLog()
    for entry in entries_to_resume(sorted(tmp_path.iterdir())):
        shift_log.apply(entry)
    assert (shift_log.consents[stand_in("op0")], shift_log.shift) == ("C-0", None)
