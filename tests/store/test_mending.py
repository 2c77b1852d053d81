"""Tags, exclusions, a mended operator or consent, and a restored take."""

import json
import os
from datetime import UTC, datetime, timedelta

import pytest

import rigd as package
from rigd.errors import RigdError
from rigd.store.store import Store
from tests.episode.takes import LENIENT
from tests.fleet.stores import ids_of, rigd, usable


def meta_of(shelf, path):
    return shelf.rigd("show", path.stem, "--json").json["meta"]


def entries_of(shelf):
    logs = shelf.root.glob("labels/*/*")
    return [json.loads(line) for log in logs for line in log.read_text().splitlines()]


def test_tags_are_set_and_removed_one_at_a_time(shelf):
    path, _ = shelf.add(), shelf.add()
    shelf.rigd("label", path.stem, "--tag", "light=dim", "--tag", " cup = 红=1 ")
    shelf.rigd("label", path.stem, "--tag", "lot=7", "--untag", "light")
    assert meta_of(shelf, path)["tags"] == {"cup": "红=1", "lot": "7"}
    assert shelf.rigd("ls", "--where", "lot=7", "--json").ids == [path.stem]
    assert {entry["format_version"] for entry in entries_of(shelf)} == {1}


@pytest.mark.parametrize(
    ("options", "said"),
    [
        (("--tag", "dim"), "KEY=VALUE"),
        (("--tag", "a b=1"), "cannot name a tag"),
        (("--tag", "a="), "has no value"),
        (("--tag", "a=1", "--untag", "a"), "given twice"),
        ([part for n in range(101) for part in ("--tag", f"t{n}=1")], "100 tags"),
        (("--exclude", " "), "may not be empty"),
        (("--exclude", "why", "--include"), "only one of"),
        (("--consent", "\u200b"), "may not be empty"),
        (("--tag", "failure_class=x"), "another key"),
        (("--consent", "C-1", "--no-consent"), "only one of"),
        (("--success", "--no-outcome"), "only one of"),
    ],
)
def test_a_bad_label_is_refused_and_nothing_is_written(shelf, options, said):
    run = shelf.rigd("label", shelf.add().stem, *options)
    assert run.status == 2 and said in run.err and entries_of(shelf) == []


def test_an_exclusion_keeps_the_outcome_reaches_snapshots_and_can_be_taken_back(shelf):
    path, other = shelf.add(), shelf.add()
    snapshot = shelf.rigd("snapshot", "--name", "v1", "--json").json["path"]
    shelf.rigd("label", path.stem, "--exclude", "the cup was chipped")
    assert usable(shelf.root) == usable(snapshot) == [other.stem]
    shown = shelf.rigd("show", path.stem).out
    assert "saved, excluded, success" in shown and "the cup was chipped" in shown
    shelf.rigd("label", path.stem, "--include")
    assert usable(shelf.root) == usable(snapshot) == ids_of(path, other)
    assert {entry["format_version"] for entry in entries_of(shelf)} == {2}


@pytest.mark.parametrize("later", [{"correction": {}}, {"labels": {"blurred": True}}])
@pytest.mark.parametrize("version", [1, 2])
def test_an_unknown_key_is_passed_over_only_in_version_1(shelf, later, version):
    path = shelf.add()
    shelf.rigd("label", path.stem, "--notes", "a")
    (log,), (entry,) = shelf.root.glob("labels/*/*"), entries_of(shelf)
    log.write_text(json.dumps(entry | later | {"format_version": version}))
    assert ("Upgrade rigd" in shelf.rigd("show", path.stem).err) == (version == 2)


def test_a_log_that_an_editor_saved_or_a_crash_tore_in_a_letter_is_read(shelf):
    path = shelf.add()
    shelf.rigd("label", path.stem, "--notes", "立方体")
    (log,) = shelf.root.glob("labels/*/*")
    line = log.read_bytes().strip()
    log.write_bytes(b"\xef\xbb\xbf" + line + b"\r\n" + line[: line.index("体".encode()) + 1])
    assert meta_of(shelf, path)["notes"] == "立方体"


