"""Recalled, erased and excluded episodes leave a card's count and a family's hours."""

from datetime import timedelta

import pytest

from rigd.episode.durable import append_line
from rigd.episode.ids import new_id
from rigd.shift.cards.tally import TallyReader
from rigd.store.erasure.erase import erase_everywhere
from rigd.store.log import LabelChange
from rigd.store.recalling import issue
from rigd.store.recalls import Recall
from tests.shift.cards.test_tasks import CardBench


@pytest.fixture
def bench(tmp_path):
    """One take with no consent, and two with C-1. As after retention, none has a file."""
    bench = CardBench(tmp_path)
    bench.takes = [bench.record()]
    bench.machine.hand_over("bo", "C-1")
    bench.takes += [bench.record(), bench.record()]
    for entry in bench.written.entries:
        append_line(bench.store.shifts / f"{bench.takes[0].shift}.jsonl", entry.model_dump_json())
    return bench


def recall(bench, **criteria):
    made = Recall(id=new_id(bench.now.wall), at=bench.now.wall, by="lead", why="", **criteria)
    issue(bench.store, made)
    bench.wait(0)
    return made


def test_each_criterion_takes_its_episodes_out_until_it_is_lifted(bench):
    last = bench.takes[-1]
    (hours,) = TallyReader(bench.store).read().hours.values()
    for criteria, left in [
        ({"consent": "c-1"}, 1),
        ({"station": last.station, "rig_revision": last.rig_revision}, 0),
        ({"station": last.station, "rig_revision": last.rig_revision + 1}, 3),
        ({"since": last.started_at - timedelta(seconds=1)}, 2),
    ]:
        made = recall(bench, **criteria)
        assert bench.card["done"] == left
        assert sum(TallyReader(bench.store).read().hours.values()) == pytest.approx(
            hours * left / 3
        )
        recall(bench, lifts=made.id)
        assert bench.card["done"] == 3


def test_erased_episodes_stay_out_when_the_logs_no_longer_name_the_consent(bench):
    erase_everywhere([bench.store], recall(bench, consent="C-1", erase=True))
    assert "C-1" not in next(bench.store.shifts.iterdir()).read_text()
    assert list(TallyReader(bench.store).read().counts.values()) == [True, False, False]


def test_exclusions_and_mended_consents_count(bench):
    first = bench.takes[0].id
    for labels, done in [
        ({"excluded": "dark"}, 2),
        ({"excluded": None}, 3),
        ({"consent": "C-2"}, 3),
    ]:
        bench.store.add_labels(first, LabelChange(**labels), by="lead")
        bench.wait(0)
        assert bench.card["done"] == done
    bench.store.add_labels(first, LabelChange(consent="C-3"), by="lead")
    recall(bench, consent="C-2")
    assert bench.card["done"] == 2
