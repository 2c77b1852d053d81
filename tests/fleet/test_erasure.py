"""A withdrawal is complete, or exits 1. Every byte that is left is searched."""

import errno
import io
import json
import os
import secrets
import shutil
import threading
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pyarrow.parquet as pq
import pytest

from rigd.config.station import load_station
from rigd.episode.durable import append_line, rewrite
from rigd.episode.ids import new_id, time_of
from rigd.errors import RefusedError
from rigd.fleet.offload.run import Offload
from rigd.shift.shift_log import ENTRY, Ended, HandedOver, Instructed, ShiftLog, Started
from rigd.store.backends import Folder
from rigd.store.backends.backend import Pace
from rigd.store.catalog import open_catalog
from rigd.store.lock import hold_store
from rigd.store.recalls import check_consent
from rigd.store.store import TAKE_JOURNAL, Store
from tests.episode.takes import TINY, journal
from tests.fleet.stores import MORNING, Shelf, damage, ids_of, rigd

HERS = {"operator": "Zoë Quarry", "consent": "CQ-0192"}
HIS = {"operator": "Bo Keeper", "consent": "CK-7"}
SECRETS = ("Quarry", "cq-0192", "her walking stick", "fetch my insulin", "her kitchen")
ERASE = ("--consent", "CQ-0192", "--erase", "--yes")


def log_shift(shelf, *stints):
    """Each stint is an hour, with a typed task and a picture. Returns the log."""
    shift = new_id(MORNING)
    log = Store(shelf.root).shifts / f"{shift}.jsonl"
    for hour, (who, task, picture) in enumerate(stints):
        at = MORNING + timedelta(hours=hour)
        begun = {"at": at, **who}
        entry = HandedOver(**begun) if hour else Started(shift=shift, station="station", **begun)
        for each in (entry, Instructed(at=at, task=task)):
            append_line(log, each.model_dump_json())
        view = log.parent / "views" / f"camera{hour}" / "1.png"
        view.parent.mkdir(parents=True, exist_ok=True)
        view.write_text(picture)
        os.utime(view, (at.timestamp() + 60,) * 2)
    append_line(log, Ended(at=MORNING + timedelta(hours=len(stints))).model_dump_json())
    return log


def live_in(shelf):
    """Leaves her in every kind of file. Returns her episodes, and his."""
    log_shift(shelf, (HERS, "fetch my insulin", "her kitchen"), (HIS, "lift", "his bench"))
    hers = [
        shelf.add(task="fetch my insulin", **HERS),
        shelf.add("refused", **HERS | {"consent": " cq\N{EN DASH}0192"}),
    ]
    his = shelf.add(**HIS)
    said = ("--notes", "her walking stick", "--paraphrase", "her walking stick")
    assert shelf.rigd("label", *ids_of(*hers), *said, "--by", "lead").status == 0
    assert shelf.rigd("label", his.stem, "--notes", "a fine take", "--by", "Zoë Quarry").status == 0
    assert shelf.rigd("snapshot", "--name", "v1").status == shelf.rigd("report").status == 0
    return hers, his


def text_of(name, content):
    if name.endswith(".parquet"):
        return str(pq.read_table(io.BytesIO(content)).to_pylist())
    return content.decode(errors="replace")


def leaks(files, secrets=SECRETS):
    """A recall has to name the consent, and nothing else may."""
    return [
        (name, secret)
        for name, content in files
        for secret in secrets
        if secret.lower() in text_of(name, content).lower()
        and not ("/recalls/" in name and secret == secrets[1])
    ]


def files_in(folder):
    return [(str(path), path.read_bytes()) for path in folder.rglob("*") if path.is_file()]


def usable(address):
    return [each.id for each in open_catalog(str(address)).for_training().episodes]


def recall_id(store):
    return max(recall.id for recall in Store(store).recalls())


@pytest.fixture
def nas(tmp_path, shelf):
    (folder := tmp_path / "nas").mkdir()
    shelf.configure(offload={"to": str(folder)})
    shelf.rigd("offload", "--init")
    return folder


