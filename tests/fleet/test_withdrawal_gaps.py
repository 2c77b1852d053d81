"""A withdrawal is complete, or it says what remains and exits 1."""

import errno
from datetime import timedelta

import pytest

from rigd.config.station import load_station
from rigd.episode.ids import time_of
from rigd.fleet.offload.run import Offload
from rigd.store.backends import Folder
from rigd.store.backends.backend import Pace
from rigd.store.lock import hold_store
from rigd.store.store import TAKE_JOURNAL, Store
from tests.episode.takes import TINY, journal
from tests.fleet.people import (
    ERASE,
    HERS,
    HIS,
    files_in,
    leaks,
    log_shift,
    recall_id,
)
from tests.fleet.stores import Shelf, damage, ids_of, rigd, usable


@pytest.mark.parametrize(
    "typed", ["cq-0192", " CQ\N{NON-BREAKING HYPHEN}0192\u200b", "\uff23\uff31\uff0d0192"]
)
def test_a_reference_is_the_same_however_it_is_typed(shelf, typed):
    paths, kept = [shelf.add(consent=typed), shelf.add(**HERS)], shelf.add(consent="CQ-0193")
    run = shelf.rigd("recall", "--consent", typed, "--erase", "--yes", "--json")
    assert run.json["episodes"] == ids_of(*paths) and Store(shelf.root).episodes() == [kept]


@pytest.mark.parametrize(
    ("near", "erase"), [("CQ0192", ()), ("cq 192", ("--erase",)), ("CQ_01_92", ())]
)
def test_a_near_miss_exits_1_until_it_is_recalled_too(shelf, near, erase):
    shelf.add(**HERS)
    missed = shelf.add(consent=near)
    run = shelf.rigd("recall", "--consent", "CQ-0192", "--yes", *erase)
    assert run.status == 1 and f"'{near}'" in run.err and "not complete" in run.out
    assert usable(shelf.root) == [missed.stem]
    assert shelf.rigd("recall", "--consent", near, "--yes", *erase).status == 0


def test_her_takes_that_name_no_consent_exit_1_until_they_go_too(shelf):
    log_shift(shelf, (HERS, "a", "a"), ({"operator": "zoë quarry"}, "b", "b"))
    shelf.add(**HERS)
    bare, others = shelf.add(operator="zoë quarry"), shelf.add(operator="Bo")
    for _ in range(2):
        run = shelf.rigd("recall", *ERASE)
        assert run.status == 1 and bare.stem in run.err and others.stem not in run.err
    assert shelf.rigd("recall", *ERASE, "--also-operator", "Zoë Quarry").status == 0
    assert Store(shelf.root).episodes() == [others] and leaks(files_in(shelf.root)) == []


def test_a_namesake_keeps_their_log_their_pictures_and_their_signature(shelf):
    log = log_shift(shelf, (HERS, "a", "a"), ({"operator": HERS["operator"]}, "stack", "a bench"))
    shelf.add(**HERS)
    bare = shelf.add(operator=HERS["operator"])
    shelf.rigd("label", bare.stem, "--notes", "mine", "--by", HERS["operator"])
    before = log.read_text().splitlines()[2:], files_in(shelf.root / "labels")
    assert shelf.rigd("recall", *ERASE).status == 1
    assert (log.read_text().splitlines()[2:], files_in(shelf.root / "labels")) == before
    assert [view.read_text() for view in shelf.root.rglob("*.png")] == ["a bench"]


def test_an_unfinished_take_that_cannot_be_read_exits_1(shelf):
    shelf.add(**HERS)
    take_id = journal(shelf.root, 0.1, cameras={"top": TINY}, stop=False, **HERS)
    damage(Store(shelf.root).journals / take_id / TAKE_JOURNAL, 40)
    run = shelf.rigd("recall", *ERASE)
    assert run.status == 1 and take_id in run.err


def test_a_withdrawal_that_fits_nothing_exits_1_and_holds(shelf):
    shelf.add(**HIS)
    for _ in range(2):
        run = shelf.rigd("recall", *ERASE)
        assert run.status == 1 and "Nothing here has the consent" in run.err
    assert shelf.add(**HERS).stem not in usable(shelf.root)
    assert "is empty" in shelf.rigd("recall", "--consent", " ", "--yes").err


def test_copies_that_it_does_not_reach_exit_1(shelf, nas, tmp_path):
    (stick := tmp_path / "stick").mkdir()
    path = shelf.add(**HERS)
    shelf.rigd("offload", stick, "--init"), shelf.rigd("offload")
    away = nas.rename(tmp_path / "away")
    run = shelf.rigd("recall", *ERASE)
    assert run.status == 1 and str(stick) in run.err and "not be mounted" in run.err
    assert not path.exists()
    away.rename(nas)
    assert shelf.rigd("offload", stick).status == shelf.rigd("offload").status == 0
    assert shelf.rigd("recall", *ERASE).status == 0 and leaks(files_in(tmp_path)) == []


