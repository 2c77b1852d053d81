import io
import shutil

import av
import h5py
import numpy as np
import pytest

import rigd
from rigd.console import server
from rigd.console.review import playback
from rigd.console.review.review_store import ReviewStore
from rigd.store.store import Store
from tests.console.texts import MARKUP
from tests.fleet import stores


def found(review, **query):
    return [row["id"] for row in review.http.get("/api/episodes", params=query).json()["episodes"]]


def label(review, episode_id, **labels):
    return review.http.post(f"/api/episodes/{episode_id}/labels", json={"by": "bo"} | labels)


def test_filters_find_episodes_newest_first_by_their_latest_labels(review, recorded):
    first, odd, refused = recorded.ids
    label(review, first, outcome="failure", notes="Straße")
    assert found(review) == [refused, odd, first]
    assert found(review, limit=1) == [refused]
    assert found(review, verdict="refused") == [refused]
    assert found(review, verdict="saved", operator="ann") == [first]
    assert found(review, outcome="failure") == [first]
    assert found(review, task=MARKUP, day="2026-03-02") == [odd]
    assert found(review, text="STRASSE bowl") == [first]
    assert found(review, text="' OR 1=1 --") == []
    label(review, odd, tags={"light": "dim"}, excluded="blurred")
    assert found(review, where="light=DIM") == found(review, excluded="true") == [odd]
    assert found(review, id=[first, refused[-8:]], operator="") == [refused, first]
    assert found(review, last=2, since="2026-03-02") == [refused, odd]


def test_the_commands_own_filters_and_snapshot_bound_what_review_lists(
    recorded, tmp_path, monkeypatch
):
    def listed(*arguments, **query):
        served = []
        monkeypatch.setattr(server, "serve", lambda *given, **_: served.extend(given[:2]))
        assert stores.rigd("review", *arguments).status == 0
        listing = ReviewStore(*served).listing({k: [v] for k, v in query.items()}, 200)
        return [row["id"] for row in listing["episodes"]]

    first, odd, refused = recorded.ids
    root = shutil.copytree(recorded.root, tmp_path / "store", ignore=lambda *_: ["labels"])
    assert listed(root, "--operator", "ann") == [refused, first]
    assert listed(root, "--operator", "ann", id=odd) == []
    assert listed(root, "--operator", "ann", last="2") == [refused, first]
    assert listed(stores.rigd("snapshot", root, "--id", odd, "--json").json["path"]) == [odd]


@pytest.mark.parametrize(
    ("path", "status", "words"),
    [
        ("/api/episodes?verdict=refuse", 400, "Did you mean 'refused'?"),
        ("/api/episodes?operater=ann", 400, "Did you mean 'operator'?"),
        ("/api/episodes?where=failure_clas=x", 400, "Did you mean 'failure_class'?"),
        ("/api/episodes?id=nothing", 400, "is called 'nothing'"),
        ("/api/episodes?ids_from=list.txt", 400, "reads no file"),
        ("/api/episodes?limit=-1", 400, "not a whole number"),
        ("/api/episodes/%00", 404, "no episode"),
        ("/api/episodes/20260302T090000000Z-00000000", 404, "no episode"),
        ("/api/episodes/{}/cameras/..mp4", 404, "There are: top"),
        ("/api/status", 404, "Not Found"),
    ],
)
def test_a_bad_request_is_explained(review, recorded, path, status, words):
    reply = review.http.get(path.format(recorded.ids[0]))
    assert reply.status_code == status
    assert words in reply.json()["error"]


def test_a_file_that_cannot_be_read_is_named_and_hides_no_other(review, recorded):
    torn = recorded.paths[0].with_name("20260302T235900000Z-00000000.h5")
    copy = recorded.paths[0].with_name("copy.h5")
    torn.write_bytes(recorded.paths[0].read_bytes()[:5000])
    shutil.copy(recorded.paths[0], copy)
    try:
        listing = review.http.get("/api/episodes").json()
        assert "damaged" in review.http.get(f"/page/playback/{torn.stem}").json()["error"]
    finally:
        torn.unlink()
        copy.unlink()
    assert [row["id"] for row in listing["episodes"]] == recorded.ids[::-1]
    assert all(any(path.name in text for text in listing["unreadable"]) for path in (torn, copy))


def test_video_comes_from_the_file_whole_and_in_ranges(review, recorded):
    with h5py.File(recorded.paths[0]) as file:
        stored, frames = file["cameras/top/video"][()].tobytes(), len(file["cameras/top/seq"])
    url, size = f"/api/episodes/{recorded.ids[0]}/cameras/top.mp4", len(stored)
    with av.open(io.BytesIO(review.http.get(url).content)) as container:
        assert len(list(container.decode(video=0))) == frames
    ranges = {"0-": 0, "10-19": 10, "-7": size - 7, f"5-{size * 2}": 5, f"-{size * 2}": 0}
    for wanted, start in ranges.items():
        reply = review.http.get(url, headers={"Range": f"bytes={wanted}"})
        stop = 20 if wanted == "10-19" else size
        assert (reply.status_code, reply.content) == (206, stored[start:stop])
        assert reply.headers["content-range"] == f"bytes {start}-{stop - 1}/{size}"
    assert review.http.get(url, headers={"Range": f"bytes={size}-"}).status_code == 416
    assert review.http.get(url, headers={"Range": "bytes=0-1,5-6"}).content == stored