@pytest.mark.parametrize("where", ["station", "store", "destination", "after retention"])
def test_no_byte_of_a_person_is_left(shelf, nas, tmp_path, where):
    pytest.importorskip("duckdb")
    hers, his = live_in(shelf)
    take_id = journal(shelf.root, 0.1, cameras={"top": TINY}, stop=False, **HERS)
    frozen = json.loads((shelf.root / "snapshots" / "v1.json").read_text())["sha256"]
    if where == "after retention":
        shelf.configure(offload={"to": str(nas), "keep_days": 0})
    assert shelf.rigd("offload").status == 0
    rigd("label", nas.joinpath(*hers[0].parts[-3:]), "--notes", "her kitchen", "--by", "lead")
    assert shelf.rigd("offload").status == rigd("ls", nas).status == 0
    if where == "after retention":
        shutil.rmtree(shelf.root / "manifests")  # As an earlier release left it.
    assert {secret for _, secret in leaks(files_in(nas))} == {*SECRETS}

    store = {"store": [shelf.root], "destination": [nas]}.get(where, [])
    command = ("recall", *store, *ERASE[:-1])
    assert shelf.rigd(*command, typed="y\n").status == 1 and not list(tmp_path.rglob("recalls"))
    run = shelf.rigd(*command, typed="erase\n")
    if where == "destination":
        assert run.status == 1 and "The station station has not said" in run.err
        assert shelf.rigd("offload").status == 1 and hers[0].exists()
        assert leaks(files_in(nas)) == []
        assert shelf.rigd("recall", "--confirm", recall_id(nas), "--yes").status == 0
    else:
        assert run.status == 0 and "3 episodes, now erased" in run.out, run.err
    assert leaks(files_in(tmp_path)) == []
    assert shelf.rigd("offload").status == shelf.rigd("recall", *ERASE).status == 0
    assert leaks(files_in(tmp_path)) == []

    assert {stone.stem for stone in (nas / "tombstones").iterdir()} == {*ids_of(*hers), take_id}
    assert usable(nas / "snapshots" / "v1.json") == usable(nas) == [his.stem]
    assert open_catalog(str(nas / "snapshots" / "v1.json")).snapshot.sha256 == frozen
    shown = rigd("show", nas.joinpath(*his.parts[-3:]), "--json").json
    assert shown["meta"]["notes"] == "a fine take" and len(shown["history"]) == 1
    assert [view.read_text() for view in shelf.root.rglob("*.png")] == ["his bench"]
    (log,) = (nas / "shifts").iterdir()
    entries = list(map(ENTRY.validate_json, log.read_text().splitlines()))
    assert len(entries) == 5 and (entries[2].operator, entries[3].task) == ("Bo Keeper", "lift")
    (ledger := ShiftLog()).apply(entries[0])
    with pytest.raises(RefusedError, match="was withdrawn"):  # A daemon that starts again in it.
        check_consent(Store(shelf.root).recalls(), ledger.shift.consent, datetime.now(UTC))


def test_no_version_in_a_bucket_is_left(shelf, s3, bucket, tmp_path):
    pytest.importorskip("duckdb")

    def every_version():
        versions = s3.list_object_versions(Bucket=name)["Versions"]
        places = [{"Key": v["Key"], "VersionId": v["VersionId"]} for v in versions]
        return [(at["Key"], s3.get_object(Bucket=name, **at)["Body"].read()) for at in places]

    s3.create_bucket(Bucket=(name := f"b{secrets.token_hex(4)}"))
    s3.put_bucket_versioning(Bucket=name, VersioningConfiguration={"Status": "Enabled"})
    shelf.configure(offload={"to": (address := f"s3://{name}/site")})
    _, his = live_in(shelf)
    shelf.rigd("offload")
    later = shelf.add(**HIS)
    shelf.rigd("label", later.stem, "--notes", "so that the logs have versions")
    assert shelf.rigd("offload").status == rigd("ls", address).status == 0 and leaks(
        every_version()
    )
    before = every_version()
    assert shelf.rigd("recall", "--consent", "a slip", "--erase", "--yes").status == 1
    assert {*before} < {*every_version()}
    assert shelf.rigd("recall", *ERASE).status == 0
    assert leaks(every_version()) == leaks(files_in(tmp_path)) == []
    assert usable(address) == ids_of(his, later)


