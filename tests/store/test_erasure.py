"""An erasure leaves no byte of a person. Every file that is left is searched."""

import json
import secrets
import shutil
import threading
from datetime import UTC, datetime
from pathlib import Path

import pytest

from rigd.episode.durable import append_line, rewrite
from rigd.errors import RefusedError
from rigd.shift.shift_log import ENTRY, ShiftLog
from rigd.store.opening import open_catalog
from rigd.store.recalls import check_consent
from rigd.store.store import Store
from tests.episode.takes import TINY, journal
from tests.fleet.people import (
    ERASE,
    HERS,
    HIS,
    SECRETS,
    files_in,
    leaks,
    live_in,
    log_shift,
    recall_id,
)
from tests.fleet.stores import ids_of, rigd, usable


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

    from rigd.store.backends import backend_at
    from rigd.store.backends.s3 import client_for

    def as_google_lists(params, **_):
        key = params["query_string"]["prefix"]
        listing = {"Versions": [{"Key": key, "IsLatest": False}] if gone.stem in key else []}
        return AWSResponse("", 200, {}, None), listing

    shelf.configure(offload={"to": bucket.address})
    gone = shelf.add(**HERS)
    shelf.rigd("offload")
    events = client_for(backend_at(bucket.address).access).meta.events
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


MISTYPED = {"consent": "CQ-0912", "operator": "Zoe Quary"}


@pytest.mark.parametrize(
    ("recorded", "mended_at"),
    [({"consent": None}, "station"), (MISTYPED, "station"), (MISTYPED, "destination")],
)
def test_a_mended_episode_is_erased_with_every_name_that_it_had(
    shelf, nas, tmp_path, recorded, mended_at
):
    log_shift(shelf, (HERS | recorded, "fetch my insulin", "her kitchen"), (HIS, "lift", "a bench"))
    hers, his = shelf.add(**HERS | recorded), shelf.add(**HIS)
    shelf.rigd("offload")
    mend = ("--operator", HERS["operator"], "--consent", HERS["consent"], "--notes", "her kitchen")
    where = nas if mended_at == "destination" else shelf.root
    assert rigd("label", hers.stem, *mend, "--store", where).status == 0
    run = shelf.rigd("recall", *ERASE)
    assert run.status == 0 and "1 episode, now erased" in run.out, run.err
    words = (*SECRETS, "Quary", "CQ-0912")
    assert leaks(files_in(tmp_path), words) == []
    assert shelf.rigd("offload").status == 0 and leaks(files_in(tmp_path), words) == []
    assert [path.stem for path in tmp_path.rglob("*.h5")] == [his.stem] * 2
    assert all(HIS["operator"] in log.read_text() for log in tmp_path.glob("*/shifts/*.jsonl"))
