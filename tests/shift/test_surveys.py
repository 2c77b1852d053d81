"""The surveys, on what the workers of a simulated station would publish."""

import pytest

from rigd.capture.stamper import Stamper
from rigd.config.station import station_from
from rigd.daemon.frame_processor import FrameProcessor
from rigd.shift.reports import SECOND_NS
from rigd.shift.surveys.observations import Observations
from rigd.shift.surveys.rest import PATIENCE_NS, RestSurvey
from rigd.shift.surveys.sync import SyncSurvey
from rigd_drivers.samples import Frame
from rigd_drivers.sim.events import Event
from rigd_drivers.sim.offline import OfflineStation
from tests.episode.takes import Feed

WRIST = {"driver": "sim", "width": 160, "height": 120, "arm": "main", "delay_ms": 90}


def observe(tmp_path, activity, seconds, cameras, change=lambda sample: None):
    table = {"cameras": cameras, "arms": {"main": {"driver": "sim"}}}
    station = station_from(table, tmp_path / "station.toml")
    world = OfflineStation(station.devices, [Event(time_ns=0, kind=activity)])
    seen = Observations()
    viewer = FrameProcessor(station, Feed(seen))
    stampers = {name: Stamper(stream) for name, stream in world.streams.items()}
    for stream in world.streams.values():
        seen.receive({"type": "stream", "stream": stream.model_dump()})
    for device in station.devices:
        for _, sample in world.samples(device, 2, 2 + seconds):
            change(sample)
            stamper = stampers[sample.stream]
            rows, _ = stamper.stamp([sample], 0)
            if isinstance(sample, Frame):
                pixels = viewer.pixels(sample, stamper.stream)
                viewer.look(stamper.stream, rows, pixels, keeps_up=False)
            else:
                seen.receive(rows.pack())
    return station, seen


def test_a_snap_times_a_camera_and_objects_to_a_wrong_latency(tmp_path):
    station, seen = observe(tmp_path, "gripper_snap", 7, {"wrist": WRIST})
    latency, sync = SyncSurvey(station, ["wrist"], {"wrist": 0}).update(seen, 7 * SECOND_NS)
    assert latency.figures["latency_ms"] == pytest.approx(90, abs=12)
    assert sync.verdict == "pass"
    (objection,) = SyncSurvey(station, [], {"wrist": 0}).update(seen, 7 * SECOND_NS)
    assert objection.verdict == "fail" and "camera wrist" in objection.message


@pytest.mark.parametrize(("offset_rad", "verdict"), [(0, "pass"), (0.297, "fail")])
def test_a_leader_17_degrees_off_its_follower_fails(tmp_path, offset_rad, verdict):
    def shift(sample):
        sample.values[2] += offset_rad * (sample.stream == "main_leader")

    station, seen = observe(tmp_path, "rest", 2, {}, shift)
    (result,) = RestSurvey(station, ["main"]).update(seen, 2 * SECOND_NS)
    assert result.verdict == verdict
    assert result.figures["offset_deg"] == pytest.approx(offset_rad * 57.3, abs=0.5)


def test_arms_that_never_rest_are_unknown(tmp_path):
    station, seen = observe(tmp_path, "wipe", 2, {})
    survey = RestSurvey(station, ["main"])
    assert survey.update(seen, 2 * SECOND_NS) is None
    assert survey.update(seen, PATIENCE_NS)[0].verdict == "unknown"


def test_a_leader_with_a_gripper_is_compared_with_a_state_that_has_none(tmp_path):
    station, seen = observe(tmp_path, "rest", 2, {})
    state = seen.streams["main_state"]
    seen.streams["main_state"] = state.model_copy(
        update={"names": state.names[:-1], "units": state.units[:-1], "grippers": {}}
    )
    columns = seen.series("main_state").columns
    columns["position"] = columns["position"][:, :-1] + 0.297
    (result,) = RestSurvey(station, ["main"]).update(seen, 2 * SECOND_NS)
    assert result.verdict == "fail"
