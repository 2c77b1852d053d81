"""Every export applies corrections. Each picture says its number, and so its true instant."""

import json

import h5py
import numpy as np
import pytest

from rigd.store.corrections import CameraTiming, Correction
from rigd.store.log import LabelChange, new_entry
from rigd.store.store import Store
from tests.export import test_mcap, test_rlds, truth
from tests.export.commands import every_byte, ids, refusal, run
from tests.export.crafted import (
    camera,
    contents,
    craft,
    depth,
    frame_times,
    rows,
    seconds,
    shown,
)
from tests.export.test_aloha import TO_ALOHA
from tests.export.test_completeness import interrupted, offload

SLIP_MS = 41  # Over a period, so that other frames belong together.
CAMERAS = ("top", "wrist")
EXPORTER = """
import numpy as np
from rigd import Exporter

def write(episode, path):
    pictures = {name: list(episode.pictures(name)) for name in episode.cameras + episode.depth}
    np.savez(path, state=episode.vectors["state"], **pictures)

NPZ = Exporter("npz", write, ".npz")
"""


def slipped(store, **meta):
    """An episode whose wrist camera's stamps, and arrivals, are late."""
    late_s = frame_times("wrist") + SLIP_MS / 1e3
    return craft(store, camera("wrist", late_s), depth("wrist", late_s), **meta)


def correct(store, path, skew_ms=SLIP_MS, name="wrist"):
    """Writes the entry of `rigd retime`, but judges nothing: crafted episodes pass no gate."""
    made = skew_ms and Correction(id="c0ffee00", skew_ms=skew_ms, source="pooled", episodes=3)
    timing = {name: CameraTiming(correction=made, why="Ann saw it")}
    earlier = Store(store).history(path.stem)
    Store(store).append([new_entry(path.stem, earlier, LabelChange(), by="ann", timing=timing)])


def numbers(pictures):
    return {name: [truth.number_in(each, name) for each in pictures(name)] for name in CAMERAS}


def read_lerobot(out):
    return {name: shown(out, name) for name in CAMERAS}, rows(out)["observation.state"], None


def read_aloha(out):
    with h5py.File(out / "episode_0.hdf5") as file:
        seen = file["observations"]
        frames = numbers(lambda name: seen["images"][name][()])
        return frames, seen["qpos"][()] / TO_ALOHA, seen["depth/wrist_depth"][()]


def read_rlds(out):
    steps = test_rlds.read(next(out.rglob("*.tfrecord*")))

    def pictures(name):
        return [test_rlds.decoded(each) for each in steps[f"steps/observation/{name}"]]

    frames = numbers(lambda name: [bgr[..., ::-1] for bgr in pictures(f"image_{name}")])
    return (
        frames,
        np.reshape(steps["steps/observation/state"], (-1, 3)),
        pictures("depth_wrist_depth"),
    )


def read_npz(out):
    with np.load(out / "episode_000000.npz") as file:
        return numbers(file.get), file["state"], np.rint(file["wrist_depth"] * 1000)


def assert_true(frames, state, depths):
    """Each row's pictures were exposed together, and its joints are those of that instant."""
    exposed_s = np.array([frame_times(name)[frames[name]] for name in CAMERAS])
    assert len(state) >= 58 and np.ptp(exposed_s, axis=0).max() < 0.0101
    np.testing.assert_allclose(state, truth.joints("state", exposed_s.mean(axis=0)), atol=1e-4)
    if depths is not None:
        np.testing.assert_array_equal(depths, [truth.depth(each) for each in frames["wrist"]])


@pytest.mark.parametrize(
    ("read", "typed"),
    [
        (read_lerobot, []),
        (read_lerobot, ["--format", "lerobot-v2.1", "--encode-again", "--reference", "wrist"]),
        (read_aloha, ["--format", "aloha"]),
        (read_rlds, ["--format", "rlds"]),
        (read_npz, ["--format", "npz", "--plugin", "npz.py"]),
    ],
)
def test_a_rows_joints_are_those_that_its_pictures_show(store, out, monkeypatch, read, typed):
    monkeypatch.chdir(out.parent)
    out.with_name("npz.py").write_text(EXPORTER)
    correct(store, slipped(store))
    run("export", store, out, *typed)
    assert_true(*read(out))


def test_the_oracle_fails_an_episode_that_is_not_corrected(store, out):
    slipped(store)
    run("export", store, out)
    with pytest.raises(AssertionError):
        assert_true(*read_lerobot(out))


@pytest.mark.parametrize("skew_ms", [SLIP_MS, -SLIP_MS])
def test_a_spliced_video_shows_its_rows_instants(store, out, skew_ms):
    late_s = frame_times("wrist", 4) + skew_ms / 1e3
    inside = (late_s >= 0) & (late_s < 4)  # The take was cut by the wrong stamps.
    correct(store, craft(store, camera("wrist", late_s[inside]), duration_s=4), skew_ms)
    printed = run("export", store, out, "--json").json
    assert [each["copied"] for each in printed["cameras"].values()] == [1, 1]
    true_s = {"top": frame_times("top", 4), "wrist": frame_times("wrist", 4)[inside]}
    midway_s = np.mean([true_s[name][shown(out, name)] for name in CAMERAS], axis=0)
    state = rows(out)["observation.state"]
    np.testing.assert_allclose(state, truth.joints("state", midway_s), atol=1e-4)


