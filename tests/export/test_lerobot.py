"""The layouts and the statistics. The lanes put them before LeRobot itself."""

import json

import cv2
import numpy as np
import pyarrow.parquet as pq
import pytest

from rigd.export.formats import lerobot_features
from tests.datasets.reading import episode_in, positions, sources_in
from tests.export import truth
from tests.export.crafted import craft, depth, exported, frame_times, row_times, rows

FORMATS = ("lerobot-v3.0", "lerobot-v2.1")
WRIST_S = frame_times("wrist")


def meta(out, name):
    return json.loads((out / "meta" / name).read_text())


@pytest.mark.parametrize("format", FORMATS)
def test_a_reader_finds_every_episode_across_chunks(store, out, format, monkeypatch):
    monkeypatch.setattr(lerobot_features, "CHUNK_SIZE", 2)
    tasks = ["pick 立方体", "wipe", "pick 立方体"]
    exported([craft(store, task=task, seed=i) for i, task in enumerate(tasks)], out, format)
    info = meta(out, "info.json")
    assert (info["total_episodes"], info["total_frames"], info["total_tasks"]) == (3, 180, 2)
    assert {key for key, f in info["features"].items() if f["dtype"] != "video"} == set(rows(out))
    assert np.concatenate([rows(out, i)["index"] for i in range(3)]).tolist() == list(range(180))
    sources = sources_in(out)
    assert [each.task for each in sources] == tasks
    last = episode_in(out, 2)
    expected = truth.joints("state", row_times(), 2)
    np.testing.assert_allclose(positions(last), expected, atol=1e-4)
    pictures = next(iter(last.frames.values())).frames("rgb")
    assert [truth.number_in(picture, "top") for picture in pictures] == list(range(60))


def test_the_list_of_episodes_is_whole_when_it_is_written_in_batches(store, out, monkeypatch):
    monkeypatch.setattr("rigd.export.formats.lerobot_v3.EPISODES_AT_ONCE", 2)
    paths = [craft(store, seed=seed, duration_s=1) for seed in range(6)]
    exported(paths[:3], out, "lerobot-v3.0")
    exported(paths, out, "lerobot-v3.0", append=True)
    listed = pq.read_table(out / "meta/episodes/chunk-000/file-000.parquet").to_pydict()
    assert listed["rigd_id"] == [path.stem for path in paths]
    assert listed["dataset_from_index"] == list(range(0, 180, 30))


@pytest.mark.parametrize("format", FORMATS)
def test_statistics_are_exact_over_all_rows_even_after_an_addition(store, out, format):
    paths = [craft(store, seed=seed, duration_s=1 + seed) for seed in range(3)]
    exported(paths[:2], out, format)
    exported(paths, out, format, append=True)
    for key in ("action", "observation.state", "index"):
        values = np.concatenate([rows(out, i)[key] for i in range(3)]).reshape(180, -1)
        expected = {name: getattr(values, name)(axis=0) for name in ("min", "max", "mean", "std")}
        expected |= {f"q{q:02}": np.percentile(values, q, axis=0) for q in (1, 10, 50, 90, 99)}
        found = meta(out, "stats.json")[key]
        assert found.pop("count", None) == {"lerobot-v3.0": [180]}.get(format)
        assert found.keys() == expected.keys()
        for name, figure in expected.items():
            np.testing.assert_allclose(found[name], figure, rtol=1e-12, atol=1e-12)


def test_pictures_statistics_are_near_those_of_all_pictures(store, out):
    exported([craft(store), craft(store, duration_s=1)], out)
    pixels = np.array([truth.picture("top", n) for n in [*range(60), *range(30)]]) / 255
    found = meta(out, "stats.json")["observation.images.top"]
    for name in ("mean", "std"):
        expected = getattr(pixels, name)(axis=(0, 1, 2)).reshape(3, 1, 1)
        np.testing.assert_allclose(found[name], expected, atol=0.03)
    episodes = pq.read_table(out / "meta/episodes/chunk-000/file-000.parquet").to_pylist()
    assert [each["stats/action/count"] for each in episodes] == [[60], [30]]


@pytest.mark.parametrize(
    ("format", "scale_m", "unit_m"),
    [
        ("lerobot-v3.0", float(np.float32(0.001)), 0.001),
        ("lerobot-v3.0", 0.0001, 1),
        ("lerobot-v2.1", 0.001, 1),
    ],
)
def test_depth_is_exact_and_goes_with_its_own_cameras_picture(store, out, format, scale_m, unit_m):
    exported(craft(store, depth("wrist", WRIST_S[1:], scale_m)), out, format, depth=True)
    key, feature = next(
        (k, f) for k, f in meta(out, "info.json")["features"].items() if "depth" in k
    )
    assert feature["info"]["depth_unit"] == {0.001: "mm", 1: "m"}[unit_m]
    for row, cell in enumerate(rows(out)[key]):
        values = cv2.imdecode(np.frombuffer(cell["bytes"], np.uint8), cv2.IMREAD_UNCHANGED)
        counts = np.rint(values.astype(float) * unit_m / scale_m)
        np.testing.assert_array_equal(counts, truth.depth(max(0, row - 1)))
    hints = pq.read_schema(next(out.glob("data/*/*"))).metadata[b"huggingface"]
    assert json.loads(hints)["info"]["features"] == {key: {"_type": "Image"}}
    mean_m = meta(out, "stats.json")[key]["mean"][0][0][0] * unit_m
    assert mean_m == pytest.approx(32768 * scale_m, rel=0.02)


def test_gr00t_can_index_every_statistic_by_joint(store, out):
    exported(craft(store), out, "lerobot-v2.1")
    for key in ("observation.state", "action"):
        assert {len(figure) for figure in meta(out, "stats.json")[key].values()} == {3}
    assert meta(out, "episodes_stats.jsonl")["stats"]["action"]["count"] == [60]


@pytest.mark.parametrize("loses_its_histograms", [False, True])
def test_the_list_of_episodes_grows_in_parts(store, out, monkeypatch, loses_its_histograms):
    monkeypatch.setattr(lerobot_features, "CHUNK_SIZE", 2)
    for seed in range(3):
        exported(craft(store, seed=seed, duration_s=1), out, append=True)
        if loses_its_histograms:
            (out / "provenance/histograms.bin").write_bytes(b"damaged")
    parts = [pq.read_table(path).to_pydict() for path in sorted(out.glob("meta/episodes/*/*"))]
    assert [part["dataset_from_index"] for part in parts] == [[0, 30], [60]]
    assert [part["meta/episodes/file_index"] for part in parts] == [[0, 0], [1]]
    assert meta(out, "stats.json")["index"]["q50"] == [44.5]


def test_gr00t_is_told_the_parts_of_the_vectors(store, out):
    exported(craft(store), out, "lerobot-v2.1")
    parts = {"single_arm": {"start": 0, "end": 2}, "gripper": {"start": 2, "end": 3}}
    assert meta(out, "modality.json")["state"] == meta(out, "modality.json")["action"] == parts
