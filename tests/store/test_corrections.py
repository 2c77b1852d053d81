"""Corrections: how a station finds and makes them, how `rigd retime` does, and who applies them."""

import json
import shutil
from pathlib import Path

import h5py
import numpy as np
import pyarrow.parquet as pq
import pytest
from pytest import approx

import rigd
from rigd.episode.layout import seal
from rigd.episode.meta import Labels, Latency
from rigd.episode.records import LateIncident
from rigd.gates.recording import Incident, RunFault
from rigd.store.corrections import CameraTiming
from rigd.store.index import manifest
from rigd.store.log import new_entry
from rigd.store.opening import open_catalog
from rigd.store.shift_runs import best_skews
from tests.fleet import stores
from tests.store.slips import GATES, LATENCY_MS, LEAD_IN_S, SECONDS, Shift

SLIP_MS = 22
BY_HAND = ("--apply", "--why", "a clap")
CLEAN, REFUSED, CORRECTED = (True, 0), (False, 0), (True, approx(SLIP_MS, abs=2.5))


@pytest.fixture
def shift(tmp_path, tmp_path_factory):
    return Shift(tmp_path / "store", tmp_path_factory.getbasetemp())


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    shift = Shift(tmp_path_factory.mktemp("slipped"), tmp_path_factory.getbasetemp(), live=False)
    for skew_ms in (0, 0, SLIP_MS, SLIP_MS, SLIP_MS):
        shift.take(skew_ms)
    assert shift.states() == [CLEAN] * 2 + [REFUSED] * 3
    return shift


@pytest.fixture
def slipped(shift, recorded):
    """Two clean takes and three after a slip, over which nothing has gone back."""
    shutil.copytree(recorded.root, shift.root, dirs_exist_ok=True)
    shift.ids, shift.now = [*recorded.ids], recorded.now
    return shift


def log_lines(shift):
    return [line for log in shift.root.glob("labels/*/*") for line in log.read_text().splitlines()]


def beyond(address):
    catalog = open_catalog(str(address))
    found = best_skews(catalog, catalog.for_training().episodes)
    return [key for key, cameras in found.items() if cameras["top"].is_beyond_limit]


def test_a_saved_take_that_holds_a_step_is_not_exported_and_once_refused_stays_so(tmp_path_factory):
    folder = tmp_path_factory.mktemp("stepped")
    shift = Shift(folder / "store", tmp_path_factory.getbasetemp(), live=False)
    shift.take()
    shift.take(step_ms=13, step_at_s=LEAD_IN_S + 0.75 * SECONDS)
    for _ in range(3):
        shift.take(13)
    assert shift.states()[:2] == [CLEAN] * 2 and beyond(shift.root)[0] == shift.ids[1]

    shift.retimer.go_back()
    (folder / "nas").mkdir()
    station = stores.Shelf(shift.root, None)
    station.configure(offload={"to": "../nas", "keep_days": 0, "keep_refused_days": 10_000})
    assert station.rigd("offload", "--init").status == station.rigd("offload").status == 0
    assert [path.stem for path in shift.store.episodes()] == shift.ids[1:2]
    shift.restart()  # With the takes that showed the step gone.
    shift.retimer.go_back()
    assert shift.states() == [REFUSED]


def test_a_station_corrects_a_lasting_slip_and_refuses_the_take_that_holds_it(shift):
    shift.take()
    shift.take()
    shift.take(step_ms=SLIP_MS, step_at_s=LEAD_IN_S + SECONDS / 2)
    assert not shift.take(SLIP_MS)["saved"]
    shift.take(SLIP_MS, ending={"termination": "discarded", "outcome": None})
    assert shift.retimer.findings == ({}, {})
    assert shift.take(SLIP_MS)["saved"]  # The operator never hears it refused.
    discarded = (False, CORRECTED[1])
    assert shift.states() == [CLEAN, CLEAN, REFUSED, CORRECTED, discarded, CORRECTED]
    retiming = shift.retimer.findings[0]["top"]
    assert retiming.latency_ms == approx(LATENCY_MS + SLIP_MS, abs=2.5)
    assert retiming.rescued == (shift.ids[3], shift.ids[5])

    # One take began before the supervisor took the new latency, and the next one after.
    assert shift.take(SLIP_MS)["saved"]
    shift.latency_ms, written = retiming.latency_ms, log_lines(shift)
    assert shift.take()["saved"]
    assert log_lines(shift) == written and shift.retimer.findings == ({}, {})
    assert [len(each["episodes"]) for each in shift.rigd("retime", "--list", "--json").json] == [4]
    assert shift.rigd("retime", "--json").json["changes"] == []
    assert stores.rigd("restore", shift.ids[4], "--success", "--store", shift.root).status == 0