def test_versions_with_no_ids_are_told_of_and_stop_no_copying(shelf, bucket):
    from botocore.awsrequest import AWSResponse

    from rigd.store.backends import place_at
    from rigd.store.backends.s3 import client_for

    def as_google_lists(params, **_):
        key = params["query_string"]["prefix"]
        listing = {"Versions": [{"Key": key, "IsLatest": False}] if gone.stem in key else []}
        return AWSResponse("", 200, {}, None), listing

    shelf.configure(offload={"to": bucket.address})
    gone = shelf.add(**HERS)
    shelf.rigd("offload")
    events = client_for(place_at(bucket.address).access).meta.events
    events.register("before-call.s3.ListObjectVersions", as_google_lists)
    new = shelf.add(**HIS)
    for command in (("recall", *ERASE), ("offload",), ("offload",), ("recall", *ERASE)):
        run = shelf.rigd(*command)
        assert run.status == 1 and "keeps earlier versions" in run.err
    assert usable(bucket.address) == [new.stem] and len(bucket.keys("episodes/")) == 1
    events.unregister("before-call.s3.ListObjectVersions", as_google_lists)
    assert shelf.rigd("offload").status == 0


def test_a_store_of_the_first_release(tmp_path):
    root = shutil.copytree(Path(__file__).parents[1] / "surface/stores/0.1", tmp_path / "store")
    before = rigd("ls", root, "--json").json
    assert rigd("recall", root, "--consent", "c-1", "--erase", "--yes").status == 0
    assert leaks(files_in(root), ('"op1"', '"C-1"')) == [] and not list(root.rglob("*.png"))
    assert rigd("ls", root, "--json").json == [row for row in before if row["operator"] != "op1"]
    assert rigd("ls", root / "snapshots" / "v1.json").status == 0


@pytest.mark.parametrize(
    "typed", ["cq-0192", " CQ\N{NON-BREAKING HYPHEN}0192\u200b", "\uff23\uff31\uff0d0192"]
)
def test_a_reference_is_the_same_however_it_is_typed(shelf, typed):
    paths, kept = [shelf.add(consent=typed), shelf.add(**HERS)], shelf.add(consent="CQ-0193")
    run = shelf.rigd("recall", "--consent", typed, "--erase", "--yes", "--json")
    assert run.json["episodes"] == ids_of(*paths) and Store(shelf.root).episodes() == [kept]


@pytest.mark.parametrize("erase", [(), ("--erase",)])
@pytest.mark.parametrize("near", ["CQ0192", "cq 192", "CQ_01_92"])
def test_a_near_miss_exits_1_until_it_is_recalled_too(shelf, near, erase):
    shelf.add(**HERS)
    missed = shelf.add(consent=near)
    run = shelf.rigd("recall", "--consent", "CQ-0192", "--yes", *erase)
    assert run.status == 1 and f"'{near}'" in run.err and "not complete" in run.out
    assert usable(shelf.root) == [missed.stem]
    assert shelf.rigd("recall", "--consent", near, "--yes", *erase).status == 0


def test_her_takes_that_name_no_consent_exit_1_until_they_go_too(shelf):
    log_shift(shelf, (HERS, "a", "a"), ({"operator": "zoë quarry"}, "b", "b"))
    shelf.add(**HERS)
    bare, others = shelf.add(operator="zoë quarry"), shelf.add(operator="Bo")
    for _ in range(2):
        run = shelf.rigd("recall", *ERASE)
        assert run.status == 1 and bare.stem in run.err and others.stem not in run.err
    assert shelf.rigd("recall", *ERASE, "--also-operator", "Zoë Quarry").status == 0
    assert Store(shelf.root).episodes() == [others] and leaks(files_in(shelf.root)) == []


