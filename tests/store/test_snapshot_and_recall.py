import hashlib
import json
import shutil
from collections import Counter
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

from rigd import open_episode
from rigd.config.station import station_from
from rigd.console.review.review_store import ReviewStore
from rigd.episode.meta import Labels
from rigd.errors import RigdError
from rigd.store.opening import open_catalog
from rigd.store.store import Store
from rigd_calib.model import Calibration
from rigd_drivers.sim.calibration import nominal_calibration
from tests.episode.takes import TINY, record
from tests.fleet.stores import MORNING, ids_of, rigd


def usable(address):
    return open_catalog(str(address)).for_training().episodes


def usable_ids(address):
    return [episode.id for episode in usable(address)]


def freeze(shelf, name, *options):
    return shelf.rigd("snapshot", "--name", name, "--json", *options).json


def test_a_snapshot_stays_as_it_was(shelf, tmp_path):
    paths = [shelf.add(), shelf.add()]
    shelf.add("refused")
    made = freeze(shelf, "v1")
    assert freeze(shelf, "again")["sha256"] == made["sha256"]
    shelf.add()
    Store(shelf.root).add_labels(paths[0].stem, Labels(outcome="failure", task="x"), by="lead")
    lone = shutil.copy(made["path"], tmp_path)
    for episodes in (usable(made["path"]), usable(lone)):
        assert [each.id for each in episodes] == ids_of(*paths)
        assert episodes[0].labels["task"] == "put the block in the bowl"
        assert episodes[0].sha256 == hashlib.sha256(paths[0].read_bytes()[512:]).hexdigest()
    assert freeze(shelf, "v2")["sha256"] != made["sha256"]
    for name, said in (("v1", "never changes"), ("../up", "cannot name")):
        assert said in shelf.rigd("snapshot", "--name", name).err
    assert "three shares" in shelf.rigd("snapshot", "--split", "80,nan,10").err


def test_a_snapshot_notices_what_changed_under_it(shelf):
    first, _ = shelf.add(), shelf.add()
    freeze(shelf, "v1")
    file = shelf.root / "snapshots" / "v1.json"
    first.write_bytes(bytes(32) + first.read_bytes()[32:])
    shutil.rmtree(shelf.root / "index")
    with pytest.raises(RigdError, match="not the file"):
        usable(file)
    first.unlink()
    with pytest.raises(RigdError, match="lacks 1"):
        usable(file)
    file.write_text(file.read_text().replace('"train"', '"test"'))
    with pytest.raises(RigdError, match="edited"):
        usable(file)


def test_splits_are_whole_shifts_that_never_change_sides(shelf):
    for number in range(20):
        shelf.add(shift=f"s{number // 2}", held_out=number == 0)
    before = usable(freeze(shelf, "v1")["path"])
    assert Counter(each.split for each in before) == {"train": 16, "validation": 2, "test": 2}
    assert len({(each.shift, each.split) for each in before}) == 10 and before[1].split == "test"
    for number in range(3):
        shelf.add(shift=f"new{number}")
    after = usable(freeze(shelf, "v2", "--split", "10/45/45")["path"])
    assert [each.split for each in after[:20]] == [each.split for each in before]
    assert {each.split for each in after[20:]} == {"validation", "test"}


def test_each_criterion(shelf):
    a = shelf.add(station="a", consent="c-1")
    b = shelf.add(station="a", rig_revision=2)
    c = shelf.add(station="b", rig_revision=2, at=MORNING + timedelta(days=1))
    table = {"cameras": {"top": TINY}, "arms": {"main": {"driver": "sim"}}}
    nominal = nominal_calibration(station_from(table, shelf.config).devices)
    calibration = Calibration.model_validate(nominal)
    later = MORNING + timedelta(days=2)
    d = record(shelf.root, cameras={"top": TINY}, calibration=calibration, started_at=later)
    for options, expected in [
        (["--station", "a"], [a, b]),
        (["--station", "a", "--rig-revision", 2], [b]),
        (["--consent", "c-1"], [a]),
        (["--since", "2026-03-03", "--until", "2026-03-03"], [c]),
        (["--calibration", calibration.content_hash[:6]], [d]),
    ]:
        found = shelf.rigd("recall", "--dry-run", "--json", *options).json
        assert found["episodes"] == ids_of(*expected), options
    assert "Did you mean 'c-1'" in shelf.rigd("recall", "--consent", "C1").err
    assert "Add --station" in shelf.rigd("recall", "--rig-revision", 2).err
    assert "Add --consent" in shelf.rigd("recall", "--station", "a", "--erase").err
    assert shelf.rigd("recall", "--json").json == []


