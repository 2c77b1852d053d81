"""An audit that learns the rig. Simulated tracks stand for the videos."""

import io
import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from rich.console import Console
from scipy.spatial.transform import Rotation

from rigd.audit import episode
from rigd.audit.jobs import AuditOptions, Job
from rigd.audit.opened import AuditInput, Origin
from rigd.audit.order import audit_in_order
from rigd.audit.page import render
from rigd.audit.poses import pose_signals
from rigd.audit.report import AuditReport, print_report
from rigd.audit.tracked import TrackedEpisode, TrackedPictures
from rigd.errors import RigdError
from rigd.gates.recording import Recording
from rigd.gates.rules import Rules
from rigd.timing.rig.learned import LearnedCamera
from rigd_calib.arms.kinematics import flange_track
from rigd_calib.arms.shipped import load_kinematics
from rigd_drivers.datasets.arms import split
from rigd_drivers.datasets.columns import Vector
from rigd_drivers.series import Series
from rigd_drivers.streams import CameraStream
from tests.timing.world import Case, simulate

RIG = Case(rig_seed=0, seconds=10, wrist=True, backlash_rad=0.004, readout_ms=20)


def tracked(number, take, origin):
    width, height = take.camera.lens.size
    time_ns = np.array([time_ns for time_ns, _ in take.frames])
    stream = CameraStream(name="wrist", width=width, height=height, rate_hz=30)
    streams = {"wrist": Series(stream, {"time_ns": time_ns})}
    for joints, rows_ns, rows in take.joints:
        streams[joints.name] = Series(joints, {"time_ns": rows_ns, "position": rows})
    recording = Recording(int(time_ns[0]), int(time_ns[-1]), streams, {}, {})
    blank = [(0, np.zeros((height, width), np.uint8))]
    pictures = {"wrist": TrackedPictures(streams["wrist"], take.frames, blank)}
    return TrackedEpisode(
        str(number), AuditInput(recording, Rules(), {}, "", origin=origin), pictures
    )


def audit(takes, arms, learned=None):
    episodes = [tracked(n, take, Origin(learned=learned or {})) for n, take in enumerate(takes)]
    jobs = [Job(n, str(n), Path(), AuditOptions(arms=arms)) for n in range(len(takes))]
    report = AuditReport(io.BytesIO())
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(episode, "track_episode", lambda job, **_: episodes[job.episode])
        for each in audit_in_order(jobs, map):
            report.add(each)
    return report, json.loads("".join(report.json()))


@pytest.fixture(scope="module")
def remounted():
    """Episode 1 has a step. From episode 4 on, the camera sits quite otherwise."""
    changes = [{}, {"step_ms": 40, "step_at_s": 5}, {"skew_ms": 60}, {"skew_ms": -15}]
    changes += [{"knock_deg": 40, "skew_ms": skew_ms} for skew_ms in (0, 15)]
    takes = [simulate(replace(RIG, seed=n, **each)) for n, each in enumerate(changes)]
    return takes, *audit(takes, {None: takes[0].arms["arm0"].kinematics})


def test_every_episode_is_timed_by_the_model_of_its_own_rig(remounted):
    takes, _, report = remounted
    cameras = [each["cameras"]["wrist"] for each in report["episodes"]]
    assert cameras[1]["change"]["kind"] == "step"
    for number in 0, 2, 3, 4, 5:
        assert cameras[number]["method"] == "rigid"
        assert cameras[number]["skew_ms"] == pytest.approx(takes[number].skew_ms, abs=3)
    assert report["learned"][0]["learned_from"] == ["0", "2", "3"]


def test_each_report_gives_what_was_learned(remounted):
    takes, report, printed = remounted
    first = printed["learned"][0]
    model = LearnedCamera.model_validate(first).model
    assert model.lens.focal_px == pytest.approx(takes[0].camera.lens.focal_px, rel=0.05)
    assert f"{model.lens.focal_px:.1f} ±{model.focal_error_px:.1f} px" in first["summary"]
    assert f"within {model.arms['arm0'].error_mm:.1f} mm" in first["summary"]
    console = Console(file=io.StringIO())
    print_report(report, console)
    assert first["summary"] in console.file.getvalue()
    assert first["summary"].partition("'")[0] in render(report, "set")


@pytest.mark.parametrize(("arms", "why"), [({None: None}, "set to none"), ({}, "with --arm")])
def test_without_a_model_the_report_says_why(remounted, arms, why):
    _, report = audit(remounted[0][2:3], arms)
    for camera in report["episodes"][0]["cameras"]["wrist"], report["cameras"]["wrist"]:
        assert camera["method"] == "gaussian-process"
        assert why in camera["why_no_model"]


@pytest.mark.parametrize(
    ("arms", "says"),
    [
        ({"main": None}, "no arm 'main'.*arm0"),
        ({None: load_kinematics("panda")}, "'panda' has the joints .* but the arm reports"),
    ],
)
def test_a_model_for_an_arm_that_is_not_there_is_an_error(remounted, arms, says):
    with pytest.raises(RigdError, match=says):
        audit(remounted[0][:1], arms)


def test_our_own_episode_is_timed_by_what_it_stored(remounted):
    take = remounted[0][3]
    _, report = audit([take], {}, {"wrist": LearnedCamera(model=take.camera)})
    assert report["episodes"][0]["cameras"]["wrist"]["method"] == "rigid"
    assert [each["learned_from"] for each in report["learned"]] == [[]]


def test_a_model_does_not_time_pictures_of_another_size(remounted):
    take = remounted[0][3]
    lens = take.camera.lens.model_copy(update={"size": (320, 180)})
    learned = LearnedCamera(model=take.camera.model_copy(update={"lens": lens}))
    camera = audit([take], {}, {"wrist": learned})[1]["episodes"][0]["cameras"]["wrist"]
    assert camera["method"] == "gaussian-process" and "size has changed" in camera["why_no_model"]


TURNS = Rotation.from_euler("xyz", np.linspace((2.9, 0.1, -0.4), (3.5, 0.5, 0.3), 50))


@pytest.mark.parametrize(
    ("names", "values"),
    [
        ("roll pitch yaw", TURNS.as_euler("xyz")),
        ("roll pitch yaw", TURNS.as_euler("xyz", degrees=True)),
        ("qx qy qz qw", TURNS.as_quat()),
        ("qw qx qy qz", TURNS.as_quat(scalar_first=True)),
        ("rx ry rz", TURNS[:10].as_rotvec()),
    ],
)
def test_a_state_that_is_a_pose_gives_the_flanges(names, values):
    shift = np.linspace((0.3, 0, 0.2), (0.4, 0.1, 0.3), len(values))
    state = Vector(np.hstack([shift, values]), ("x", "y", "z", *names.split()), named=True)
    ((stream, position),) = split(state, None, 30)
    ((signal, time_ns, rows),) = pose_signals(stream, np.arange(len(shift)), position)
    poses = flange_track(time_ns, rows, signal.units, signal.rotation).base_from_flange
    assert poses[:, :3, :3] == pytest.approx(TURNS[: len(values)].as_matrix())
    assert poses[:, :3, 3] == pytest.approx(shift)