def test_a_namesake_keeps_their_log_their_pictures_and_their_signature(shelf):
    log = log_shift(shelf, (HERS, "a", "a"), ({"operator": HERS["operator"]}, "stack", "a bench"))
    shelf.add(**HERS)
    bare = shelf.add(operator=HERS["operator"])
    shelf.rigd("label", bare.stem, "--notes", "mine", "--by", HERS["operator"])
    before = log.read_text().splitlines()[2:], files_in(shelf.root / "labels")
    assert shelf.rigd("recall", *ERASE).status == 1
    assert (log.read_text().splitlines()[2:], files_in(shelf.root / "labels")) == before
    assert [view.read_text() for view in shelf.root.rglob("*.png")] == ["a bench"]


def test_an_unfinished_take_that_cannot_be_read_exits_1(shelf):
    shelf.add(**HERS)
    take_id = journal(shelf.root, 0.1, cameras={"top": TINY}, stop=False, **HERS)
    damage(Store(shelf.root).journals / take_id / TAKE_JOURNAL, 40)
    run = shelf.rigd("recall", *ERASE)
    assert run.status == 1 and take_id in run.err


def test_a_withdrawal_that_fits_nothing_exits_1_and_holds(shelf):
    shelf.add(**HIS)
    for _ in range(2):
        run = shelf.rigd("recall", *ERASE)
        assert run.status == 1 and "Nothing here has the consent" in run.err
    assert shelf.add(**HERS).stem not in usable(shelf.root)
    assert "is empty" in shelf.rigd("recall", "--consent", " ", "--yes").err


def test_copies_that_it_does_not_reach_exit_1(shelf, nas, tmp_path):
    (stick := tmp_path / "stick").mkdir()
    path = shelf.add(**HERS)
    shelf.rigd("offload", stick, "--init"), shelf.rigd("offload")
    away = nas.rename(tmp_path / "away")
    run = shelf.rigd("recall", *ERASE)
    assert run.status == 1 and str(stick) in run.err and "not be mounted" in run.err
    assert not path.exists()
    away.rename(nas)
    assert shelf.rigd("offload", stick).status == shelf.rigd("offload").status == 0
    assert shelf.rigd("recall", *ERASE).status == 0 and leaks(files_in(tmp_path)) == []


def test_a_take_that_a_daemon_holds_exits_1(shelf, monkeypatch):
    monkeypatch.setattr("rigd.store.erasure.unfinished.FILING_S", 0)
    takes = [journal(shelf.root, 0.1, cameras={"top": TINY}, stop=False, **w) for w in (HERS, HIS)]
    with hold_store(shelf.root):
        run = shelf.rigd("recall", *ERASE)
    assert run.status == 1 and takes[0] in run.err and takes[1] not in run.err
    assert shelf.rigd("recall", *ERASE).status == 0 and Store(shelf.root).unfinished() == takes[1:]


def test_a_deletion_that_is_refused_is_told_and_tried_again(shelf, nas, monkeypatch):
    def only_here(place, key):
        if place.root == nas:
            raise PermissionError(errno.EACCES, "Permission denied")
        erase(place, key)

    shelf.add(**HERS), shelf.rigd("offload")
    new, erase = shelf.add(**HIS), Folder.erase
    with monkeypatch.context() as patch:
        patch.setattr(Folder, "erase", only_here)
        for run in (shelf.rigd("recall", *ERASE), shelf.rigd("offload")):
            assert run.status == 1 and "not finished" in run.err
    assert usable(nas) == [new.stem]
    assert shelf.rigd("offload").status == 0 and leaks(files_in(nas)) == []


def forge(nas, **changes):
    """As anyone who can write there could, and dated long ago."""
    name, at = new_id(MORNING + timedelta(days=1)), "2026-03-03T00:00:00Z"
    recall = {"id": name, "at": at, "by": "x", "why": "", "consent": "CQ-0192", "erase": True}
    Folder(nas).write(f"recalls/{name}.json", json.dumps(recall | changes).encode())
    return name


def let_a_week_pass(shelf):
    for marker in (shelf.root / "quarantine").iterdir():
        os.utime(marker, ((datetime.now(UTC) - timedelta(days=7)).timestamp(),) * 2)


