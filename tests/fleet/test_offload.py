"""To a mounted folder. test_bucket.py has what is special to S3."""

import fcntl
import json
import os
import shutil
import subprocess
import sys
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import pytest

from rigd.config.station import load_station
from rigd.episode.meta import Labels
from rigd.fleet.heartbeat import heartbeats_in
from rigd.fleet.offload.run import Offload, throttle
from rigd.store.backends.backend import Pace
from rigd.store.index import building
from rigd.store.opening import open_catalog
from rigd.store.store import Store
from tests.fleet.stores import NOT_IDLE, Shelf, damage, ids_of, rigd, usable


def copy_of(path, nas):
    return nas.joinpath(*path.parts[-3:])


def aged(shelf, kind, days):
    at = datetime.now(UTC) - timedelta(days=days)
    path = shelf.add(kind, at=at)
    os.utime(path, (at.timestamp(), at.timestamp()))
    return path


def test_the_copy_is_a_store_that_its_manifests_describe(shelf, nas, monkeypatch):
    paths = [shelf.add(), shelf.add("refused")]
    Store(shelf.root).add_labels(paths[0].stem, Labels(task="lift it"), by="lead")
    assert shelf.rigd("offload", "--json").json["copied"] == 2
    assert all(copy_of(path, nas).read_bytes() == path.read_bytes() for path in paths)
    assert shelf.rigd("offload", "--json").json["copied"] == 0
    monkeypatch.delattr(building, "read_facts")
    assert rigd("ls", nas, "--json", "--task", "lift it").ids == [paths[0].stem]
    copy_of(paths[1], nas).unlink()
    assert shelf.rigd("offload", "--json").json["copied"] == 1


def test_an_empty_mount_point_gets_nothing(shelf, nas):
    path = aged(shelf, "saved", 9)
    shelf.configure(offload={"to": str(nas), "keep_days": 0})
    shutil.rmtree(nas)
    assert shelf.rigd("offload").status == 2 and not nas.exists()
    nas.mkdir()
    run = shelf.rigd("offload")
    assert run.status == 2 and "may not be mounted" in run.err
    assert not list(nas.iterdir()) and path.exists()
    assert "in the store itself" in shelf.rigd("offload", shelf.root / "x", "--init").err


def test_retention(shelf, nas, tmp_path):
    old, young = aged(shelf, "saved", 3), aged(shelf, "saved", 1)
    old_refused, young_refused = aged(shelf, "refused", 8), aged(shelf, "refused", 6)
    wrong_clock = shelf.add("refused", at=datetime(2001, 1, 1, tzinfo=UTC))
    assert shelf.rigd("offload", "--json").json["deleted"] == 0
    shelf.configure(offload={"to": str(nas), "keep_days": 2})
    (tmp_path / "stick").mkdir()
    assert shelf.rigd("offload", tmp_path / "stick", "--init", "--json").json["deleted"] == 0
    whole = old.read_bytes()
    damage(copy_of(old, nas))
    assert shelf.rigd("offload", "--json").json["deleted"] == 2
    assert copy_of(old, nas).read_bytes() == whole
    assert shelf.rigd("ls", "--json").ids == ids_of(wrong_clock, young_refused, young)
    assert len(rigd("ls", nas, "--json").ids) == 5
    log = map(json.loads, (shelf.root / "offload" / "log.jsonl").read_text().splitlines())
    deleted = [entry["key"].split("/")[-1] for entry in log if entry["event"] == "deleted"]
    assert deleted == [old_refused.name, old.name]
    shelf.configure(offload={"to": str(nas), "keep_refused_days": 6})
    assert "keep_refused_days" in shelf.rigd("offload").err


def test_nothing_is_deleted_on_the_word_of_a_bad_file(shelf, nas):
    rotten, linked, clashing = (aged(shelf, "saved", 3) for _ in range(3))
    shelf.rigd("offload")
    whole = rotten.read_bytes()
    damage(rotten)
    copy_of(linked, nas).unlink()
    copy_of(linked, nas).symlink_to(linked)
    copy_of(clashing, nas).write_bytes(whole)
    shelf.configure(offload={"to": str(nas), "keep_days": 0})
    run = shelf.rigd("offload")
    assert run.status == 1 and "checksum" in run.err and run.err.count("another file") == 2
    assert rotten.exists() and linked.exists() and clashing.exists()
    assert copy_of(rotten, nas).read_bytes() == copy_of(clashing, nas).read_bytes() == whole