def test_a_finalizer_that_was_killed_half_way_finishes_and_leaves_a_persons_word_alone(slipped):
    slipped.retimer.go_back()
    first, second, _ = log_lines(slipped)
    (log,) = slipped.root.glob("labels/*/*")
    log.write_text(f"{first}\n{second[:200]}")
    assert slipped.states()[2:] == [CORRECTED, REFUSED, REFUSED]
    slipped.restart()
    slipped.retimer.go_back()
    assert slipped.states() == [CLEAN] * 2 + [CORRECTED] * 3
    (made,) = slipped.rigd("retime", "--list", "--json").json
    assert (made["by"], made["source"], made["pooled"]) == ("rigd", "pooled", 3)

    slipped.rigd("retime", "--undo", "--correction", made["id"], *BY_HAND)
    slipped.retimer.go_back()
    assert slipped.states() == [CLEAN] * 2 + [REFUSED] * 3
    slipped.rigd("retime", "--apply")
    assert slipped.states() == [CLEAN] * 2 + [CORRECTED] * 3
    assert "3 already corrected.\n0 of 5 episodes would" in slipped.rigd("retime").out


def test_a_new_check_corrects_the_last_take_and_the_end_of_a_shift_refuses_it(shift):
    for skew_ms in (0, 0, 13):
        shift.take(skew_ms)
    assert shift.states() == [CLEAN] * 3 and beyond(shift.root) == shift.ids[2:]
    shift.check(LATENCY_MS + 13)
    shift.retimer.go_back()
    assert shift.states() == [CLEAN, CLEAN, (True, 13)] and beyond(shift.root) == []
    assert shift.rigd("retime", "--json").json["changes"] == []

    for skew_ms in (0, 0, 13):
        shift.take(skew_ms)
    shift.end()
    shift.retimer.go_back()
    assert shift.states()[2:] == [(True, 13), CLEAN, CLEAN, REFUSED]
    assert shift.retimer.findings == ({}, {})


def test_the_station_asks_for_a_check_where_a_leader_could_explain_the_skew(shift):
    for _ in range(4):
        shift.take(-70)
    retimings, unsteady = shift.retimer.findings
    assert not retimings and "leader" in unsteady["top"] and shift.states() == [REFUSED] * 4
    shift.check(LATENCY_MS)
    shift.retimer.go_back()
    assert shift.retimer.findings == ({}, {})


def test_a_correction_confirms_the_latency_of_a_reopened_camera(shift):
    fields = {"confirmed": False, "followed_arms": ("arm0",), "opened_ns": 1}
    latency = Latency(latency_ms=LATENCY_MS, source="measured", **fields)
    told = [shift.take(SLIP_MS, {"latencies": {"top": latency}})["gate"] for _ in range(3)]
    assert told == ["shift_check", "shift_check", None]
    assert shift.states() == [CORRECTED] * 3


def test_takes_that_were_offloaded_and_deleted_are_put_right_at_their_destination(shift, tmp_path):
    (nas := tmp_path / "nas").mkdir()
    station = stores.Shelf(shift.root, None)
    station.configure(offload={"to": "../nas", "keep_days": 0})
    for skew_ms in (0, 0, 9, 9):
        shift.take(skew_ms)
    assert station.rigd("offload", "--init").status == station.rigd("offload").status == 0
    assert shift.store.episodes() == []
    shift.take(9)
    assert station.rigd("offload").status == 0
    assert shift.states(nas) == [CLEAN] * 2 + [(True, approx(9, abs=2.5))] * 3
    assert [row["revision"] for row in stores.rigd("ls", nas, "--json").json] == [0, 0, 0, 0, 1]
    assert len(stores.rigd("retime", nas, "--apply", "--json").json["changes"]) == 2
    assert stores.rigd("retime", nas, "--json").json["changes"] == []