def test_a_recall_holds_for_snapshots_and_latecomers_until_lifted(shelf):
    bad, good = shelf.add(station="a"), shelf.add(station="b")
    frozen = freeze(shelf, "v1")["path"]
    freeze(shelf, "clean", "--station", "b")
    recall = shelf.rigd("recall", "--station", "a", "--why", "loose mount", "--json").json
    assert recall["snapshots"] == {"v1": 1}
    shelf.add(station="a")
    mended = shelf.add(station="a", at=datetime.now(UTC) + timedelta(seconds=1))
    assert usable_ids(shelf.root) == ids_of(good, mended) and usable_ids(frozen) == [good.stem]
    (current,) = open_catalog(str(shelf.root)).current_rows(ids_of(bad, good))
    assert (current.id, current.recalled) == (bad.stem, recall["id"])
    shown = shelf.rigd("show", bad.stem, "--json").json
    assert (shown["saved"], shown["recalled"]) == (True, recall["id"])
    assert "saved, recalled" in shelf.rigd("show", bad.stem).out
    for path, expected in ((bad, recall["id"]), (good, None)):
        with open_episode(path) as episode:
            assert episode.recalled == expected and episode.verdict["saved"]
        assert ReviewStore(Store(shelf.root)).details(path.stem)["recalled"] == expected
    assert "loose mount" in shelf.rigd("recall").out and "recalled" in shelf.rigd("ls").out
    assert shelf.rigd("recall", "--lift", recall["id"]).status == 0
    assert len(usable(shelf.root)) == 4
    file = shelf.root / "recalls" / f"{recall['id']}.json"
    for text in (json.dumps(json.loads(file.read_text()) | {"erase": True}), "{"):
        file.write_text(text)
        with pytest.raises(RigdError, match="not a recall"):
            usable(shelf.root)


def test_a_person_who_is_noticed_later_leaves_a_snapshots_exports(shelf):
    known, noticed, clear = (shelf.add() for _ in range(3))
    seen = Labels(person_in_view=True, notes="That is Bo")
    Store(shelf.root).add_labels(known.stem, seen, by="lead")
    file = freeze(shelf, "v1", "--with-people")["path"]
    Store(shelf.root).add_labels(noticed.stem, seen, by="lead")
    assert usable_ids(file) == ids_of(clear) and "That is Bo" not in Path(file).read_text()
    assert len(open_catalog(file).for_training(with_people=True).episodes) == 3


def test_a_recall_says_what_it_narrowly_misses(shelf):
    exact, _ = shelf.add(station="cell-04"), shelf.add(station="Cell 4")
    run = shelf.rigd("recall", "--station", "cell-04", "--json")
    assert run.json["episodes"] == [exact.stem] and "'Cell 4'" in run.err
    backwards = ("--since", "2026-03-04", "--until", "2026-03-01")
    assert "Swap" in shelf.rigd("recall", *backwards).err
    assert "whole hash" in shelf.rigd("recall", "--calibration", "3fa08b", "--yes").err
    assert len(shelf.rigd("recall", "--json").json) == 1


def test_a_recall_that_would_do_nothing_is_not_made(shelf, tmp_path):
    shelf.add(station="a")
    (wrong := tmp_path / "wrong").mkdir()
    assert "Check its name" in rigd("recall", wrong, "--consent", "c", "--erase", "--yes").err
    assert "--yes" in shelf.rigd("recall", "--station", "a", "--rig-revision", 7).err
    assert not list(tmp_path.rglob("recalls"))


def test_a_damaged_snapshot_does_not_stand_in_a_recalls_way(shelf):
    shelf.add(station="a")
    freeze(shelf, "good")
    (shelf.root / "snapshots" / "bad.json").write_text("{")
    run = shelf.rigd("recall", "--station", "a", "--json")
    assert run.json["snapshots"] == {"good": 1} and "bad.json" in run.err