@pytest.mark.parametrize("spoiled", [False, True])
def test_a_cut_copy_goes_on(shelf, nas, spoiled):
    path, station, spent = shelf.add(megabytes=2), load_station(shelf.config), []

    def cut(size):
        spent.append(size)
        if sum(spent) > 1 << 20:
            raise OSError

    with pytest.raises(OSError):
        Offload(station, Store(nas), Pace(cut)).run()
    assert rigd("ls", nas, "--json").json == []
    if spoiled:
        damage(next(nas.rglob("*.partial")))
    spent.clear()
    Offload(station, Store(nas), Pace(spent.append)).run()
    assert copy_of(path, nas).read_bytes() == path.read_bytes() and not list(nas.rglob("*.partial"))
    # The rest and the reading back; after a spoiled beginning, all of it once more.
    assert (sum(spent) < 1.5 * path.stat().st_size) != spoiled


def test_stations_on_cloned_machines_keep_each_others_labels(shelf, nas, tmp_path, originals):
    other = Shelf(tmp_path / "other", originals)
    for each, task in ((shelf, "a"), (other, "b"), (shelf, "c")):
        shutil.rmtree(each.root / "labels", ignore_errors=True)
        Store(each.root).add_labels(each.add().stem, Labels(task=task), by="lead")
        assert each.rigd("offload", nas).status == 0
    assert sorted(row["task"] for row in rigd("ls", nas, "--json").json) == ["a", "b", "c"]


def test_one_at_a_time(shelf, nas):
    with (shelf.root / "offload" / "lock").open() as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        assert "Another offload" in shelf.rigd("offload").err


def test_the_rate_holds_even_after_a_pause(monkeypatch):
    now_s = [0.0]
    clock = SimpleNamespace(
        monotonic=lambda: now_s[0], sleep=lambda s: now_s.append(now_s.pop() + s)
    )
    monkeypatch.setattr("rigd.fleet.offload.run.time", clock)
    spend = throttle(1000)
    now_s[0] += 60
    for _ in range(100):
        spend(50)
    assert now_s[0] == pytest.approx(65, abs=0.11)


def test_offload_settings_reach_no_episode(shelf):
    plain = load_station(shelf.config).model_dump(mode="json")
    shelf.configure(offload={"to": "s3://private", "endpoint": "http://127.0.0.1:1"})
    assert load_station(shelf.config).model_dump(mode="json") == plain


def test_a_broken_recall_does_not_spread_or_stop_the_copying(shelf, nas):
    path = shelf.add()
    (nas / "recalls").mkdir()
    (nas / "recalls" / "broken.json").write_text("{")
    (nas / "recalls" / "Thumbs.db").write_text("")
    run = shelf.rigd("offload")
    assert run.status == 1 and "broken.json" in run.err and "Thumbs" not in run.err
    assert copy_of(path, nas).exists() and not (shelf.root / "recalls").exists()
    (nas / "recalls" / "broken.json").unlink()
    assert shelf.rigd("offload").status == rigd("ls", nas).status == 0


def test_a_file_that_cannot_be_read_holds_back_no_other(shelf, nas):
    bad, good = shelf.add(), shelf.add()
    shelf.rigd("ls")
    bad.unlink()
    bad.mkdir()
    run = shelf.rigd("offload")
    assert run.status == 1 and bad.name in run.err and copy_of(good, nas).exists()


def test_a_stray_file_is_not_waiting(shelf, nas):
    path = shelf.add()
    shutil.copy(path, path.with_name("copy of it.h5"))
    assert "renamed" in shelf.rigd("offload").err
    assert heartbeats_in(Store(nas))["station"].oldest_waiting is None


def test_a_label_given_during_an_offload_goes_with_it(shelf, nas):
    path, station = shelf.add(), load_station(shelf.config)

    def reviewer(size):
        Store(shelf.root).add_labels(path.stem, Labels(outcome="failure"), by="lead")

    Offload(station, Store(nas), Pace(reviewer)).run()
    assert rigd("ls", nas, "--json").json[0]["outcome"] == "failure"


def test_keep_days_without_a_configured_destination_deletes_nothing(shelf, tmp_path):
    path = shelf.add()
    shelf.configure(offload={"keep_days": 0})
    (stick := tmp_path / "stick").mkdir()
    assert shelf.rigd("offload", stick, "--init", "--json").json["copied"] == 1 and path.exists()


