from datetime import UTC, datetime
from pathlib import Path

import numpy as np
import pytest

from rigd.capture.pixels import luma, to_i420
from rigd.cli.calib_live import station_setup, with_factory_lenses
from rigd.cli.calib_store import put_in_store
from rigd.config.station import load_station
from rigd.episode.meta import CheckResult
from rigd.episode.rows import Rows
from rigd.errors import RigdError
from rigd.shift.shift_log import Checked, Started
from rigd.shift.surveys.observations import Observations
from rigd.store.calibrations import CurrentCalibration
from rigd.store.store import Store
from rigd_calib.check import check
from rigd_calib.detect import Detector
from rigd_calib.errors import CalibError
from rigd_calib.model import Calibration
from rigd_calib.solve import RigSetup, solve
from rigd_calib.sweep import CameraSweep, JointTrack, Sweep
from rigd_drivers.sim.calibration import nominal_calibration
from rigd_drivers.sim.events import Event
from rigd_drivers.sim.offline import OfflineStation
from rigd_drivers.sim.settings import SimArm, SimCamera
from rigd_drivers.streams import CameraStream, Intrinsics, SignalStream
from tests.calib import rigs

STATION = """
[cameras.left]
driver = "sim"
[cameras.top]
driver = "sim"
[cameras.wrist]
driver = "sim"
arm = "main"
[arms.main]
driver = "sim"
"""


@pytest.fixture
def store(tmp_path):
    (tmp_path / "station.toml").write_text(STATION)
    return Store(tmp_path)


def test_a_4_mm_nudge_is_named_on_the_small_simulated_station():
    small = {"width": 320, "height": 240, "fps": 4}
    cameras = {name: SimCamera(view=name, **small) for name in ("top", "front")}
    devices = cameras | {"wrist": SimCamera(arm="main", **small), "main": SimArm()}
    events = [
        Event(time_ns=0, kind="nudge", device="top", amount=4),
        Event(time_ns=0, kind="board_sweep"),
        Event(time_ns=12 * 10**9, kind="board_on_table"),
    ]
    station, stored = OfflineStation(devices, events), Calibration(**nominal_calibration(devices))
    detector = Detector(stored.parsed_board())

    def footage(name):
        frames = station.samples(name, 13 if name == "wrist" else 1, 22)
        return CameraSweep((320, 240), [(t, detector.detect(luma(to_i420(f)))) for t, f in frames])

    stream = station.streams["main_state"]
    state = [(t, r.values) for t, r in station.samples("main", 12, 22) if r.stream == stream.name]
    arm = JointTrack(*map(np.array, zip(*state, strict=True)), stream.names, stream.units)
    report = check(stored, Sweep({name: footage(name) for name in stored.cameras}, {"main": arm}))
    assert report.moved == ["top"]
    assert report.cameras["top"].moved_mm == pytest.approx(4, rel=0.25)


def test_flange_poses_on_the_tap_reach_a_sweep():
    names, units = ("x", "y", "z", "rx", "ry", "rz"), ("m",) * 3 + ("rad",) * 3
    seen = Observations()
    for name, role in (("measured", "state"), ("wanted", "command")):
        stream = SignalStream(
            name=name, role=role, arm="main", names=names, units=units, rotation="rotvec"
        )
        values = np.array([[0.1, 0.2, 0.3, 0, 0, role == "state"]])
        seen.receive({"type": "stream", "stream": stream.model_dump()})
        seen.receive(Rows(name, {"time_ns": np.array([5]), "values": values}, {}).pack())
    flange = seen.sweep([]).flanges["main"].base_from_flange[0]
    assert flange == pytest.approx(rigs.pose((0, 0, 1), (0.1, 0.2, 0.3)))


@pytest.mark.parametrize(
    ("names", "changes", "status", "said"),
    [
        (("left", "top"), {}, 0, "now uses"),
        (("left", "right"), {}, 2, "no camera 'right'"),
        (("left", "wrist"), {}, 2, "rides on arm"),
        (("left", "top"), {"board": None}, 2, "--board"),
        (
            ("top",),
            {"quality": {"verdict": "fail", "limit_px": 1, "problems": ["Poor."]}},
            1,
            "did not put",
        ),
    ],
)
def test_a_calibration_is_put_in_use_only_if_it_suits_the_station(
    calib, store, names, changes, status, said
):
    calibration = rigs.true_calibration(dict.fromkeys(names, rigs.rig(0)["top"])).changed(**changes)
    Path("c.json").write_text(calibration.to_json())
    ran = calib("import", "c.json")
    assert (ran.status, said in ran.err) == (status, True), ran.err
    assert CurrentCalibration(store).get() == (calibration if status == 0 else None)