def test_a_long_range_is_cut_so_that_it_holds_no_connection(recorded, monkeypatch):
    monkeypatch.setattr(playback, "MAX_RANGE_BYTES", 100)
    reply = playback.video(ReviewStore(Store(recorded.root)), recorded.ids[0], "top", "bytes=50-")
    assert reply.headers["content-range"].startswith("bytes 50-149/")


def test_the_plots_are_the_files_own_numbers(review, recorded):
    played = review.http.get(f"/page/playback/{recorded.ids[2]}").json()
    with rigd.open_episode(recorded.paths[2]) as episode:
        start_ns = episode.meta["start_ns"]
        times_ns = start_ns + (np.array(played["joint_times_s"]) * 1e9).astype(np.int64)
        for stream in played["joints"]:
            expected = episode.joints[stream["name"]].at(times_ns).T
            np.testing.assert_allclose(stream["positions"], expected, atol=1e-3)
        for camera in played["cameras"]:
            expected = (episode.cameras[camera["name"]].time_ns - start_ns) / 1e9
            np.testing.assert_allclose(camera["times_s"], expected, atol=1e-4)
    assert (len(played["joints"]), len(played["cameras"])) == (3, 2)


def test_changes_are_appended_with_who_and_when_and_merge_with_the_commands(review, recorded):
    path, before = recorded.paths[0], recorded.paths[0].read_bytes()
    label(review, path.stem, outcome="failure", failure_class="collision")
    assert stores.rigd("label", path, "--paraphrase", "bowl it", "--by", "cy").status == 0
    history = label(review, path.stem, person_in_view=True).json()["history"]
    assert [(entry["by"], list(entry["labels"])) for entry in history] == [
        ("bo", ["outcome", "failure_class"]),
        ("cy", ["paraphrases"]),
        ("bo", ["person_in_view"]),
    ]
    assert all(entry["at"] for entry in history)
    with rigd.open_episode(path) as episode:
        labels = [episode.meta[key] for key in ("failure_class", "paraphrases", "person_in_view")]
    assert labels == ["collision", ["bowl it"], True]
    assert path.read_bytes() == before
    shown = stores.rigd("show", path).out
    for text in ("or: bowl it", "A person is in view", "bo set outcome, failure_class", "cy set"):
        assert text in shown


def test_agreement_is_with_the_label_as_it_stood(review, recorded):
    assert label(review, recorded.ids[0], outcome="failure", second_review=True).is_success
    label(review, recorded.ids[0], by="cy", outcome="failure")
    disagreements = review.http.get("/api/second-review").json()["disagreements"]
    assert disagreements == [{"id": recorded.ids[0], "first": "success", "second": "failure"}]


def test_no_label_overrides_a_gate(review, recorded):
    refused = recorded.ids[2]
    assert label(review, refused, saved=True).status_code == 400
    assert label(review, refused, outcome="success").json()["verdict"]["saved"] is False
    assert found(review, verdict="refused") == [refused]


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ("{", "not JSON"),
        ("[]", "not a JSON object"),
        ("[" * 100_000, "not JSON"),
        ('{"outcome": "success"}', "by: This key is missing"),
        ('{"by": " ", "outcome": "success"}', "by: "),
        ('{"by": "bo"}', "Say what to set"),
        ('{"by": "bo", "outcome": "succes"}', "Did you mean 'success'?"),
        ('{"by": "bo", "failure_class": "collision"}', "Only a failure has a class"),
        ('{"by": "bo", "task": " "}', "may not be empty"),
        ('{"by": "bo", "notes": "\\ud800"}', "nicode"),
        ('{"by": "bo", "segments": [{"kind": "x", "start_ns": 1, "stop_ns": 2}]}', "this episode"),
        ('{"by": "bo", "second_review": true, "notes": "x"}', "needs an outcome"),
        ('{"by": " Ann", "second_review": true, "outcome": "success"}', "Ask somebody else"),
    ],
    ids=lambda text: text[:60],
)
def test_a_bad_label_is_explained_and_not_written(review, recorded, body, words):
    url, headers = f"/api/episodes/{recorded.ids[0]}", {"Content-Type": "application/json"}
    reply = review.http.post(f"{url}/labels", content=body, headers=headers)
    assert reply.status_code == 400
    assert words in reply.json()["error"]
    assert review.http.get(url).json()["history"] == []


def test_labels_that_cannot_be_written_say_so(review, recorded):
    (recorded.root / "labels").write_text("in the way")
    try:
        reply = label(review, recorded.ids[0], notes="x")
    finally:
        (recorded.root / "labels").unlink()
    assert reply.status_code == 500
    assert "labels" in reply.json()["error"]


def test_the_command_explains_a_wrong_folder_and_a_taken_port(review, recorded, tmp_path):
    for arguments, words in (
        ([tmp_path], "is not a store"),
        ([recorded.root, "--port", review.port], "is taken"),
    ):
        run = stores.rigd("review", *arguments)
        assert run.status == 2 and words in run.err