def test_a_withdrawal_covers_every_consent_that_an_episode_has_had(shelf):
    path, other = shelf.add(operator="ann", consent="C-1"), shelf.add(consent="C-4")
    shelf.rigd("label", path.stem, "--consent", "C-2")
    shelf.rigd("label", path.stem, "--consent", "C-3", "--operator", "bo")
    assert shelf.rigd("ls", "--operator", "bo", "--json").ids == [path.stem]
    assert meta_of(shelf, path)["consent"] == "C-3"
    for reference in ("c-1", "c-2", "c-3"):
        made = shelf.rigd("recall", "--consent", reference, "--json").json
        assert made["episodes"] == [path.stem] and usable(shelf.root) == [other.stem]
        assert shelf.rigd("show", path.stem, "--json").json["recalled"] == made["id"]
        run = shelf.rigd("label", other.stem, "--consent", reference.upper())
        assert run.status == 2 and "was withdrawn" in run.err
        shelf.rigd("recall", "--lift", made["id"])
    assert usable(shelf.root) == ids_of(path, other)


def test_also_operator_covers_every_operator_and_no_later_label_escapes_it(shelf):
    shelf.add(operator="ann", consent="C-1")
    was, became, consented = (shelf.add(operator=name) for name in ("ann", "bo", "ann"))
    shelf.rigd("label", was.stem, "--operator", "bo")
    shelf.rigd("label", became.stem, "--operator", "ann")
    shelf.rigd("label", consented.stem, "--consent", "C-2")
    assert shelf.rigd("recall", "--consent", "C-1", "--also-operator", "Ann").status == 0
    assert usable(shelf.root) == [consented.stem]
    assert shelf.rigd("label", was.stem, became.stem, "--consent", "C-3").status == 0
    assert usable(shelf.root) == [consented.stem]


def test_a_discarded_take_is_restored_and_no_rejudge_undoes_that(shelf):
    path = shelf.add("discarded")
    before = path.read_bytes()
    assert "--success or --failure" in shelf.rigd("restore", "last").err
    assert shelf.rigd("restore", "last", "--success").status == 0
    assert usable(shelf.root) == [path.stem] and path.read_bytes() == before
    assert shelf.rigd("ls", "--json").json[0]["flags"] == ["max_duration"]  # As it was recorded.
    assert "already restored" in shelf.rigd("restore", "last", "--success").err
    assert shelf.rigd("rejudge", "--apply", "--why", "today's limits").status == 0
    shown = shelf.rigd("show", "last", "--json").json
    assert shown["saved"] and len(shown["history"]) == 2 and shown["meta"]["restored"]
    shelf.configure(gates=LENIENT | {"joint_rate": {"limit": 500}})
    shelf.rigd("rejudge", "--apply", "--why", "stricter")
    assert usable(shelf.root) == []


def test_restoring_a_recalled_take_does_not_promise_that_it_trains(shelf):
    shelf.add("discarded", consent="C-1")
    shelf.rigd("recall", "--consent", "C-1")
    assert "keeps it out of training" in shelf.rigd("restore", "last", "--success").err
    assert usable(shelf.root) == []


def test_a_rejudge_that_did_not_know_of_a_restoration_does_not_undo_it(shelf):
    path, store = shelf.add("discarded"), Store(shelf.root)
    shelf.rigd("rejudge", "--apply", "--why", "at another machine")
    shelf.rigd("restore", "last", "--success")
    unaware, restoration = store.history(path.stem)
    assert not unaware.revision.verdict.saved
    store.append([unaware.model_copy(update={"at": restoration.at + timedelta(seconds=1)})])
    assert usable(shelf.root) == [path.stem] and shelf.rigd("show", "last", "--json").json["saved"]


@pytest.mark.parametrize(
    ("kind", "meta", "said"),
    [
        ("refused", {"termination": "discarded"}, "joint_rate refuses it"),
        ("discarded", {"lost": "The camera froze."}, "called lost"),
        ("discarded", {"termination": "interrupted"}, "was interrupted"),
        ("refused", {}, "was not discarded"),
    ],
)
def test_only_a_discarded_take_that_passes_the_other_gates_is_restored(shelf, kind, meta, said):
    run = shelf.rigd("restore", shelf.add(kind, **meta).stem, "--success")
    assert run.status != 0 and said in run.err and entries_of(shelf) == []


