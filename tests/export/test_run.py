"""An export is whole or absent, and an addition is the same as a new export."""

import errno
import hashlib
import json
import multiprocessing
import os
import shutil
import signal
from pathlib import Path

import pyarrow.parquet as pq
import pytest

from rigd.errors import RigdError
from rigd.export import jobs
from rigd.export.manifest import Manifest
from rigd.export.options import Options
from rigd.export.run import export
from rigd.export.staging import staged
from tests.export.crafted import (
    FORMATS,
    Listed,
    contents,
    craft,
    exported,
    joints,
    records_of,
    ref,
    segment,
)
from tests.export.test_mcap import CALIBRATION

OPTIONS = Options(format="lerobot-v3.0")


def values(folder):
    tables = {
        path.relative_to(folder): pq.read_table(path).to_pydict()
        for path in folder.rglob("*.parquet")
    }
    return contents(folder) | tables


@pytest.mark.parametrize("format", FORMATS)
def test_an_addition_reads_only_what_is_new_and_equals_a_whole_export(store, tmp_path, format):
    texts = [[], [], [segment("subtask", 0, 0.5, "the first text")]]
    paths = [
        craft(store, seed=i, task=f"task {i % 2}", duration_s=1, segments=texts[i])
        for i in range(3)
    ]
    whole, grown = tmp_path / "a/out", tmp_path / "b/out"
    exported(paths, whole, format)
    exported(paths[:2], grown, format, append=True)
    paths[0].unlink()
    assert exported(paths, grown, format, append=True).added == 1
    assert values(grown) == values(whole)
    assert exported(paths, grown, format, append=True).added == 0
    assert values(grown) == values(whole)
    assert list(grown.parent.iterdir()) == [grown]


def test_a_job_may_run_twice(store, tmp_path):
    def twice(function, each):
        return list(map(function, [*each, *each]))[len(each) :]

    refs = [ref(craft(store, seed=seed, duration_s=1)) for seed in range(2)]
    export(Listed(refs), tmp_path / "a/out", OPTIONS)
    export(Listed(refs), tmp_path / "b/out", OPTIONS, workers=lambda _: twice)
    assert contents(tmp_path / "a/out") == contents(tmp_path / "b/out")


@pytest.mark.parametrize(
    ("options", "told"),
    [({"fps": 10}, "--fps unset, and this is 10"), ({"format": "aloha"}, "--format lerobot-v3.0")],
)
def test_an_addition_needs_the_same_options(store, out, options, told):
    exported(craft(store), out)
    with pytest.raises(RigdError, match=told):
        exported(craft(store), out, append=True, **options)


def test_an_addition_is_not_mixed_with_what_differs(store, out):
    exported(craft(store), out)
    with pytest.raises(RigdError, match="the unit of waist"):
        exported(craft(store, joints("state", units=("deg", "deg", "m"))), out, append=True)


def test_somebody_elses_folder_is_never_replaced(store, out):
    out.mkdir()
    (out / "thesis.tex").write_text("precious")
    for append, told in ((False, "not empty"), (True, "not an export")):
        with pytest.raises(RigdError, match=told):
            exported(craft(store), out, append=append)
    with pytest.raises(RigdError, match="is a file"):
        exported(craft(store), out / "thesis.tex")
    assert contents(out) == {Path("thesis.tex"): b"precious"}


def test_an_empty_folder_behind_a_link_is_used(store, out, tmp_path):
    (tmp_path / "disk").mkdir()
    out.symlink_to(tmp_path / "disk")
    exported(craft(store), out)
    assert out.is_symlink()
    assert (tmp_path / "disk/meta/info.json").is_file()


