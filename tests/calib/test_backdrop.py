from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

from rigd.cli.calib_live import LiveSolve
from rigd.config.station import station_from
from rigd.daemon import topics
from rigd.daemon.frame_processor import SNAPSHOT_PERIOD_NS, BumpWatcher, FrameProcessor
from rigd.errors import RigdError
from rigd.shift.surveys.geometry import PATIENCE_NS, GeometrySurvey
from rigd.shift.surveys.observations import Observations
from rigd.timing.tracking import shrink
from rigd_calib.backdrop import drift_mm, make_backdrop
from rigd_calib.board import Board
from rigd_calib.check import check
from rigd_calib.diagnose import LiveDiagnosis
from rigd_calib.report import Finding, Limits, Report
from rigd_calib.sweep import CameraSweep, Sweep
from rigd_drivers.streams import CameraStream
from tests.calib import rigs
from tests.calib.disturbances import bumped, clutter
from tests.calib.rigs import BOARD
from tests.calib.tables import table_top, with_snapshots
from tests.calib.test_arms import HOBBY, RIGS, solved

TOP = HOBBY.fixed["top"]
NOTHING = Sweep({"top": CameraSweep(TOP.size, [])})


def drift(camera, top=None, then_top=None, board_shift_m=None):
    then = with_snapshots(NOTHING, {"top": TOP}, 0, then_top, (0, 0, 0)).cameras["top"]
    now = with_snapshots(NOTHING, {"top": camera}, 1, top, board_shift_m).cameras["top"]
    return drift_mm(make_backdrop(BOARD, then), BOARD, TOP.stored(), now)


@pytest.mark.parametrize("mm", [(0, 0, 0), (4, 0, 0), (0, 4, 0), (0, 0, 4), (0, 60, 0)])
def test_the_background_measures_a_nudge_in_any_direction(mm):
    assert drift(TOP.bumped(mm)) == pytest.approx(max(mm), rel=0.25, abs=0.5)


def test_another_table_or_a_board_that_lies_elsewhere_on_a_bare_one_says_nothing():
    assert drift(TOP, table_top(1)) is None
    bare = np.full_like(table_top(0), 120)
    assert drift(TOP, bare, bare, board_shift_m=(0.005, 0, 0)) is None


def test_the_background_catches_what_a_slack_arm_hides_unless_the_arm_rules_it_out():
    sweep = replace(HOBBY, fixed={"top": TOP.bumped((4, 0, 0))}).sweep(1, 8, waving_s=0)
    verdicts = [check(solved("hobby"), sweep, None, {"top": mm}) for mm in (1, 4, 40)]
    assert [report.moved for report in verdicts] == [[], ["top"], []]
    assert verdicts[1].cameras["top"].moved_mm == 4


def test_the_background_says_which_of_two_cameras_moved():
    pair = rigs.rig(0, {"left": (-25, 0), "right": (25, 0)})
    nudged = pair | {"left": pair["left"].bumped((4, 0, 0))}
    sweep, stored = rigs.still_sweep(nudged, rigs.still_poses(0, 14)), rigs.true_calibration(pair)
    assert check(stored, sweep, None, {"left": 3, "right": 0.2}).moved == ["left"]
    assert check(stored, sweep, None, {"left": 3, "right": 2}).suspects == ["left", "right"]


def on_a_bar(cameras, names, mm):
    bump = rigs.pose(shift=(mm / 1000, 0, 0))
    return cameras | {n: replace(cameras[n], pose=bump @ cameras[n].pose) for n in names}


def test_cameras_that_moved_together_fail_unless_one_background_stayed():
    pair = rigs.rig(0, {"left": (-25, 0), "right": (25, 0)})
    stored, poses = rigs.true_calibration(pair), rigs.still_poses(0, 14)
    sweep = rigs.still_sweep(on_a_bar(pair, pair, 20), poses)
    for drifts_mm in ({"left": 20, "right": 20}, {"left": 20}):
        report = check(stored, sweep, None, drifts_mm)
        assert report.moved == ["left", "right"] and "--only left --only right" in report.message
    untouched = rigs.still_sweep(pair, poses)
    assert check(stored, untouched, None, {"left": 20, "right": 0.3}).verdict == "pass"


def test_the_backgrounds_clear_the_camera_that_two_on_a_bar_outvote():
    three = rigs.rig(0)
    sweep = rigs.still_sweep(on_a_bar(three, ["left", "right"], 5), rigs.still_poses(0, 14))
    report = check(rigs.true_calibration(three), sweep, None, {"left": 5, "right": 5, "top": 0})
    assert set(report.moved) == {"left", "right"} and report.cameras["top"].verdict == "pass"


def test_an_arm_tells_a_shifted_table_from_cameras_that_moved_together():
    rig, drifts_mm = RIGS["two fixed"], {"top": 10, "side": 10}
    untouched, moved = (
        check(solved("two fixed"), each.sweep(1, 8, waving_s=5), None, drifts_mm)
        for each in (rig, replace(rig, fixed=on_a_bar(rig.fixed, rig.fixed, 10)))
    )
    assert untouched.verdict == "pass"
    assert moved.moved == ["top", "side"] and "base" not in moved.message


