"""What the operator sees of a take whose verdict is changed by later evidence."""

from rigd.episode.durable import append_line
from rigd.episode.records import LateIncident, TakeSpan
from rigd.gates.recording import Incident
from rigd.shift.cards.dealing import Deal
from rigd.shift.cards.tally import Judged, Stopped, TallyReader, log_of
from rigd.shift.status import status_of
from rigd.shift.takes import Take
from rigd.store.amending import histories_of
from tests.shift.bench import Bench
from tests.store.slips import Shift

DEALT = {"card": "cup", "family": None, "deal": Deal("", {}), "duration_s": 8, "outcome": "success"}


def test_cards_and_the_status_follow_a_rescue_and_a_late_knock(tmp_path, tmp_path_factory):
    shift, machine = Shift(tmp_path, tmp_path_factory.getbasetemp()), Bench().machine
    tallies, counts = TallyReader(shift.store), []
    for _ in range(3):
        filed, take_id = shift.take(22), shift.ids[-1]
        take = Take(TakeSpan(take_id, 0, 0), None, 0, "filed", "success", "operator", filed=filed)
        machine.takes.recent.append(take)
        notes = Stopped(episode=take_id, **DEALT), Judged(episode=take_id, saved=filed["saved"])
        for note in notes:
            append_line(log_of(shift.store), note.model_dump_json())
        counts.append(len(tallies.read().successes.get("cup", ())))
    assert counts == [0, 0, 3]
    machine.takes.follow_labels(histories_of(shift.store, shift.ids))
    listed = status_of(machine)["episodes"]
    assert [(each["saved"], each["reason"]) for each in listed] == [(True, None)] * 3

    knock = Incident(0, "top", "moved", "Camera top has moved.")
    shift.retimer.go_back([LateIncident(knock, 1 << 62, "boot")])
    for _ in range(2):
        machine.takes.follow_labels(histories_of(shift.store, shift.ids))
    told = [each for each in machine.announcer.recent if "now refused" in each["text"]]
    assert [each["episode"] for each in told] == shift.ids and not tallies.read().successes