def test_an_erasure_from_the_destination_stops_exports_at_once_and_waits_a_week(shelf, nas):
    path = shelf.add(**HERS)
    shelf.rigd("offload")
    name = forge(nas)
    shelf.configure(offload={"to": str(nas), "keep_days": 0})
    for _ in range(2):
        run = shelf.rigd("offload")
        assert run.status == 1 and f"--confirm {name}" in run.err
    assert path.exists() and len(list(nas.rglob("*.h5"))) == 1 and usable(shelf.root) == []
    assert "waits" in shelf.rigd("recall").out
    assert 'rigd_erasures_waiting{station="station"} 1' in shelf.rigd("metrics").out
    let_a_week_pass(shelf)
    run = shelf.rigd("offload", "--json")
    assert run.json["erased"] == 1 and "Erased here" in run.err
    assert leaks(files_in(shelf.root)) == leaks(files_in(nas)) == []
    forge(nas, consent=None, erase=False, lifts=name)
    shelf.rigd("offload")
    assert recall_id(shelf.root) == name and shelf.rigd("recall", "--lift", name).status == 2


def test_a_false_erasure_is_lifted_and_the_destination_is_made_whole(shelf, nas):
    log = log_shift(shelf, (HERS, "a", "a"))
    path = shelf.add(**HERS)
    shelf.rigd("label", path.stem, "--task", "lift it"), shelf.rigd("snapshot", "--name", "v1")
    shelf.rigd("offload")
    rigd("recall", nas, *ERASE), shelf.rigd("offload")
    assert shelf.rigd("recall", "--lift", recall_id(nas)).status == 0
    let_a_week_pass(shelf)
    assert shelf.rigd("offload", "--json").json["copied"] == 1
    assert usable(shelf.root) == usable(nas) == rigd("ls", nas, "--json", "--task", "lift it").ids
    assert usable(nas) == [path.stem] and not list((nas / "tombstones").iterdir())
    for key in (f"shifts/{log.name}", "snapshots/v1.json"):
        assert (nas / key).read_text() == (shelf.root / key).read_text()


def test_a_person_who_is_marked_while_a_false_erasure_waits_is_not_forgotten(shelf, nas):
    path = shelf.add(**HERS)
    shelf.rigd("offload")
    name = forge(nas)
    assert rigd("label", nas.joinpath(*path.parts[-3:]), "--person").status == 0
    shelf.rigd("offload"), shelf.rigd("recall", "--lift", name)
    assert shelf.rigd("offload").status == 0 and path.exists() and usable(shelf.root) == []


def test_a_tombstone_at_the_destination_takes_no_labels_of_another_person(shelf, nas):
    shelf.add(**HERS)
    his = shelf.add(**HIS)
    shelf.rigd("label", his.stem, "--person"), shelf.rigd("offload"), shelf.rigd("recall", *ERASE)
    stone = json.dumps({"recall": recall_id(nas)}).encode()
    Folder(nas).write(f"tombstones/{his.stem}.json", stone)
    assert shelf.rigd("recall", *ERASE).status == 0
    assert usable(shelf.root) == [] and nas.joinpath(*his.parts[-3:]).exists()


def test_a_broken_recall_at_the_destination_stops_neither_erasing_nor_copying(shelf, nas):
    shelf.add(**HERS), shelf.rigd("offload")
    Folder(nas).write("recalls/notes.json", b"{")
    run = shelf.rigd("recall", *ERASE)
    assert run.status == 1 and "notes.json" in run.err and leaks(files_in(shelf.root)) == []
    his = shelf.add(**HIS)
    assert shelf.rigd("offload").status == 1 and leaks(files_in(nas)) == []
    assert [path.name for path in nas.rglob("*.h5")] == [his.name]