def test_retention_takes_a_restored_take_for_a_saved_one(shelf, nas):
    now = datetime.now(UTC)
    restored, discarded = (shelf.add("discarded", at=now - timedelta(days=2)) for _ in range(2))
    for path in (restored, discarded):
        os.utime(path, (now.timestamp() - 2 * 86_400,) * 2)
    shelf.rigd("restore", restored.stem, "--success")
    shelf.configure(offload={"to": str(nas), "keep_days": 3, "keep_refused_days": 7})
    assert shelf.rigd("offload", "--json").json["deleted"] == 0
    assert usable(nas) == [restored.stem]
    shelf.configure(offload={"to": str(nas), "keep_days": 1, "keep_refused_days": 7})
    assert shelf.rigd("offload", "--json").json["deleted"] == 1 and discarded.exists()


def test_an_episode_is_opened_by_its_id(shelf, monkeypatch, tmp_path):
    first, last = shelf.add(task="one"), shelf.add("refused", task="two")
    shelf.rigd("label", first.stem, "--task", "three")

    def task_of(*arguments, **options):
        with package.open_episode(*arguments, **options) as episode:
            return episode.meta["task"]

    monkeypatch.chdir(tmp_path)
    assert task_of(first.stem, shelf.root) == task_of(path=first) == "three"
    with pytest.raises(RigdError, match="no station file"):
        task_of(first.stem)
    monkeypatch.setenv("RIGD_CONFIG", str(shelf.config))
    assert task_of(last.stem[-8:]) == task_of("last") == "two"
    for typed, said in (("20260302", "fits 2 episodes"), ("x" * 999, "No episode")):
        with pytest.raises(RigdError, match=said):
            task_of(typed)


def test_an_episode_that_is_elsewhere_is_told_where(shelf, nas):
    path = shelf.add()
    snapshot = shelf.rigd("snapshot", "--name", "v1", "--json").json["path"]
    assert "is a snapshot" in rigd("show", path.stem, "--store", snapshot).err
    assert "the bucket as its store" in rigd("show", "s3://robots/site-a").err
    shelf.configure(offload={"to": str(nas), "keep_days": 0})
    shelf.rigd("offload")
    assert f"Give its store, {nas}." in shelf.rigd("label", path.stem, "--consent", "C-1").err


@pytest.mark.parametrize("kind", ["nas", "bucket"])
def test_a_withdrawal_reaches_a_copy_whose_mend_was_not_offloaded_yet(shelf, kind, request):
    place = request.getfixturevalue(kind)
    to = str(getattr(place, "address", place))
    shelf.configure(offload={"to": to})
    path, other = shelf.add(operator="ann"), shelf.add(operator="bo")
    shelf.rigd("offload"), shelf.rigd("label", path.stem, "--consent", "C-1", "--notes", "立")
    assert shelf.rigd("recall", "--consent", "C-1").status == 0 and usable(to) == [other.stem]
    assert shelf.rigd("offload").status == 0
    for store in (shelf.root, to):
        assert len(rigd("show", path.stem, "--store", store, "--json").json["history"]) == 1


def test_an_episode_in_a_bucket_is_restored_labelled_and_opened(shelf, bucket):
    path, there = shelf.add("discarded"), ("--store", bucket.address)
    shelf.rigd("offload", bucket.address)
    assert rigd("restore", "last", "--failure", *there).status == 0
    assert rigd("label", path.stem, "--tag", "a=1", *there).status == 0
    address = rigd("show", path.stem, "--json", *there).json["path"]
    for arguments in ((path.stem, bucket.address), (address,)):
        with package.open_episode(*arguments) as episode:
            assert episode.verdict["saved"] and episode.meta["tags"] == {"a": "1"}
            assert episode.cameras["top"].frame(-1).ndim == 3
    shelf.rigd("offload", bucket.address)
    assert shelf.rigd("ls", "--saved", "--outcome", "failure", "--json").ids == [path.stem]