class Published:
    """A worker's sockets, with one subscriber to the board's corners."""

    def __init__(self, station):
        self.topics, self.seen = {topics.corners(str(BOARD))}, Observations()
        self.viewer = FrameProcessor(station, self)
        stream = CameraStream(name="top", width=640, height=480)
        self.seen.receive({"type": "stream", "stream": stream.model_dump()})

    def send(self, topic, message):
        self.seen.receive(message)

    def show(self, index, grey):
        i420 = np.pad(grey, ((0, len(grey) // 2), (0, 0)), constant_values=128)
        self.viewer._serve("top", index * SNAPSHOT_PERIOD_NS, i420)
        return self.seen


@pytest.fixture
def station(tmp_path):
    return station_from({"cameras": {"top": {"driver": "sim"}}}, tmp_path / "station.toml")


def test_a_nudge_between_shifts_fails_until_the_camera_is_solved_again(station):
    def verdict(camera, stored):
        worker, random = Published(station), np.random.default_rng(0)
        waved = [rigs.picture(camera, held, random) for held in rigs.still_poses(0, 6)]
        lying = with_snapshots(NOTHING, {"top": camera}, 0).cameras["top"].snapshots
        for index, grey in enumerate([*waved, *(each.grey() for each in lying)]):
            worker.show(index, grey)
        survey = GeometrySurvey(station, rigs.true_calibration({"top": stored}))
        return survey.update(worker.seen, PATIENCE_NS)[0].verdict

    nudged = TOP.bumped((4, 0, 0))
    assert [verdict(camera, TOP) for camera in (TOP, nudged, nudged)] == ["pass", "fail", "fail"]
    assert verdict(nudged, nudged) == "pass"


@pytest.mark.parametrize(
    ("real", "step", "advice"),
    [("5x7:40:30:5X5_50:inverted", 1, "5x7:40:30:5X5_50:inverted fits"), (BOARD, -1, "mirrored")],
)
def test_a_live_sweep_names_the_board_that_would_fit(station, real, step, advice):
    board, worker = Board.parse(str(real)), Published(station)
    grey = rigs.picture(TOP, rigs.centred(board), np.random.default_rng(0), board)[:, ::step]
    survey, diagnosis = (
        GeometrySurvey(station, rigs.true_calibration({"top": TOP})),
        LiveDiagnosis(BOARD),
    )
    for index in range(3):
        assert not diagnosis.is_sure
        diagnosis.advice(worker.show(index, grey).sweep(["top"]))
    assert diagnosis.is_sure
    assert survey.update(worker.seen, 0) is None and advice in survey.prompt.text
    (result,) = survey.update(worker.seen, PATIENCE_NS)
    assert result.verdict == "unknown" and advice in result.message


def test_a_new_reference_is_compared_with_the_last_one(tmp_path):
    room, moves = clutter(0), []
    for reference, grey in enumerate(
        [room, bumped(room, (1, 0)), bumped(room, (31, 0)), clutter(1)]
    ):
        watcher = BumpWatcher(tmp_path, str(reference), is_new=True)
        watcher.look(rigs.SECOND_NS, shrink(grey), 640)
        moves.append(watcher.moved_px)
    assert moves == [None, None, pytest.approx(30, abs=0.5), None]


def test_a_moved_base_fails_the_cameras_without_becoming_their_motion(station, monkeypatch):
    arm = Finding(moved_mm=8).judged("fail", "moved", "The base has moved.")
    report = Report.of({"top": Finding(moved_mm=0.1)}, {"main": arm})
    monkeypatch.setattr(GeometrySurvey, "_check", lambda *_: report)
    survey = GeometrySurvey(station, rigs.true_calibration({"top": TOP}))
    (result,) = survey.update(Observations(), PATIENCE_NS)
    assert (result.verdict, result.message) == ("fail", arm.message)
    assert (result.figures["cause"], result.figures["moved_mm"]) == ("arm", 0.1)


def test_a_lone_camera_with_an_arm_asks_for_the_gripper_in_the_check_and_the_solve(station):
    stored = solved("hobby").changed(cameras={"top": solved("hobby").cameras["top"]})
    survey = GeometrySurvey(station, stored)
    assert "gripper" in survey.prompt.text
    assert survey.update(Published(station).seen, 0) is None and "gripper" in survey.prompt.text
    setup = replace(HOBBY.setup(), wrists={})
    for only in ([], ["top"], ["arm"]):
        live = LiveSolve(station, BOARD, setup, Limits(), stored, only, False)
        assert "gripper" in live._progress(NOTHING, setup).hint


@pytest.mark.parametrize(
    ("table", "verdict", "warns"),
    [
        ({}, "fail", False),
        ({"streams": {"left": {"limit": 1}}}, "pass", False),
        ({"effect": "flag"}, "pass", True),
        ({"streams": {"left": {"effect": "none"}}}, "pass", False),
    ],
)
def test_the_reprojection_gate_is_set_for_each_camera(tmp_path, table, verdict, warns):
    pair = rigs.rig(0, {"left": (-25, 0), "right": (25, 0)})
    tables = {
        "cameras": {name: {"driver": "sim"} for name in pair},
        "gates": {"reprojection": {"limit": 0.01} | table},
    }
    survey = GeometrySurvey(station_from(tables, tmp_path / "s.toml"), rigs.true_calibration(pair))
    sweep = rigs.still_sweep(pair, rigs.still_poses(0, 14))
    left, right = survey.update(SimpleNamespace(sweep=lambda _: sweep), PATIENCE_NS)
    assert (left.verdict, "over the limit" in (left.warning or "")) == (verdict, warns)
    assert right.verdict == ("pass" if warns else "fail")


def test_an_undecided_sweep_cannot_be_waived(tmp_path):
    with pytest.raises(RigdError, match="Remove `unknown`"):
        tables = {"cameras": {"top": {"driver": "sim"}}}
        station_from(tables | {"gates": {"reprojection": {"unknown": "none"}}}, tmp_path / "s.toml")
