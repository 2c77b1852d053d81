"""An erasure that comes from the destination waits, and a forged one destroys nothing."""

import json

from rigd.store.backends import Folder
from rigd.store.log import LabelChange
from rigd.store.store import Store
from tests.fleet.people import (
    ERASE,
    HERS,
    HIS,
    files_in,
    forge,
    leaks,
    let_a_week_pass,
    log_shift,
    recall_id,
)
from tests.fleet.stores import Shelf, rigd, usable


def test_an_erasure_from_the_destination_stops_exports_at_once_and_waits_a_week(shelf, nas):
    path = shelf.add(**HERS)
    shelf.rigd("offload")
    name = forge(nas)
    shelf.configure(offload={"to": str(nas), "keep_days": 0})
    for _ in range(2):
        run = shelf.rigd("offload")
        assert run.status == 1 and f"--confirm {name}" in run.err
    assert path.exists() and len(list(nas.rglob("*.h5"))) == 1 and usable(shelf.root) == []
    assert "waits" in shelf.rigd("recall").out
    assert 'rigd_erasures_waiting{station="station"} 1' in shelf.rigd("metrics").out
    let_a_week_pass(shelf)
    run = shelf.rigd("offload", "--json")
    assert run.json["erased"] == 1 and "Erased here" in run.err
    assert leaks(files_in(shelf.root)) == leaks(files_in(nas)) == []
    forge(nas, consent=None, erase=False, lifts=name)
    shelf.rigd("offload")
    assert recall_id(shelf.root) == name and shelf.rigd("recall", "--lift", name).status == 2


def test_a_false_erasure_is_lifted_and_the_destination_is_made_whole(shelf, nas):
    log = log_shift(shelf, (HERS, "a", "a"))
    path = shelf.add(**HERS)
    shelf.rigd("label", path.stem, "--task", "lift it"), shelf.rigd("snapshot", "--name", "v1")
    shelf.rigd("offload")
    rigd("recall", nas, *ERASE), shelf.rigd("offload")
    assert shelf.rigd("recall", "--lift", recall_id(nas)).status == 0
    let_a_week_pass(shelf)
    assert shelf.rigd("offload", "--json").json["copied"] == 1
    assert usable(shelf.root) == usable(nas) == rigd("ls", nas, "--json", "--task", "lift it").ids
    assert usable(nas) == [path.stem] and not list((nas / "tombstones").iterdir())
    for key in (f"shifts/{log.name}", "snapshots/v1.json"):
        assert (nas / key).read_text() == (shelf.root / key).read_text()


def test_a_person_who_is_marked_while_a_false_erasure_waits_is_not_forgotten(shelf, nas):
    path = shelf.add(**HERS)
    shelf.rigd("offload")
    name = forge(nas)
    assert rigd("label", nas.joinpath(*path.parts[-3:]), "--person").status == 0
    shelf.rigd("offload"), shelf.rigd("recall", "--lift", name)
    assert shelf.rigd("offload").status == 0 and path.exists() and usable(shelf.root) == []


def test_a_tombstone_at_the_destination_takes_no_labels_of_another_person(shelf, nas):
    shelf.add(**HERS)
    his = shelf.add(**HIS)
    shelf.rigd("label", his.stem, "--person"), shelf.rigd("offload"), shelf.rigd("recall", *ERASE)
    stone = json.dumps({"recall": recall_id(nas)}).encode()
    Folder(nas).write(f"tombstones/{his.stem}.json", stone)
    assert shelf.rigd("recall", *ERASE).status == 0
    assert usable(shelf.root) == [] and nas.joinpath(*his.parts[-3:]).exists()


def test_an_offload_reads_the_store_no_more_often_for_many_erasures(shelf, nas, monkeypatch):
    shelf.add(**HIS), log_shift(shelf, (HIS, "a", "a"))
    read, keys, counts = Folder.read, [], []
    monkeypatch.setattr(Folder, "read", lambda place, key: keys.append(key) or read(place, key))
    for numbers in (range(1), range(1, 5)):
        for number in numbers:
            forge(nas, consent=f"X-{number}")
        shelf.rigd("offload"), keys.clear(), shelf.rigd("offload")
        counts.append(sum(key.startswith("shifts/") for key in keys))
    assert counts[0] == counts[1] > 0


def test_a_station_with_no_part_in_it_never_erases_for_a_stranger(shelf, nas, tmp_path, originals):
    other = Shelf(tmp_path / "other", originals)
    other.add(**HERS), other.rigd("offload", nas)
    forge(nas)
    assert shelf.rigd("offload").status == 0
    let_a_week_pass(shelf)
    assert shelf.rigd("offload").status == 0 and len(list(nas.rglob("*.h5"))) == 1


def test_a_recall_cannot_name_another_file(shelf, nas):
    forge(nas, id="../station.toml")
    before, run = shelf.config.read_text(), shelf.rigd("offload")
    assert run.status == 1 and "not named after" in run.err and shelf.config.read_text() == before


def test_a_station_learns_of_a_consent_that_was_mended_and_erased_at_the_destination(shelf, nas):
    path = shelf.add(operator=HERS["operator"])
    shelf.rigd("offload")
    rigd("label", path.stem, "--consent", HERS["consent"], "--store", nas)
    rigd("recall", nas, *ERASE)
    run = shelf.rigd("offload")
    assert run.status == 1 and "Its episodes here, 1," in run.err and path.exists()
    assert usable(shelf.root) == [] and not list(nas.rglob("*.h5"))
    let_a_week_pass(shelf)
    assert shelf.rigd("offload", "--json").json["erased"] == 1
    assert leaks(files_in(shelf.root)) == leaks(files_in(nas)) == []


def test_a_label_from_the_destination_erases_nothing_that_nobody_was_asked_about(shelf, nas):
    shelf.add(**HERS)
    his = shelf.add(**HIS)
    shelf.rigd("offload"), shelf.rigd("recall", *ERASE)
    Store(nas).add_labels(his.stem, LabelChange(consent=HERS["consent"]), by="x")
    for _ in range(2):
        run = shelf.rigd("offload")
        assert run.status == 1 and "only a label" in run.err and his.exists()
    assert usable(shelf.root) == []
    assert shelf.rigd("recall", *ERASE).status == 0 and not his.exists()
