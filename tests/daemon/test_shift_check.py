"""The shift check and the bump watch, through every process."""

import pytest

import rigd
from rigd.shift.latency_step import UNFINISHED
from rigd.shift.surveys.rig import GAVE_UP
from rigd.store.calibrations import install_calibration
from rigd.store.store import Store
from rigd_calib.model import Calibration
from rigd_drivers.sim.calibration import nominal_calibration
from tests.daemon.station import QUICK, running

TOP = {"driver": "sim", "width": 320, "height": 240, "fps": 15, "delay_ms": 140}
GATES = {name: table for name, table in QUICK["gates"].items() if name != "camera_moved"}


@pytest.fixture(scope="module")
def daemon(tmp_path_factory):
    tables = {"preset": "webcam", "cameras": {"top": TOP}, "check": {}, "gates": GATES}
    with running(tmp_path_factory.mktemp("station"), **tables) as daemon:
        daemon.check = daemon.json("shift", "start", "--operator", "op1")
        yield daemon


def test_the_check_finds_the_latency_and_the_episode_has_it_subtracted(daemon):
    results = {result["part"]: result for result in daemon.check["results"]}
    assert list(results) == ["devices", "latency", "view", "rest"]
    assert daemon.check["verdict"] == "pass"
    latency_ms = results["latency"]["figures"]["latency_ms"]
    assert latency_ms == pytest.approx(140, abs=33)
    with rigd.open_episode(daemon.take()["path"]) as episode:
        top = episode.cameras["top"]
        assert (top["host_ns"] - top.time_ns).min() / 1e6 == pytest.approx(latency_ms, abs=33)
        assert episode.meta["latencies"]["top"]["source"] == "measured"
        assert not episode.meta["calibrated"] and episode.calibration is None
        learned, geometry = episode.meta["learned"]["top"], episode.meta["learned_geometry"]
    # A busy machine may starve a model of frames. That one is earned is tested on simulated time.
    assert learned["why_no_model"] not in (UNFINISHED, GAVE_UP)
    true_matrix = nominal_calibration(daemon.station.devices)["cameras"]["top"]["matrix"]
    expected_px = [pytest.approx(true_matrix[0][0], rel=0.2)] if learned["model"] else []
    assert [camera["matrix"][0][0] for camera in geometry.values()] == expected_px


def test_a_new_calibration_is_checked_by_the_board_and_then_embedded(daemon):
    lens_alone = nominal_calibration(daemon.station.devices) | {"arms": {}, "world": "board"}
    calibration = Calibration.model_validate(lens_alone)
    install_calibration(Store(daemon.folder), calibration)
    results = daemon.json("shift", "check")["results"]
    assert [r["part"] for r in results if r["verdict"] == "pass"][1:] == ["geometry"], results
    with rigd.open_episode(daemon.take()["path"]) as episode:
        assert Calibration.model_validate(episode.calibration) == calibration


def test_a_bump_refuses_its_take_and_a_new_reference_picture_alone_does_not_end_the_block(daemon):
    take_id = daemon.start()
    assert daemon.rigd("sim", "nudge", "top", 0, 2).returncode == 0
    daemon.until(lambda status: status["take"]["lost"])
    daemon.request("stop", outcome="success")
    assert daemon.verdict(take_id)["gate"] == "camera_moved"
    again = daemon.json("shift", "check", "view")
    assert "px from its last one" in again["results"][-1]["message"]
    blocked = daemon.rigd("start")
    assert blocked.returncode == 1 and "top has moved" in blocked.stderr
