"""`rigd export`, from the selection to what it prints."""

import json

import h5py
import pytest
from typer.testing import CliRunner

from rigd.cli.main import new_app
from rigd.episode.labels import Labels, add_labels
from rigd.episode.seal import seal
from rigd.episode.store import Store
from rigd.errors import RigdError
from rigd.export.manifest import Manifest
from tests.export.crafted import contents, craft, segment
from tests.export.proof import rigd


def run(*arguments):
    result = CliRunner().invoke(new_app(), list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result


def ids(out):
    return [record.id for record in Manifest.load(out).records]


def label(store, path, **labels):
    add_labels(Store(store), path.stem, Labels(**labels), by="ann")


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
    printed = json.loads(run("export", store, tmp_path / "usual", "--json").stdout)
    assert (printed["episodes"], printed["rows"], printed["align"]) == (2, 60, "physical")
    assert ids(tmp_path / "usual") == [good.stem, rescued.stem]
    assert Manifest.load(tmp_path / "usual").tasks == ["stack the cups", "[bold]wipe"]
    both = ("--outcome", "success", "--outcome", "failure")
    run("export", store, tmp_path / "all", *both, "--with-people", "--jobs", 1)
    assert ids(tmp_path / "all") == [path.stem for path in (good, rescued, failed, seen)]
    with pytest.raises(RigdError, match="No episode was selected"):
        run("export", store, tmp_path / "none", "--operator", "op1", "--since", "2031-01-01")
    assert not (tmp_path / "none").exists()


def test_an_addition_tells_of_new_labels_and_stops_at_a_withdrawn_episode(store, out):
    first = craft(store, duration_s=1)
    assert "wrist: offset -5.0 ms" in run("export", store, out).stdout
    label(store, first, outcome="failure")
    craft(store, duration_s=1)
    result = run("export", store, out, "--append")
    assert "2 episodes, 1 new" in result.stdout
    assert first.stem in result.stderr
    (store / "tombstones").mkdir()
    (store / "tombstones" / f"{first.stem}.json").write_text("{}")
    with pytest.raises(RigdError, match=f"recalled or refused: {first.stem}"):
        run("export", store, out, "--append")


def test_several_processes_write_the_same_bytes_as_one(store, tmp_path):
    for seed in range(2):
        craft(store, seed=seed, duration_s=1)
    run("export", store, tmp_path / "a/out", "--jobs", 1)
    result = rigd("export", store, tmp_path / "b/out", "--jobs", 2)
    assert result.returncode == 0, result.stderr
    assert contents(tmp_path / "a/out") == contents(tmp_path / "b/out")


def test_an_addition_never_puts_a_shift_in_two_splits(store, tmp_path):
    craft(store, duration_s=1, shift="monday")
    plain, frozen, snapshot = tmp_path / "plain", tmp_path / "frozen", store / "snapshots/v1.json"
    run("export", store, plain)
    run("snapshot", store, "--name", "v1", "--split", "0,0,100")
    with pytest.raises(RigdError, match=r"monday.*train.*test"):
        run("export", snapshot, plain, "--append")
    run("export", snapshot, frozen)
    craft(store, duration_s=1, shift="monday"), craft(store, duration_s=1, shift="tuesday")
    run("export", store, frozen, "--append")
    splits = {(r.recorded["shift"], r.split) for r in Manifest.load(frozen).records}
    assert splits == {("monday", "test"), ("tuesday", "train")}


def test_an_addition_tells_of_new_segments_and_of_what_its_snapshot_lacks(store, out):
    first = craft(store, duration_s=1, operator="ann")
    run("export", store, out)
    assert "changed" not in run("export", store, out, "--append").stderr
    label(store, first, segments=[segment("subtask", 0, 1, "lift")])
    assert "changed" in run("export", store, out, "--append").stderr
    craft(store, duration_s=1, operator="bo")
    run("snapshot", store, "--name", "v1", "--operator", "bo")
    told = run("export", store / "snapshots/v1.json", out, "--append").stderr
    assert f"not in the snapshot: {first.stem}" in told


def test_a_snapshots_checksums_are_held_against_the_files_and_not_the_index(store, out):
    path = craft(store, duration_s=1)
    run("snapshot", store, "--name", "v1")
    with h5py.File(path, "r+") as file:
        file["joints/main_state/position"][0] = 0
    seal(path)
    with pytest.raises(RigdError, match="not the file"):
        run("export", store / "snapshots/v1.json", out)
