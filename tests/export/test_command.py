"""`rigd export`, from the selection to what it prints."""

import subprocess
import sys

import h5py

from rigd.episode.layout import seal
from rigd.export.manifest import Manifest
from tests.export.commands import ids, label, refusal, run
from tests.export.crafted import FORMATS, contents, craft, segment


def test_only_successes_with_their_latest_labels_and_nobody_in_view(store, tmp_path):
    good, rescued, failed, seen = (
        craft(store, duration_s=1, outcome=outcome)
        for outcome in ("success", "failure", "success", "success")
    )
    craft(store, duration_s=1, saved=False)
    craft(store, duration_s=1, outcome=None)
    label(store, rescued, outcome="success", task="[bold]wipe")
    label(store, failed, outcome="failure")
    label(store, seen, person_in_view=True)
    printed = run("export", store, tmp_path / "usual", "--json").json
    assert (printed["episodes"], printed["rows"], printed["align"]) == (2, 60, "physical")
    assert ids(tmp_path / "usual") == [good.stem, rescued.stem]
    assert list(Manifest.load(tmp_path / "usual").totals.tasks) == ["stack the cups", "[bold]wipe"]
    both = ("--outcome", "success", "--outcome", "failure")
    run("export", store, tmp_path / "all", *both, "--with-people", "--jobs", 1)
    assert ids(tmp_path / "all") == [path.stem for path in (good, rescued, failed, seen)]
    told = refusal("export", store, tmp_path / "none", "--operator", "op1", "--since", "2031-01-01")
    assert "No episode was selected" in told
    assert not (tmp_path / "none").exists()


def test_an_addition_stops_at_a_failure_or_an_erased_episode(store, out):
    first = craft(store, duration_s=1)
    told = run("export", store, out)
    assert "wrist: offset up to 5.0 ms" in told.out
    assert "--align arrival" in " ".join(told.err.split())
    before = contents(out)
    label(store, first, outcome="failure")
    craft(store, duration_s=1)
    assert f"no longer labelled as successes: {first.stem}" in refusal(
        "export", store, out, "--append"
    )
    assert contents(out) == before
    label(store, first, outcome="success")
    assert "2 episodes, 1 new" in run("export", store, out, "--append").out
    (store / "tombstones").mkdir()
    (store / "tombstones" / f"{first.stem}.json").write_text("{}")
    assert f"recalled or refused: {first.stem}" in refusal("export", store, out, "--append")


def test_a_snapshots_labels_hold_for_its_additions(store, out):
    path = craft(store, duration_s=1)
    run("snapshot", store, "--name", "v1", "--split", "100,0,0")
    run("export", store / "snapshots/v1.json", out)
    label(store, path, outcome="failure")
    assert "changed" not in run("export", store / "snapshots/v1.json", out, "--append").err


def test_an_addition_takes_the_options_that_are_not_typed_from_the_export(store, out):
    craft(store, duration_s=1)
    run("export", store, out, "--format", "lerobot-v2.1", "--align", "arrival", "--fps", 10)
    craft(store, duration_s=1)
    for option, value in (("--align", "physical"), ("--format", "lerobot-v3.0"), ("--fps", 20)):
        assert f"made with {option}" in refusal("export", store, out, "--append", option, value)
    printed = run("export", store, out, "--append", "--fps", 10, "--json").json
    assert [printed[key] for key in ("added", "format", "align")] == [1, "lerobot-v2.1", "arrival"]


def test_several_processes_write_the_same_bytes_as_one(store, tmp_path):
    for seed in range(2):
        craft(store, seed=seed, duration_s=1)
    run("export", store, tmp_path / "a/out", "--jobs", 1)
    run("export", store, tmp_path / "b/out", "--jobs", 2)
    assert contents(tmp_path / "a/out") == contents(tmp_path / "b/out")


def test_an_addition_tells_of_new_segments_and_of_what_its_snapshot_lacks(store, out):
    first = craft(store, duration_s=1, operator="ann")
    run("export", store, out)
    assert "changed" not in run("export", store, out, "--append").err
    label(store, first, segments=[segment("subtask", 0, 1, "lift")])
    assert "changed" in run("export", store, out, "--append").err
    craft(store, duration_s=1, operator="bo")
    run("snapshot", store, "--name", "v1", "--operator", "bo")
    told = run("export", store / "snapshots/v1.json", out, "--append").err
    assert f"not in the snapshot: {first.stem}" in told


def test_a_snapshots_checksums_are_held_against_the_files_and_not_the_index(store, out):
    path = craft(store, duration_s=1)
    run("snapshot", store, "--name", "v1")
    with h5py.File(path, "r+") as file:
        file["joints/main_state/position"][0] = 0
    seal(path)
    assert "not the file" in refusal("export", store / "snapshots/v1.json", out)


def test_the_help_lists_the_formats_and_loads_none(monkeypatch):
    monkeypatch.setenv("PYTHONPROFILEIMPORTTIME", "1")
    command = [sys.executable, "-m", "rigd", "export", "--help"]
    result = subprocess.run(command, capture_output=True, text=True)
    assert [name for name in FORMATS if name not in result.stdout] == []
    assert "typer" in result.stderr and "numpy" not in result.stderr