def test_a_late_incident_refuses_the_takes_that_it_reached_for_good(slipped):
    incident = Incident(0, "top", "moved", "Camera top was knocked.")
    for boot_id, saved in (("another", 5), ("boot", 0), ("boot", 0)):
        slipped.retimer.go_back([LateIncident(incident, 1 << 60, boot_id)])
        assert sum(is_saved for is_saved, _ in slipped.states()) == saved
    assert sum('"incidents"' in line for line in log_lines(slipped)) == 5
    station = stores.Shelf(slipped.root, None)
    station.rigd("rejudge", "--apply", "--why", "no skew gate")
    assert {row["reason"] for row in slipped.rigd("ls", "--json").json} == {incident.message}


def test_retime_looks_before_it_writes_and_every_reader_gets_the_corrected_times(slipped, tmp_path):
    key, path = slipped.ids[-1], slipped.store.locate(slipped.ids[-1])
    content = path.read_bytes()
    look = slipped.rigd("retime", "--json").json
    assert [run["episodes"] for run in look["runs"]] == [slipped.ids[:2], slipped.ids[2:]]
    assert [(c["was_saved"], c["saved"]) for c in look["changes"]] == [(False, True)] * 3
    assert "3 of 5 episodes would change" in slipped.rigd("retime").out and not log_lines(slipped)

    slipped.rigd("retime", "--apply", "--id", key)
    assert slipped.states()[2:] == [REFUSED, REFUSED, CORRECTED]
    skew_ms = slipped.states()[-1][1]
    assert f"[corrected: top by {skew_ms:+.1f} ms]" in slipped.rigd("ls").out
    assert "ms is correction" in stores.rigd("show", path).out
    with h5py.File(path) as file:
        groups = [*file["cameras"].values(), *file["depth"].values(), *file["joints"].values()]
        stored = {g.name.rpartition("/")[2]: (g["time_ns"][()], g["host_ns"][()]) for g in groups}
    *_, kept = rigd.open_store(slipped.root).episodes()  # It has let go of its file.
    for episode in (rigd.open_episode(path), kept):
        with episode:
            assert episode.meta["latencies"]["top"]["latency_ms"] == approx(LATENCY_MS + skew_ms)
            assert episode.depth
            for name, stream in (episode.cameras | episode.depth | episode.joints).items():
                shift_ns = 0 if name in episode.joints else round(skew_ms * 1e6)
                assert np.array_equal(stream.time_ns, stored[name][0] - shift_ns)
                assert np.array_equal(stream["host_ns"], stored[name][1])
    assert path.read_bytes() == content


def merge(source, store):
    """Copies another writer's log into a store, twice."""
    (log,) = source.glob("labels/*/*")
    for name in ("other.jsonl", "again.jsonl"):
        shutil.copy(log, store / log.relative_to(source).with_name(name))


def rejudge(root, **gates):
    station = stores.Shelf(root, None)
    station.configure(gates=GATES | gates)
    assert station.rigd("rejudge", "--apply", "--why", "a test").status == 0


def test_the_logs_of_two_writers_merge_without_adding_up(slipped, tmp_path):
    other = shutil.copytree(slipped.root, tmp_path / "other")
    for root in (slipped.root, other):
        stores.rigd("retime", root, "--apply")
    merge(other, slipped.root)
    assert slipped.states() == [CLEAN] * 2 + [CORRECTED] * 3
    assert {json.loads(line)["format_version"] for line in log_lines(slipped)} == {2}


def test_a_station_that_missed_a_persons_word_does_not_overrule_it(slipped, tmp_path):
    nas, ids = shutil.copytree(slipped.root, tmp_path / "nas"), slipped.ids
    stores.rigd("retime", nas, "--id", ids[2], "--camera", "top", "--ms", 19, *BY_HAND)
    rejudge(nas, min_duration={"limit": 60, "effect": "refuse"})
    slipped.retimer.go_back()
    merge(nas, slipped.root)
    decided = [REFUSED] * 2 + [(False, 19)] + [(False, CORRECTED[1])] * 2
    assert slipped.states() == decided
    slipped.retimer.go_back()
    assert slipped.states() == decided
    reasons = [row["reason"] for row in slipped.rigd("ls", "--json").json]
    assert not any("late" in reason for reason in reasons)  # It was judged on both.
    assert [c["id"] for c in slipped.rigd("retime", "--json").json["changes"]] == [ids[2]]


