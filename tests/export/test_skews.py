"""A default export holds no take whose best estimate of skew is beyond its limit."""

import json
import shutil
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pyarrow.parquet as pq
import pytest
from pytest import approx

from rigd.store import shift_takes
from rigd.store.index import manifest
from tests.export.commands import ids, refusal, run, withdraw
from tests.export.crafted import contents
from tests.export.test_completeness import offload
from tests.export.test_corrections import correct
from tests.export.timed import SLIP_MS, shift_of, take

MCAP = ("--format", "mcap")


def stems(paths):
    return [path.stem for path in paths]


def left_out(*arguments):
    return run("export", *arguments, "--json").json["left_out"].get("skew", [])


def best_skews(out):
    lines = (out / "provenance/episodes.jsonl").read_text().splitlines()
    return [json.loads(line)["cameras"]["top"]["best_skew"] for line in lines]


@pytest.mark.parametrize("slipped", [1, 2])
def test_a_slip_is_left_out_even_if_only_the_last_take_shows_it(store, out, slipped):
    paths = shift_of(store, 3, slipped)
    printed = run("export", store, out, *MCAP, "--json").json
    assert (ids(out), printed["left_out"]) == (stems(paths[:3]), {"skew": stems(paths[3:])})
    (told,) = (note for note in printed["notes"] if note.startswith("Left out"))
    assert all(each in told for each in (paths[3].stem, "top camera", "`rigd retime`"))
    assert f"beyond the limit | {slipped} |" in (out / "README.md").read_text()
    assert [each["skew_ms"] for each in best_skews(out)] == [approx(0, abs=2)] * 3


def test_corrected_takes_are_exported_and_a_snapshot_keeps_them_out(store, out, tmp_path):
    paths = shift_of(store, 1, 3)
    run("snapshot", store, "--name", "v1", "--split", "100,0,0")
    for path in paths[1:]:
        correct(store, path, SLIP_MS, "top")
    assert left_out(store, out, *MCAP) == []
    assert [each["skew_ms"] for each in best_skews(out)] == [approx(0, abs=3)] * 4
    told = run("export", store / "snapshots/v1.json", tmp_path / "frozen", *MCAP).err
    assert ids(tmp_path / "frozen") == [paths[0].stem] and "make a new one" in told


def test_a_take_with_no_number_has_its_runs_whatever_the_filter(store, out, tmp_path):
    """The evidence is refused, offloaded and deleted, and from two days before."""
    midnight = datetime(2026, 3, 2, 23, 59, tzinfo=UTC)
    for seconds in (0, 15, 30):
        take(store, SLIP_MS, saved=False, started_at=midnight + timedelta(seconds=seconds))
    offload(store, tmp_path / "nas")
    _, blind = (take(store, None, started_at=midnight + timedelta(days=n)) for n in (1, 2))
    run("snapshot", store, "--name", "v1", "--split", "100,0,0", "--id", blind.stem)
    for chosen in ([store, out, "--id", blind.stem], [store / "snapshots/v1.json", out]):
        assert f"--with-skewed): {blind.stem}" in refusal("export", *chosen)
    told = run("export", store, out, *MCAP, "--id", blind.stem, "--with-skewed").err
    assert "In 1 of the episodes, the best estimate of skew is beyond the limit" in told
    assert best_skews(out)[0]["skew_ms"] == approx(SLIP_MS, abs=3)


def test_a_noisy_take_is_judged_by_its_run(store, out):
    paths = [*shift_of(store, 4, 0), take(store, 11, vague=True), take(store, 0)]
    assert run("retime", store, "--json").json["runs"][0]["pooled"] == 6
    assert left_out(store, out, *MCAP) == [] and ids(out) == stems(paths)
    assert {each["source"] for each in best_skews(out)} == {"run"}


def test_takes_with_no_estimate_are_exported_and_counted(store, out):
    take(store, None, shift="blind"), take(store, 0)
    printed = run("export", store, out, *MCAP, "--without", "wrist", "--json").json
    assert (printed["episodes"], printed["without_skew_estimate"]) == (2, 1)
    for text in (" ".join(printed["notes"]), (out / "README.md").read_text()):
        assert "1 of the episodes have a camera with no estimate of its skew (top 1)" in text


@pytest.mark.parametrize(
    ("configuration", "typed"),
    [
        ({"gates": {"skew": {"streams": {"top": {"effect": "none"}}}}}, []),
        ({"preset": "webcam"}, []),
        ({}, ["--without", "top"]),
    ],
)
def test_only_an_exported_camera_is_held_and_only_to_its_limit(store, out, configuration, typed):
    take(store, SLIP_MS, configuration=configuration)
    assert left_out(store, out, *MCAP, *typed) == []


def test_an_addition_refuses_what_later_takes_show_to_be_beyond_the_limit(store, out):
    blind = take(store, None)
    run("export", store, out, *MCAP)
    before = contents(out)
    shift_of(store, 0, 3, saved=False)
    later = take(store, 0, shift="the next")
    told = refusal("export", store, out, "--append")
    assert f"now beyond the limit: {blind.stem}. `rigd retime`" in told and contents(out) == before
    run("export", store, out, "--append", "--with-skewed")
    assert ids(out) == [blind.stem, later.stem]


def test_the_files_behind_a_released_manifest_are_read_once(store, out, tmp_path, monkeypatch):
    paths = [*shift_of(store, 3, 2), take(store, 0, consent="C-1", shift="another")]
    run("ls", store)
    (facts,) = store.glob("index/*.facts.parquet")
    facts.write_bytes(manifest.pack(pq.read_table(facts).drop_columns("skews")))
    facts.with_name(facts.name.replace(".facts", "")).unlink()
    assert left_out(store, out, *MCAP) == stems(paths[3:5])
    with monkeypatch.context() as patched:
        patched.delattr(shift_takes, "packed_skews")
        assert left_out(store, tmp_path / "again", *MCAP) == stems(paths[3:5])
    withdraw(store, "C-1", "--erase")
    assert not any(paths[5].stem in path.read_text() for path in store.glob("index/*.json"))


def test_released_takes_that_are_too_short_to_time_are_exported(tmp_path, out):
    store = shutil.copytree(Path(__file__).parents[1] / "surface/stores/0.1", tmp_path / "old")
    printed = run("export", store, out, *MCAP, "--json").json
    assert "skew" not in printed["left_out"]
    assert printed["without_skew_estimate"] == printed["episodes"] > 0