def test_what_is_said_at_the_destination_returns_to_its_own_station(
    shelf, nas, tmp_path, originals
):
    other = Shelf(tmp_path / "other", originals)
    marked, failed, clear, foreign = shelf.add(), shelf.add(), shelf.add(), other.add()
    shelf.rigd("label", marked.stem, "--paraphrase", "here")
    shelf.rigd("offload"), other.rigd("offload", nas)
    shelf.rigd("label", marked.stem, "--paraphrase", "here again")
    rigd("label", copy_of(marked, nas), copy_of(foreign, nas), "--person", "--paraphrase", "there")
    for _ in range(2):
        assert shelf.rigd("offload").status == 0
        assert usable(shelf.root) == ids_of(failed, clear)
    rigd("label", copy_of(failed, nas), "--failure")
    shelf.rigd("offload")
    assert usable(shelf.root) == [clear.stem]
    for path in (marked, copy_of(marked, nas)):
        shown = rigd("show", path, "--json").json
        assert shown["meta"]["paraphrases"] == ["here", "here again", "there"]
        assert len(shown["history"]) == 3
    assert not [log for log in shelf.root.rglob("*.jsonl") if foreign.stem in log.read_text()]


def test_a_report_is_not_silent_on_what_retention_deleted(shelf, nas):
    pytest.importorskip("duckdb")
    shelf.configure(offload={"to": str(nas), "keep_days": 0})
    shelf.add(task="fold")
    shelf.rigd("offload")
    shelf.add(task="wipe")
    assert "Left out: 1 that the offload deleted here" in shelf.rigd("report", "--json").err


def test_no_command_is_silent_on_what_retention_deleted(shelf, nas):
    shelf.configure(offload={"to": str(nas), "keep_days": 0})
    folded, _ = shelf.add(task="fold"), shelf.add(task="lift", station="b")
    assert shelf.rigd("offload", "--json").json["deleted"] == 2
    assert "no episodes yet" not in shelf.rigd("ls").err
    new, note = (
        shelf.add(task="wipe"),
        "Left out: {} that the offload deleted here. The copies are in " + str(nas),
    )
    for command in (["ls"], ["ls", "--json"], ["snapshot"], ["rejudge"]):
        assert note.format(2) in shelf.rigd(*command).err, command
    assert note.format(1) in shelf.rigd("ls", "--task", "fold").err
    for options in (["--task", "wipe"], ["--refused"], ["--since", "2026-03-03"]):
        assert "deleted" not in shelf.rigd("ls", *options).err
    assert "deleted" not in rigd("ls", nas).err
    assert shelf.rigd("recall", "--station", "b").status == 0
    selection = open_catalog(str(shelf.root)).for_training()
    assert selection.elsewhere == {str(nas): [folded.stem]} and usable(shelf.root) == [new.stem]
    shutil.rmtree(shelf.root / "manifests")  # As an earlier release left it.
    assert note.format(2) in shelf.rigd("ls", "--task", "fold").err


@pytest.fixture
def full_disk(tmp_path):
    """Runs a script in which $STORE is a copy of the store, on a real disk with no byte free."""
    unshare = ["unshare", "--map-root-user", "--mount"]
    if not shutil.which("unshare") or subprocess.run([*unshare, "true"]).returncode:
        pytest.skip("needs mount namespaces")

    def run(store, script):
        (disk := tmp_path / "disk").mkdir()
        fill = f"""mount -t tmpfs -o size=8m none {disk}; cp -a {store}/. {disk}; cd {disk}
            cat /dev/zero > filler || true; rigd() {{ {sys.executable} -c "{NOT_IDLE}" "$@"; }}"""
        command = [*unshare, "sh", "-ec", f"{fill}\n{script}"]
        done = subprocess.run(command, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout

    return run


def test_a_full_disk_is_listed_and_freed(shelf, nas, full_disk):
    pytest.importorskip("duckdb")
    shelf.configure(offload={"to": str(nas), "keep_days": 0})
    paths, withdrawn = [shelf.add(), shelf.add()], shelf.add(consent="c-1")
    shelf.rigd("label", paths[0].stem, "--person")
    rigd("recall", nas, "--consent", "c-1", "--erase", "--yes")
    shutil.rmtree(shelf.root / "offload")
    said = full_disk(
        shelf.root,
        """rigd ls --json; rigd report --json; rigd offload --json || true
        ls episodes/*; grep -c deleted offload/log.jsonl""",
    )
    decoder, found = json.JSONDecoder(), []
    for _ in range(3):
        value, end = decoder.raw_decode(said := said.lstrip())
        found, said = [*found, value], said[end:]
    listed, report, done = found
    assert len(listed) == report["totals"]["episodes"] == 3
    assert done["copied"] == done["deleted"] == 2 and said.split() == [withdrawn.name, "2"]
    assert "--confirm" in done["problems"][0] and len(done["problems"]) == 1
    assert rigd("ls", nas, "--json").ids == ids_of(*paths) and usable(nas) == [paths[1].stem]