def test_a_rejudgement_that_missed_a_runs_fault_does_not_clear_it(slipped, tmp_path):
    key, nas = slipped.ids[0], shutil.copytree(slipped.root, tmp_path / "nas")
    fault = RunFault("beyond", "fail", "refuse", 13, "Its run is late.")
    timing = {"top": CameraTiming(fault=fault)}
    slipped.store.append([new_entry(key, [], Labels(), by="rigd", timing=timing)])
    rejudge(nas, min_duration={"limit": 60})
    merge(slipped.root, nas)
    assert slipped.states(nas)[:2] == [REFUSED, CLEAN]
    rejudge(nas, skew={"limit": 15})
    assert slipped.states(nas)[:2] == [CLEAN, CLEAN]


def test_an_upgrade_alone_corrects_nothing_that_was_released(slipped):
    for path in slipped.store.episodes():
        with h5py.File(path, "r+") as file:
            meta = json.loads(file.pop("meta")[()])
            file["meta"] = json.dumps({key: meta[key] for key in meta.keys() - {"timed_by"}})
        seal(path)
    slipped.retimer.go_back()
    assert not log_lines(slipped)
    slipped.rigd("retime", "--apply")
    assert slipped.states() == [CLEAN] * 2 + [CORRECTED] * 3


def test_a_persons_number_is_judged_like_any_and_a_snapshot_keeps_what_it_froze(slipped):
    def given(skew_ms):
        slipped.rigd("retime", "--camera", "top", "--ms", skew_ms, *BY_HAND)

    def frozen(name):
        snapshot = rigd.open_store(slipped.root / "snapshots" / f"{name}.json")
        with snapshot.episode(key) as episode, h5py.File(slipped.store.locate(key)) as file:
            return (file["cameras/top/time_ns"][0] - episode.cameras["top"].time_ns[0]) / 1e6

    key = slipped.ids[-1]
    given(20)
    assert slipped.states() == [(False, 20)] * 2 + [(True, 20)] * 3
    slipped.rigd("snapshot", "--name", "v1")
    given(24)
    slipped.rigd("snapshot", "--name", "v2")
    assert (frozen("v1"), frozen("v2")) == (20, 24)
    given(200)  # No frame is missing at the end, though the last is now 200 ms before it.
    with rigd.open_episode(key, slipped.root) as episode:
        assert [g["name"] for g in episode.verdict["gates"] if g["effect"] == "refuse"] == ["skew"]
    assert "remains after its correction" in slipped.rigd("ls", "--id", key).out


def test_retime_works_on_a_bucket_whose_manifests_are_of_an_earlier_release(slipped, bucket):
    for path in slipped.store.episodes():
        key = f"{bucket.prefix}/{path.relative_to(slipped.root)}"
        bucket.client.put_object(Bucket="robots", Key=key, Body=path.read_bytes())
    (facts,) = slipped.root.glob("index/*.facts.parquet")
    older = manifest.pack(pq.read_table(facts).drop_columns("skews"))
    key = f"{bucket.prefix}/manifests/2026-03-02/old.parquet"
    bucket.client.put_object(Bucket="robots", Key=key, Body=older)
    assert stores.rigd("retime", bucket.address, "--apply").status == 0
    assert slipped.states(bucket.address) == [CLEAN] * 2 + [CORRECTED] * 3


def test_released_episodes_can_be_retimed(tmp_path):
    root = shutil.copytree(Path(__file__).parents[1] / "surface/stores/0.1", tmp_path / "old")
    look = stores.rigd("retime", root, "--json").json
    assert look["runs"] and look["changes"] == []
    given = ("--camera", look["runs"][0]["camera"], "--ms", -3, *BY_HAND)
    changes = stores.rigd("retime", root, *given, "--json").json["changes"]
    assert changes and all(change["saved"] == change["was_saved"] is not None for change in changes)


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        ("--ms 5", "Give one --camera"),
        ("--camera tpo", "Did you mean 'top'"),
        ("--camera top --ms nan", "--ms takes a number"),
        ("--camera top --ms 5000", "--ms takes a number"),
        ("--camera top --ms 5 --apply", "--why"),
        ("--undo --list", "only one of"),
        ("--undo --correction 12ab", "--list"),
        ("--correction 12ab", "Add --undo"),
    ],
)
def test_a_mistake_is_named_and_writes_nothing(recorded, arguments, complaint):
    run = recorded.rigd("retime", *arguments.split())
    assert run.status and complaint in run.err and not log_lines(recorded)


def test_a_filter_that_fits_nothing_is_told(recorded):
    assert "No episode was selected" in recorded.rigd("retime", "--shift", "none").out