def test_a_damaged_episode_stops_it_and_the_earlier_export_stays(store, out):
    exported(craft(store), out)
    before, good, bad = contents(out), craft(store), craft(store)
    data = bytearray(bad.read_bytes())
    data[data.index(b"mdat") + 1000] ^= 1
    for damaged, told in ((data, "checksum"), (data[:5000], "damaged"), (b"", "damaged")):
        bad.write_bytes(damaged)
        with pytest.raises(RigdError, match=f"{bad.stem}.*{told}"):
            exported([good, bad], out, append=True)
    assert contents(out) == before
    assert sorted(path.name for path in out.parent.iterdir()) == ["out", "store"]


def test_a_full_disk_at_the_very_end_changes_nothing(store, out, monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    exported(craft(store), out)
    before, path = contents(out), craft(store)
    monkeypatch.setattr("rigd.export.staging.Stage.publish", full)
    with pytest.raises(OSError, match="No space"):
        exported(path, out, append=True)
    assert contents(out) == before


def _export_and_die(paths, out, renames, by=signal.SIGKILL):
    def rename(path, target, real=os.rename):
        nonlocal renames
        real(path, target)
        if (renames := renames - 1) <= 0:
            os.kill(os.getpid(), by)

    os.rename = rename
    exported(paths, out, append=True)


@pytest.mark.parametrize("renames", [1, 7])
def test_a_kill_loses_nothing_and_the_next_run_clears_up(store, tmp_path, renames):
    paths, out = [craft(store, duration_s=1) for _ in range(2)], tmp_path / "a/out"
    exported(paths, tmp_path / "b/out")
    exported(paths[0], out)
    spawn = multiprocessing.get_context("spawn")
    child = spawn.Process(target=_export_and_die, args=(paths, out, renames))
    child.start()
    child.join()
    assert child.exitcode == -signal.SIGKILL
    exported(paths[1], out, append=True)
    assert contents(out) == contents(tmp_path / "b/out")
    assert list(out.parent.iterdir()) == [out]


def test_a_request_to_end_waits_until_the_addition_is_whole(store, tmp_path):
    paths, out = [craft(store, duration_s=0.5) for _ in range(2)], tmp_path / "a/out"
    exported(paths, tmp_path / "b/out")
    exported(paths[0], out)
    spawn = multiprocessing.get_context("spawn")
    child = spawn.Process(target=_export_and_die, args=(paths, out, 4, signal.SIGTERM))
    child.start()
    child.join()
    assert child.exitcode == -signal.SIGTERM
    assert contents(out) == contents(tmp_path / "b/out")


@pytest.mark.parametrize("fault", ["full", "closed"])
def test_a_folder_that_cannot_take_an_addition_changes_nothing(store, out, monkeypatch, fault):
    def mkdir(path, *more, real=os.mkdir):
        if Path(path) == out / "provenance/calibrations":
            raise OSError(errno.ENOSPC, "No space left on device")
        real(path, *more)

    exported(craft(store, duration_s=0.5), out)
    before, path = contents(out), craft(store, duration_s=0.5, calibration=CALIBRATION)
    if fault == "full":
        monkeypatch.setattr(os, "mkdir", mkdir)
    else:  # The tests may run as root, whom no mode stops.
        monkeypatch.setattr(os, "access", lambda folder, _: folder != out / "meta")
    with pytest.raises((OSError, RigdError), match=r"No space|may not write"):
        exported(path, out, append=True)
    assert contents(out) == before
    assert sorted(path.name for path in out.parent.iterdir()) == ["out", "store"]


def test_two_exports_do_not_share_a_folder(store, out):
    with staged(out), pytest.raises(RigdError, match="Another export"):
        exported(craft(store), out)


def test_a_worker_that_cannot_see_the_folder_says_so(store, out):
    def elsewhere(function, each):
        if function is jobs.write:
            shutil.rmtree(each[0].folder)
        return map(function, each)

    with pytest.raises(RigdError, match="A worker cannot see"):
        export(Listed([ref(craft(store))]), out, OPTIONS, workers=lambda _: elsewhere)


def test_the_snapshot_is_named_and_only_one_split_is_taken(store, out):
    chosen = [ref(craft(store), split) for split in ("test", "train", "validation", "train")]
    exported([*chosen, chosen[1]], out, snapshot="abc123")
    assert json.loads((out / "meta/info.json").read_text())["splits"] == {"train": "0:2"}
    assert "abc123" in (out / "README.md").read_text()
    assert {record.snapshot for record in records_of(Manifest.load(out))} == {"abc123"}


@pytest.mark.parametrize(
    ("format", "pattern"),
    [
        ("lerobot-v3.0", "*.mp4"),
        ("lerobot-v2.1", "*.parquet"),
        ("aloha", "*.hdf5"),
        ("rlds", "*.tfrecord-*"),
        ("mcap", "*.mcap"),
    ],
)
def test_an_addition_notices_a_lost_file(store, out, format, pattern):
    path = craft(store, duration_s=1)
    exported(path, out, format)
    (lost := next(out.rglob(pattern))).unlink()
    with pytest.raises(RigdError, match=f"lost files: {lost.relative_to(out)}"):
        exported(path, out, format, append=True)


def test_an_addition_opens_no_earlier_episode_and_drops_what_it_outdates(store, out):
    exported(craft(store, duration_s=1), out, "lerobot-v2.1")
    earlier = [*out.glob("data/*/*"), *out.glob("videos/*/*/*"), out / "meta/modality.json"]
    for path in (*earlier, out / "meta/relative_stats.json"):
        path.write_text("not to be read")
    exported(craft(store, duration_s=1), out, "lerobot-v2.1", append=True)
    assert {path.read_text() for path in earlier} == {"not to be read"}
    assert not (out / "meta/relative_stats.json").exists()


def test_a_users_file_where_an_episode_would_go_is_not_replaced(store, out):
    exported(craft(store, duration_s=1), out, "mcap")
    (out / "episode_000001.mcap").write_text("precious")
    before = contents(out)
    with pytest.raises(RigdError, match="not the export's own"):
        exported(craft(store, duration_s=1), out, "mcap", append=True)
    assert contents(out) == before


def test_provenance_leads_back_to_the_file_and_its_calibration(store, out):
    path = craft(store, calibration=CALIBRATION)
    exported(ref(path, task="relabelled", notes="private"), out)
    record = json.loads((out / "provenance/episodes.jsonl").read_text())
    assert record["sha256"] == hashlib.sha256(path.read_bytes()[512:]).hexdigest()
    assert (record["id"], record["task"]) == (path.stem, "relabelled")
    assert json.loads((out / record["calibration"]).read_text())["cameras"]["top"]["size"] == [
        96,
        64,
    ]
    assert json.loads((out / record["streams"]).read_text())["main_state"]["units"][0] == "rad"
    assert not any(b"private" in content for content in contents(out).values())


def test_users_text_stays_text_in_the_card(store, out):
    exported(craft(store, task="<b>a</b> | [x](y)\n# z"), out)
    assert r"| \<b\>a\</b\> \| \[x\](y) # z | 1 |" in (out / "README.md").read_text()


def test_provenance_that_was_cut_short_is_not_added_to(store, out):
    exported([craft(store), craft(store)], out)
    lines = out / "provenance/episodes.jsonl"
    lines.write_text(lines.read_text().splitlines()[0])
    with pytest.raises(RigdError, match="was changed"):
        exported(craft(store), out, append=True)


@pytest.mark.parametrize(
    ("format", "chosen", "told"),
    [
        ("mcap", {"fps": 30}, "Leave --fps out"),
        ("rlds", {"equal_lengths": True}, "Leave --equal-lengths out"),
        ("rlds", {"pairing_limit_ms": 5}, "rlds has no video files"),
        ("lerobot-v3.0", {"pairing_limit_ms": float("nan")}, "0 or more"),
        ("lerobot-v3.0", {"fps": 30, "reference": "top"}, "--reference or --fps"),
    ],
)
def test_an_option_that_would_do_nothing_is_an_error(out, format, chosen, told):
    with pytest.raises(RigdError, match=told):
        exported([], out, format, **chosen)
