"""Held-out episodes are not where a trainer reads, nor in its statistics."""

import json

import pytest

from tests.export.commands import every_byte, ids, refusal, run
from tests.export.crafted import FORMATS, contents, craft, joints


def far_off(store, **meta):
    still = joints("state", 1, motion=lambda time_s: time_s[:, None] * [0, 0, 0] + [3, 3, 0])
    return craft(store, still, duration_s=1, task="the secret task", **meta)


@pytest.mark.parametrize("format", FORMATS)
def test_a_held_out_episode_changes_nothing_that_a_trainer_reads(store, tmp_path, format):
    alone, out, test = tmp_path / "a/out", tmp_path / "b/out", tmp_path / "test"
    trained = craft(store, duration_s=1)
    run("export", store, alone, "--format", format)
    held = far_off(store, shift="tuesday", held_out=True)
    printed = run("export", store, out, "--format", format, "--json").json
    assert printed["left_out"] == {"test": [held.stem]}
    before, after = contents(alone), contents(out)
    differing = {str(name) for name in after if before.get(name) != after[name]}
    assert differing == {"README.md", "provenance/card.md", "provenance/export.json"}
    assert b"secret" not in every_byte(out)
    printed = run("export", store, test, "--format", format, "--split", "test", "--json").json
    assert (ids(test), printed["left_out"]) == ([held.stem], {"train": [trained.stem]})
    later = far_off(store, shift="friday", held_out=True)
    assert run("export", store, out, "--append", "--json").json["added"] == 0
    run("export", store, test, "--append")
    assert ids(test) == [held.stem, later.stem]
    assert "of the train split" in refusal("export", store, out, "--append", "--split", "test")


def test_a_shift_that_a_snapshot_held_back_stays_out_of_additions(store, tmp_path, out):
    paths = {shift: craft(store, duration_s=1, shift=shift) for shift in ("a", "b", "c")}
    run("snapshot", store, "--name", "v1", "--split", "34,33,33")
    snapshot = store / "snapshots/v1.json"
    shifts = {each["split"]: each["shift"] for each in json.loads(snapshot.read_text())["episodes"]}
    run("export", snapshot, out, "--format", "mcap")
    later = {shift: craft(store, duration_s=1, shift=shift) for shift in ("a", "b", "c", "d")}
    run("export", store, out, "--append")
    assert ids(out) == [
        each.stem for each in (paths[shifts["train"]], later[shifts["train"]], later["d"])
    ]
    printed = run("export", snapshot, tmp_path / "rlds", "--format", "rlds", "--json").json
    assert printed["splits"] == {"train": 1, "validation": 1}
    assert printed["left_out"] == {"test": [paths[shifts["test"]].stem]}


def test_a_snapshot_that_moves_a_shift_is_not_added(store, out):
    craft(store, duration_s=1, shift="monday")
    run("export", store, out, "--format", "mcap")
    run("snapshot", store, "--name", "v1", "--split", "0,0,100")
    told = refusal("export", store / "snapshots/v1.json", out, "--append")
    assert "monday in train, and the snapshot has it in test" in told