@pytest.mark.parametrize(("size", "said"), [((480, 640), "swapped"), ((1280, 720), "that size")])
def test_a_lens_for_pictures_of_another_size_is_not_put_in_use(calib, store, size, said):
    whole = rigs.true_calibration({"top": rigs.rig(0)["top"]})
    matrix = ((600, 0, size[0] / 2), (0, 600, size[1] / 2), (0, 0, 1))
    lenses = {"top": whole.cameras["top"].changed(size=size, matrix=matrix)}
    Path("c.json").write_text(whole.changed(cameras=lenses).to_json())
    ran = calib("import", "c.json")
    assert (ran.status, CurrentCalibration(store).get()) == (2, None)
    assert said in ran.err and "gives 640x480" in ran.err
    with pytest.raises(RigdError, match=said):  # As a solve from such pictures delivers it.
        put_in_store(load_station(store.root), whole.changed(cameras=lenses))


@pytest.mark.parametrize("lens_only", [["top"], ["left", "top"]])
def test_cameras_with_at_most_one_pose_are_not_put_in_use(calib, store, lens_only):
    whole = rigs.true_calibration({name: rigs.rig(0)[name] for name in ("left", "top")})
    lenses = {name: whole.cameras[name].changed(world_from_camera=None) for name in lens_only}
    Path("c.json").write_text(whole.changed(cameras=whole.cameras | lenses).to_json())
    ran = calib("import", "c.json")
    assert (ran.status, "no poses" in ran.err, CurrentCalibration(store).get()) == (2, True, None)


def test_a_live_solve_needs_the_daemon_and_knows_the_stations_arms(calib, store):
    assert calib("solve", "--arm", "main=so101").status == 3
    station = load_station(None)
    setup = station_setup(station, None, ["main=tap"])
    assert (setup.wrists, setup.arms) == ({"wrist": "main"}, {"main": None})
    for model, complaint in (
        ("mian=so101", "mean 'main'"),
        ("main=so99", "so101"),
        ("ur5", "ARM="),
    ):
        with pytest.raises((RigdError, CalibError), match=complaint):
            station_setup(station, None, [model])


def test_history_shows_each_cameras_checks_in_order(calib, store):
    assert calib("history", "--json").json == {"cameras": {}}
    store.shifts.mkdir()
    for day, moved_mm in ((2, 0.7), (1, 0.2)):
        at = datetime(2026, 3, day, tzinfo=UTC)
        results = [
            CheckResult(
                part="geometry", subject="top", verdict="pass", figures={"moved_mm": moved_mm}
            ),
            CheckResult(part="latency", subject="top", verdict="pass"),
        ]
        entries = [Started(at=at, shift=f"s{day}", station="s", operator="o")]
        entries += [
            Checked(at=at, boot_id="", uptime_ns=0, fingerprint="", result=r) for r in results
        ]
        lines = [entry.model_dump_json() for entry in entries]
        (store.shifts / f"s{day}.jsonl").write_text("\n".join([*lines, '{"torn']))
    checks = calib("history", "--json").json["cameras"]["top"]
    assert [(row["shift"], row["moved_mm"]) for row in checks] == [("s1", 0.2), ("s2", 0.7)]
    assert "2026-03-02 00:00  pass" in calib("history").out


def test_factory_lenses_are_kept_and_a_camera_without_one_is_named(capsys):
    cameras, seen = rigs.rig(0, {"left": (-20, 0), "top": (0, -25)}), Observations()
    true = cameras["top"].stored()
    factory = Intrinsics(matrix=true.matrix, distortion=(*true.distortion, *[0] * 9))
    for name, lens in (("left", None), ("top", factory)):
        stream = CameraStream(name=name, width=640, height=480, intrinsics=lens)
        seen.receive({"type": "stream", "stream": stream.model_dump()})
    setup = with_factory_lenses(RigSetup(), seen)
    assert "'left' reports no factory lens" in capsys.readouterr().err
    solved = solve(rigs.BOARD, rigs.still_sweep(cameras, rigs.still_poses(0, 30)), setup).cameras
    assert (solved["top"].matrix, solved["top"].distortion) == (factory.matrix, factory.distortion)
    assert solved["left"].matrix[0][0] == pytest.approx(cameras["left"].focal, rel=0.003)