def test_it_exits_1_until_every_station_with_a_part_has_erased(shelf, nas, tmp_path, originals):
    other, stranger = (Shelf(tmp_path / name, originals) for name in ("other", "stranger"))
    other.configure(offload={"to": str(nas)})  # It has this station's name, too.
    stranger.configure(name="stranger", offload={"to": str(nas)})
    for each in (shelf, other):
        log_shift(each, (HERS, "a", "a")), each.add(**HERS), each.rigd("offload")
    stranger.add(station="stranger", **HIS), stranger.rigd("offload")
    for _ in range(2):
        run = shelf.rigd("recall", *ERASE)
        assert run.status == 1 and run.err.count("has not said") == 1
        assert f"--confirm {recall_id(nas)}" in run.err and other.rigd("offload").status == 1
    assert shelf.rigd("offload").status == 0
    assert other.rigd("recall", "--confirm", recall_id(nas), "--yes").status == 0
    assert other.rigd("offload").status == shelf.rigd("recall", *ERASE).status == 0
    assert rigd("recall", nas, *ERASE).status == 0 and leaks(files_in(tmp_path)) == []


def test_a_withdrawal_that_erases_nothing_reaches_the_destination_or_exits_1(shelf, nas):
    shelf.add(**HERS), shelf.add(**HIS), shelf.rigd("offload")
    assert shelf.rigd("recall", "--consent", HERS["consent"]).status == 0 and len(usable(nas)) == 1
    nas.rename(nas.with_name("away"))
    assert shelf.rigd("recall", "--consent", HIS["consent"]).status == 1 and not usable(shelf.root)


def test_an_offload_reads_the_store_no_more_often_for_many_erasures(shelf, nas, monkeypatch):
    shelf.add(**HIS), log_shift(shelf, (HIS, "a", "a"))
    read, keys, counts = Folder.read, [], []
    monkeypatch.setattr(Folder, "read", lambda place, key: keys.append(key) or read(place, key))
    for numbers in (range(1), range(1, 5)):
        for number in numbers:
            forge(nas, consent=f"X-{number}")
        shelf.rigd("offload"), keys.clear(), shelf.rigd("offload")
        counts.append(sum(key.startswith("shifts/") for key in keys))
    assert counts[0] == counts[1] > 0


def test_a_station_with_no_part_in_it_never_erases_for_a_stranger(shelf, nas, tmp_path, originals):
    other = Shelf(tmp_path / "other", originals)
    other.add(**HERS), other.rigd("offload", nas)
    forge(nas)
    assert shelf.rigd("offload").status == 0
    let_a_week_pass(shelf)
    assert shelf.rigd("offload").status == 0 and len(list(nas.rglob("*.h5"))) == 1


def test_a_recall_cannot_name_another_file(shelf, nas):
    forge(nas, id="../station.toml")
    before, run = shelf.config.read_text(), shelf.rigd("offload")
    assert run.status == 1 and "not named after" in run.err and shelf.config.read_text() == before


def test_takes_that_began_after_it_are_spared_until_it_is_repeated(shelf, nas):
    shelf.add(**HERS), shelf.rigd("recall", *ERASE)
    later = shelf.add(at=time_of(recall_id(nas)) + timedelta(milliseconds=2), **HERS)
    run = shelf.rigd("offload")
    assert run.status == 1 and later.stem in run.err and later.exists()
    assert not list(nas.rglob("*.h5")) and not usable(shelf.root)
    assert shelf.rigd("recall", *ERASE).status == shelf.rigd("offload").status == 0
    assert not later.exists()


def test_an_episode_that_was_being_sent_is_erased_by_the_same_offload(shelf, nas):
    def owner_erases(size):
        if not (nas / "recalls").exists():
            assert shelf.rigd("recall", *ERASE).status == 0

    shelf.add(megabytes=1, **HERS)
    Offload(load_station(shelf.config), Store(nas), Pace(owner_erases)).run()
    assert leaks(files_in(nas)) == []


def test_a_log_loses_no_line_that_is_added_while_it_is_rewritten(tmp_path):
    def change(content):
        writer.start()
        writer.join(0.1)
        return content.upper()

    append_line(log := tmp_path / "log", "first"), log.chmod(0o660)
    writer = threading.Thread(target=append_line, args=(log, "second"))
    rewrite(log, change)
    writer.join()
    assert log.read_text() == "FIRST\nsecond\n" and log.stat().st_mode & 0o777 == 0o660
