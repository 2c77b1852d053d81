"""The latency step with the real monitor and learner, on simulated tracks."""

import threading

import numpy as np
import pytest

from rigd.shift.surveys import rig
from rigd.shift.surveys.motion import arm_motions
from rigd.timing.learning.start.misfit import misfits, warm_up_misfits
from rigd_calib.model import Calibration
from rigd_drivers.streams import CameraStream, JointStream
from tests.shift.waving import Waving
from tests.timing.world import Case, simulate

TABLE = {"cameras": {"top": {"driver": "sim"}}, "arms": {"arm0": {"driver": "tap"}}}
LATENCY_MS = 145


def waving(**case):
    case = {"seconds": 26, "rig_seed": 1, "arms": ("checks",), "skew_ms": LATENCY_MS} | case
    take = simulate(Case(**case))
    width, height = take.camera.lens.size
    stream = CameraStream(name="top", width=width, height=height)
    arm = {"world_from_base": np.eye(4).tolist(), "kinematics": take.arms["arm0"].kinematics}
    other = {"size": (1, 1), "matrix": np.eye(3).tolist()}
    calibration = Calibration(world="board", arms={"arm0": arm}, cameras={"other": other})
    return Waving(TABLE, take.joints, [(stream, take.frames)], calibration=calibration)


@pytest.mark.parametrize("case", [{"backlash_rad": 0.009}, {"flange_only": True}])
def test_the_rig_is_learned_from_nothing_and_gives_the_latency(case, monkeypatch):
    monkeypatch.setattr(rig, "MODEL_PATIENCE_S", 600)  # It is real time, and kernels may compile.
    warm_up_misfits()
    check = waving(**case)
    figures = check.results()["top"].figures
    assert figures["method"] == "rigid" and check.seconds < 20
    assert figures["interval_ms"][0] < LATENCY_MS < figures["interval_ms"][1]
    assert len(misfits.signatures) == 1  # The fit waited for no compiler.


def test_a_fixed_camera_waits_a_while_for_an_arm_that_has_not_moved(monkeypatch):
    monkeypatch.setattr(rig, "learn_camera", lambda *_: 1 / 0)
    check = waving(arms=("checks", "idle"))
    assert check.results()["top"].verdict == "pass" and check.seconds >= 20
    assert "Move arm arm1 to and fro." in check.prompts


@pytest.mark.parametrize("hangs", [True, False])
def test_if_the_model_hangs_or_fails_the_same_motion_serves_with_none(hangs, monkeypatch, caplog):
    released = threading.Event()
    monkeypatch.setattr(rig, "MODEL_PATIENCE_S", 0.1 if hangs else 60)
    monkeypatch.setattr(rig, "learn_camera", lambda *_: released.wait() if hangs else 1 / 0)
    result = waving().results()["top"]
    released.set()
    assert result.figures["latency_ms"] == pytest.approx(LATENCY_MS, abs=4)
    assert "with no model. Learning the model was given up" in result.message
    assert ("took over" if hangs else "ZeroDivisionError") in caplog.text


@pytest.mark.parametrize(
    ("speeds_rad_s", "pan_share", "lacking"),
    [
        ([0], 1, "Move arm left to and fro."),
        ([0.2], 1, "Now make some quick moves with arm left."),
        ([1.5], 1, "Now make some slow moves with arm left."),
        ([0.2, 1.5], 0, "Now turn pan of arm left both ways."),
        ([0.2, 1.5], 1, None),
    ],
)
def test_the_operator_is_told_what_motion_is_lacking(speeds_rad_s, pan_share, lacking):
    steps = np.concatenate([np.repeat([speed, -speed], 200) for speed in speeds_rad_s]) / 100
    degrees = np.degrees(np.cumsum(steps))[:, None] * [pan_share, 1]
    stream = JointStream(
        name="state", role="state", arm="left", names=("pan", "lift"), units=("deg", "deg")
    )
    motions = arm_motions([(stream, np.arange(len(steps)) * 10**7, degrees)])
    assert motions["left"].lacking == lacking
