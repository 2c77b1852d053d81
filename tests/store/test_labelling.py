"""Labels that are given at once, in numbers, or at any length."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

import rigd
from rigd.console.review.review_store import ReviewStore
from rigd.episode.ids import day_of
from rigd.errors import RigdError
from rigd.store.log import Entry
from rigd.store.relabel import relabel
from rigd.store.store import Store
from tests.episode.takes import LENIENT
from tests.fleet.stores import ids_of


def test_paraphrases_that_are_added_at_once_all_stay(shelf, monkeypatch):
    def once_all_have_read(*arguments):
        barrier.wait()
        append(*arguments)

    path, barrier, append = shelf.add(), threading.Barrier(6, timeout=30), Store.append
    with monkeypatch.context() as patch, ThreadPoolExecutor(6) as pool:
        patch.setattr(Store, "append", once_all_have_read)
        episodes = {Store(shelf.root): [Store(shelf.root).find("last")]}
        list(pool.map(lambda text: relabel(episodes, {}, paraphrases=[text], by="a"), "abcdef"))
    library = ReviewStore(Store(shelf.root))
    assert sorted(library.details(path.stem)["meta"]["paraphrases"]) == [*"abcdef"]
    library.label(path.stem, {"by": "a", "paraphrases": ["b"]})
    assert library.details(path.stem)["meta"]["paraphrases"] == ["b"]


def test_each_entry_of_a_rejudged_day_is_parsed_once_and_kept_short(shelf, monkeypatch):
    paths, parsed, parse = [shelf.add() for _ in range(5)], [], Entry.model_validate_json
    shelf.configure(gates=LENIENT | {"max_duration": {"limit": 0.5}})
    shelf.rigd("rejudge", "--apply", "--why", "shorter")
    monkeypatch.setattr(
        Entry, "model_validate_json", lambda line: parsed.append(line) or parse(line)
    )
    assert shelf.rigd("label", *ids_of(*paths), "--notes", "seen").status == 0 and len(parsed) == 5
    with rigd.open_episode(paths[0]) as episode:
        assert len(parsed) == 5 + 2 and episode.meta["notes"] == "seen"
        acting = [gate for gate in episode.verdict["gates"] if gate["effect"] != "none"]
        assert 0 < len(acting) < len(episode.verdict["gates"])
    first = Store(shelf.root).histories(day_of(paths[0].stem))[paths[0].stem][0]
    assert first.revision.verdict.model_dump(mode="json")["gates"] == acting


@pytest.mark.parametrize(
    ("command", "most"),
    [
        (("label", "last", "--task"), 2000),
        (("label", "last", "--paraphrase"), 2000),
        (("label", "last", "--notes"), 10_000),
        (("label", "last", "--person", "--by"), 200),
        (("rejudge", "--apply", "--why"), 2000),
        (("recall", "--station", "station", "--why"), 2000),
        (("recall", "--yes", "--station"), 200),
    ],
)
def test_a_command_takes_text_up_to_its_limit(shelf, command, most):
    shelf.add()
    run = shelf.rigd(*command, "ü" * (most + 1))
    assert run.status == 2 and f"Shorten it to {most:,}." in run.err and len(run.err) < 200
    assert not list(shelf.root.glob("labels/*")) + list(shelf.root.glob("recalls/*"))
    assert shelf.rigd(*command, "ü" * most).status == 0


def test_review_refuses_labels_past_their_limits(shelf):
    path, library = shelf.add(), ReviewStore(Store(shelf.root))
    start_ns = library.details(path.stem)["meta"]["start_ns"]
    segment, long = {"start_ns": start_ns, "stop_ns": start_ns, "kind": "mark"}, "x" * 900_000
    for labels in [
        *({key: long} for key in ("task", "notes", "by")),
        {"paraphrases": [long]},
        {"paraphrases": list(map(str, range(101)))},
        {"segments": [segment] * 2001},
        *({"segments": [segment | {key: long}]} for key in ("text", "kind", "stream", "other")),
    ]:
        with pytest.raises(RigdError, match=r"Shorten|Give fewer") as refusal:
            library.label(path.stem, {"by": "a", "person_in_view": True} | labels)
        assert len(str(refusal.value)) < 200
    assert library.details(path.stem)["history"] == []
