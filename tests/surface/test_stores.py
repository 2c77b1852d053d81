"""What a release stored opens whole. A store here is never edited; `make_store.py` adds one."""

import json
import shutil
from pathlib import Path

import pytest
from typer.testing import CliRunner

import rigd
from rigd.cli.main import new_app
from rigd.config.station import load_station
from rigd.shift.shift_log import entries_in
from rigd.store.calibrations import CurrentCalibration
from rigd.store.filing import file_take
from rigd.store.store import Store


@pytest.fixture(params=sorted(Path(__file__).with_name("stores").iterdir()), ids=lambda p: p.name)
def store(request, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(request.param, tmp_path / "store"))
    return Store(Path.cwd())


def run(*arguments):
    result = CliRunner().invoke(new_app(), [*arguments, "--json"], catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return json.loads(result.stdout)


def test_the_station_file_and_its_calibration(store):
    assert load_station(None).setup == {"fingers": "soft"}
    calibration = CurrentCalibration(store).get()
    assert calibration.cameras["top"].size == (96, 64)
    with rigd.open_episode(store.episodes()[0]) as episode:
        assert episode.calibration["cameras"].keys() == calibration.cameras.keys()


def test_episodes_with_their_labels_and_revisions(store):
    run("verify", ".")
    shown = [run("show", path.stem) for path in store.episodes()]
    assert [each["saved"] for each in shown] == [True, True, True, False]
    assert [each["meta"]["outcome"] for each in shown] == ["success", "failure", "success", None]
    assert (shown[1]["meta"]["failure_class"], shown[1]["meta"]["notes"]) == ("collision", "hit")
    assert shown[0]["history"][0]["revision"]["why"] == "stricter limits"
    for path in store.episodes():
        with rigd.open_episode(path) as episode:
            assert len(list(episode.cameras["top"].frames())) == len(episode.cameras["top"]) > 10


def test_every_line_of_the_shifts_log(store):
    (log,) = (path.read_bytes() for path in store.shifts.glob("*.jsonl"))
    events = [json.loads(line)["event"] for line in log.splitlines()]
    assert [entry.event for entry in entries_in([log])] == events


def test_cards_and_what_was_dealt(store):
    cards = run("card")
    assert not cards["problems"]
    assert {card["id"]: card["done"] for card in cards["cards"]}["cup_on_shelf"] == 1


def test_the_journal_of_a_take_that_was_killed(store):
    (take_id,) = store.unfinished()
    with rigd.open_episode(file_take(store, take_id)) as episode:
        assert (episode.meta["operator"], episode.verdict["saved"]) == ("op2", False)
        assert len(list(episode.cameras["top"].frames())) > 20
        assert len(episode.joints["main_state"]) > 100


def test_the_snapshot_and_the_recall(store):
    assert [recall["consent"] for recall in run("recall")] == ["C-2"]
    run("export", "snapshots/v1.json", "../out", "--format", "mcap", "--jobs", "1")
    exported = Path("../out/provenance/episodes.jsonl").read_text()
    assert [path.stem in exported for path in store.episodes()] == [True, False, False, False]


def test_its_episodes_can_be_mended_and_its_snapshot_still_serves(store):
    first = store.episodes()[0].stem
    labels = ["--tag", "lot=7", "--operator", "ann", "--exclude", "dark"]
    assert CliRunner().invoke(new_app(), ["label", first, *labels]).exit_code == 0
    (row,) = run("ls", "--where", "lot=7", "--operator", "ann")
    assert (row["id"], row["excluded"], row["revision"]) == (first, "dark", 1)
    assert {r["id"]: r["excluded"] for r in run("ls", "snapshots/v1.json")}[first] == "dark"
    assert {card["id"]: card["done"] for card in run("card")["cards"]}["cup_on_shelf"] == 0
