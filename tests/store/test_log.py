"""Label logs: the latest entry wins, whatever befalls the files."""

import shutil
from datetime import UTC, datetime

import pytest

import rigd
from rigd.episode.meta import Labels
from rigd.store import log
from rigd.store.backends import folder
from rigd.store.relabel import relabel
from rigd.store.store import Store
from tests.episode.takes import journal
from tests.fleet.stores import rigd as run


@pytest.fixture
def path(shelf):
    return shelf.add()


def label(path, changes, paraphrases, by):
    store = Store.holding(path)
    relabel({store: [store.find(path.stem)]}, changes, paraphrases=paraphrases, by=by)


def meta_of(path):
    with rigd.open_episode(path) as episode:
        return episode.meta


def test_the_latest_labels_win_and_the_file_never_changes(path, tmp_path):
    before = path.read_bytes()
    label(path, {"outcome": "failure", "failure_class": "collision"}, ["one"], by="a")
    label(path, {"task": "把方块放进碗里\n<b>"}, ["two", "one"], by="b")
    meta = meta_of(path)
    assert (meta["outcome"], meta["failure_class"]) == ("failure", "collision")
    assert (meta["task"], meta["paraphrases"]) == ("把方块放进碗里\n<b>", ["one", "two"])
    label(path, {"outcome": "success"}, [], by="a")
    assert (meta_of(path)["outcome"], meta_of(path)["failure_class"]) == ("success", None)
    assert path.read_bytes() == before
    assert meta_of(shutil.copy(path, tmp_path))["task"] == "put the block in the bowl"


def test_a_writer_whose_clock_is_behind_still_has_the_last_word(path, monkeypatch):
    store = Store.holding(path)
    store.add_labels(path.stem, Labels(notes="first"), by="a")

    class Behind(datetime):
        @classmethod
        def now(cls, tz):
            return datetime(2001, 1, 1, tzinfo=UTC)

    monkeypatch.setattr(log, "datetime", Behind)
    monkeypatch.setattr(folder, "_machine_name", lambda: "0")
    store.add_labels(path.stem, Labels(notes="second"), by="b")
    assert len(list(store.labels.rglob("*.jsonl"))) == 2
    assert meta_of(path)["notes"] == "second"


def test_a_torn_line_and_a_copied_log_do_no_harm(path):
    store = Store.holding(path)
    store.add_labels(path.stem, Labels(notes="kept"), by="a")
    (log,) = store.labels.rglob("*.jsonl")
    shutil.copy(log, log.with_name("copy.jsonl"))
    with log.open("ab") as file:
        file.write(b'{"episode": "2026')
    store.add_labels(path.stem, Labels(outcome=None), by="a")
    assert len(store.history(path.stem)) == 2
    assert (meta_of(path)["notes"], meta_of(path)["outcome"]) == ("kept", None)


def test_a_second_review_changes_nothing(path):
    Store.holding(path).add_labels(path.stem, Labels(outcome="failure"), by="b", second_review=True)
    assert meta_of(path)["outcome"] == "success"


def test_one_mistake_labels_none_of_many(path, tmp_path):
    lone = shutil.copy(path, tmp_path)
    assert "not in a store" in run("label", path, lone, "--notes", "x").err
    with pytest.raises(rigd.RigdError, match="Did you mean 'collision'"):
        label(path, {"outcome": "failure", "failure_class": "Colision"}, [], by="a")
    with pytest.raises(rigd.RigdError, match="Only a failure has a class"):
        label(path, {"failure_class": "collision"}, [], by="a")
    with pytest.raises(rigd.RigdError, match="may not be empty"):
        label(path, {}, [" "], by="a")
    assert not Store.holding(path).labels.exists()


def test_last_is_never_the_take_before_one_that_is_being_filed(path):
    store, later = Store.holding(path), datetime(2030, 1, 1, tzinfo=UTC)
    journal(store.root, 0.1, stop=False, started_at=later)
    assert store.find("last") == store.key_of(path.stem)
    take_id = journal(store.root, 0.1, started_at=later)
    for typed in ("last", take_id):
        with pytest.raises(rigd.RigdError, match=f"{take_id} is not filed yet"):
            store.find(typed)