def test_a_take_that_a_daemon_holds_exits_1(shelf, monkeypatch):
    monkeypatch.setattr("rigd.store.erasure.unfinished.FILING_S", 0)
    takes = [journal(shelf.root, 0.1, cameras={"top": TINY}, stop=False, **w) for w in (HERS, HIS)]
    with hold_store(shelf.root):
        run = shelf.rigd("recall", *ERASE)
    assert run.status == 1 and takes[0] in run.err and takes[1] not in run.err
    assert shelf.rigd("recall", *ERASE).status == 0 and Store(shelf.root).unfinished() == takes[1:]


def test_a_deletion_that_is_refused_is_told_and_tried_again(shelf, nas, monkeypatch):
    def only_here(place, key):
        if place.root == nas:
            raise PermissionError(errno.EACCES, "Permission denied")
        erase(place, key)

    shelf.add(**HERS), shelf.rigd("offload")
    new, erase = shelf.add(**HIS), Folder.erase
    with monkeypatch.context() as patch:
        patch.setattr(Folder, "erase", only_here)
        for run in (shelf.rigd("recall", *ERASE), shelf.rigd("offload")):
            assert run.status == 1 and "not finished" in run.err
    assert usable(nas) == [new.stem]
    assert shelf.rigd("offload").status == 0 and leaks(files_in(nas)) == []


def test_a_broken_recall_at_the_destination_stops_neither_erasing_nor_copying(shelf, nas):
    shelf.add(**HERS), shelf.rigd("offload")
    Folder(nas).write("recalls/notes.json", b"{")
    run = shelf.rigd("recall", *ERASE)
    assert run.status == 1 and "notes.json" in run.err and leaks(files_in(shelf.root)) == []
    his = shelf.add(**HIS)
    assert shelf.rigd("offload").status == 1 and leaks(files_in(nas)) == []
    assert [path.name for path in nas.rglob("*.h5")] == [his.name]


def test_it_exits_1_until_every_station_with_a_part_has_erased(shelf, nas, tmp_path, originals):
    other, stranger = (Shelf(tmp_path / name, originals) for name in ("other", "stranger"))
    other.configure(offload={"to": str(nas)})  # It has this station's name, too.
    stranger.configure(name="stranger", offload={"to": str(nas)})
    for each in (shelf, other):
        log_shift(each, (HERS, "a", "a")), each.add(**HERS), each.rigd("offload")
    stranger.add(station="stranger", **HIS), stranger.rigd("offload")
    for _ in range(2):
        run = shelf.rigd("recall", *ERASE)
        assert run.status == 1 and run.err.count("has not said") == 1
        assert f"--confirm {recall_id(nas)}" in run.err and other.rigd("offload").status == 1
    assert shelf.rigd("offload").status == 0
    assert other.rigd("recall", "--confirm", recall_id(nas), "--yes").status == 0
    assert other.rigd("offload").status == shelf.rigd("recall", *ERASE).status == 0
    assert rigd("recall", nas, *ERASE).status == 0 and leaks(files_in(tmp_path)) == []


def test_a_withdrawal_that_erases_nothing_reaches_the_destination_or_exits_1(shelf, nas):
    shelf.add(**HERS), shelf.add(**HIS), shelf.rigd("offload")
    assert shelf.rigd("recall", "--consent", HERS["consent"]).status == 0 and len(usable(nas)) == 1
    nas.rename(nas.with_name("away"))
    assert shelf.rigd("recall", "--consent", HIS["consent"]).status == 1 and not usable(shelf.root)


def test_takes_that_began_after_it_are_spared_until_it_is_repeated(shelf, nas):
    shelf.add(**HERS), shelf.rigd("recall", *ERASE)
    later = shelf.add(at=time_of(recall_id(nas)) + timedelta(milliseconds=2), **HERS)
    run = shelf.rigd("offload")
    assert run.status == 1 and later.stem in run.err and later.exists()
    assert not list(nas.rglob("*.h5")) and not usable(shelf.root)
    assert shelf.rigd("recall", *ERASE).status == shelf.rigd("offload").status == 0
    assert not later.exists()


def test_an_episode_that_was_being_sent_is_erased_by_the_same_offload(shelf, nas):
    def owner_erases(size):
        if not (nas / "recalls").exists():
            assert shelf.rigd("recall", *ERASE).status == 0

    shelf.add(megabytes=1, **HERS)
    Offload(load_station(shelf.config), Store(nas), Pace(owner_erases)).run()
    assert leaks(files_in(nas)) == []


def test_a_station_file_that_only_lies_in_the_store_runs_no_plugin(shelf, nas, tmp_path):
    shelf.add(**HERS), shelf.rigd("offload")
    (shelf.root / "theirs.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w').close()")
    shelf.configure(plugins=["theirs.py"], gates={"their_gate": {}}, offload={"to": str(nas)})
    assert rigd("recall", shelf.root, *ERASE).status == 0 and not list(nas.rglob("*.h5"))
    assert not (tmp_path / "ran").exists()