@pytest.mark.parametrize("align", ["physical", "arrival"])
def test_mcap_stamps_each_picture_with_its_true_instant(store, out, align):
    correct(store, slipped(store, started_at=test_mcap.STARTED_AT))
    first, *_ = run("export", store, out, "--format", "mcap", "--align", align, "--json").json[
        "notes"
    ]
    assert ("taken out" if align == "physical" else "left in") in first
    topics = test_mcap.read(out)
    true_s = frame_times("wrist")[test_mcap.numbers(topics["/cameras/wrist/video"], "wrist")]
    logged_s = true_s + (align == "arrival") * (30 + SLIP_MS) / 1e3
    for messages in (topics["/cameras/wrist/video"], topics["/depth/wrist_depth/image"]):
        stamps_ns = [each.timestamp.ToNanoseconds() - test_mcap.START_NS for _, each in messages]
        np.testing.assert_allclose(np.divide(stamps_ns, 1e9), true_s, atol=1e-6)
        np.testing.assert_allclose(test_mcap.times(messages), logged_s, atol=1e-6)


def test_arrival_keeps_what_a_loop_held_and_tells_how_old_it_truly_was(store, out, tmp_path):
    path = slipped(store)
    run("export", store, before := tmp_path / "before", "--align", "arrival")
    correct(store, path)
    told = run("export", store, out, "--align", "arrival").err
    np.testing.assert_equal(read_lerobot(out), read_lerobot(before))
    assert "wrist by +41.0 ms" in told and "left in too" in told
    columns = rows(out)
    state_s = np.floor((seconds(columns["capture.time_ns"]) - 0.001) * 100 + 1e-6) / 100
    ages_s = state_s - frame_times("wrist")[shown(out, "wrist")]
    np.testing.assert_allclose(columns["capture.offset_ns.wrist"] / 1e9, ages_s, atol=1e-6)


def test_the_output_the_card_and_the_provenance_tell_of_corrections(store, out):
    craft(store, depth("wrist", frame_times("wrist")))
    correct(store, slipped(store))
    printed = run("export", store, out, "--depth", "--json").json
    assert "--align arrival" in printed["notes"][0]
    assert "1 of the episodes have a corrected time (wrist by +41.0 ms)" in printed["notes"][1]
    made = {"id": "c0ffee00", "skew_ms": 41, "source": "pooled", "interval_ms": None, "episodes": 3}
    listed = [{"camera": "wrist", "correction": made, "episodes": 1}]
    manifest = json.loads((out / "provenance/export.json").read_text())
    assert printed["corrections"] == manifest["corrections"] == listed
    lines = (out / "provenance/episodes.jsonl").read_text().splitlines()
    plain, late = (json.loads(line)["cameras"] for line in lines)
    assert [c["wrist"]["latency_ms"] for c in (plain, late)] == [30, 71]
    assert [each["correction"] for each in late.values()] == [None, made, made]
    card = (out / "README.md").read_text()
    assert "| c0ffee00 | wrist | +41.0 ms |  | 3 takes, pooled | 1 |" in card
    assert card.index("--align arrival") < card.index("corrected time") < card.index("| Format")
    assert "| wrist | 30.0 to 71.0 ms |" in card
    assert b"saw it" not in every_byte(out)


def test_a_snapshot_is_exported_with_the_corrections_that_it_froze(store, out):
    correct(store, path := slipped(store))
    run("snapshot", store, "--name", "first", "--split", "100,0,0")
    correct(store, path, None)
    (snapshot,) = store.glob("snapshots/*.json")
    run("export", snapshot, out)
    assert_true(*read_lerobot(out))
    run("export", snapshot, out, "--append")
    assert "correction was taken back" in refusal("export", store, out, "--append")


@pytest.mark.parametrize(("first_ms", "then_ms"), [(None, 41), (41, None), (41, 38)])
def test_an_addition_refuses_an_episode_that_was_corrected_since(store, out, first_ms, then_ms):
    correct(store, path := slipped(store), first_ms)
    run("export", store, out, "--format", "mcap")
    if then_ms == 38:
        offload(store, out.with_name("nas"))  # The log outlasts the file.
    correct(store, path, then_ms)
    new, before = slipped(store), contents(out)
    told = refusal("export", store, out, "--append")
    assert f"was taken back: {path.stem}" in told and "Export to a new folder" in told
    assert contents(out) == before
    correct(store, path, first_ms)
    run("export", store, out, "--append")
    assert ids(out) == [path.stem, new.stem]


def test_an_addition_from_another_stations_store_takes_no_correction_back(store, out, tmp_path):
    correct(store, path := slipped(store))
    run("export", store, out, "--format", "mcap")
    new = slipped(tmp_path / "other")
    run("export", tmp_path / "other", out, "--append")
    assert ids(out) == [path.stem, new.stem]


@pytest.mark.parametrize("depth_option", ["--depth", "--no-depth"])
def test_a_camera_that_was_left_out_counts_only_through_its_depth(store, out, depth_option):
    path = slipped(store)
    run("export", store, out, "--format", "mcap", "--without", "wrist", depth_option)
    correct(store, path)
    (refusal if depth_option == "--depth" else run)("export", store, out, "--append")


def test_an_episode_that_is_corrected_during_the_export_is_written_again(store, out):
    path = slipped(store)
    _, written = interrupted(store, out, lambda: correct(store, path), after=2)
    assert written == [path.stem] * 2
    assert_true(*read_lerobot(out))
