"""The plugin's odd cases, on devices of LeRobot's shape. Its lane runs real LeRobot."""

import runpy
from types import SimpleNamespace

import numpy as np
import pytest

from tests.tap.rig import INTEGRATIONS

tap_method = runpy.run_path(INTEGRATIONS / "lerobot-plugin/lerobot_robot_rigd/tapping.py")[
    "tap_method"
]


def device_that(call, **attributes):
    device = SimpleNamespace(name="robot", id=None, call=call, **attributes)
    tap_method(device, "call", "state", "main", {})
    return device


def test_joints_get_their_units_other_numbers_a_signal_and_pictures_nothing(tap):
    modes = {"elbow": "range_m100_100", "gripper": "range_0_100"}
    motors = {name: SimpleNamespace(norm_mode=SimpleNamespace(value=modes[name])) for name in modes}
    seen = {"elbow.pos": np.float32(1), "x.vel": 3, "top": np.zeros((2, 2)), "gripper.pos": 2.0}
    device = device_that(lambda: seen, bus=SimpleNamespace(motors=motors))
    assert device.call() is seen
    tap.until(lambda: len(tap.readings()) == 2)
    joints, positions, signal, others = tap.items
    assert (joints.names, joints.units) == (("elbow", "gripper"), ("percent", "percent"))
    assert (list(joints.grippers), *positions.values) == (["gripper"], 1, 2)
    assert (signal.name, signal.names, *others.values) == ("main_state_other", ("x.vel",), 3)


def test_two_arms_are_split_and_a_missing_key_is_a_gap(tap):
    both = {"left_a.pos": 1, "right_a.pos": 2}
    turns = iter([{}, both, {"left_a.pos": 1}, both])
    device = device_that(lambda: next(turns))
    for _ in range(4):
        device.call()
    tap.until(lambda: len(tap.readings()) == 5)
    assert {(s.arm, s.names) for s in tap.descriptions()} == {("left", ("a",)), ("right", ("a",))}
    assert [reading.stamp.seq for reading in tap.readings("right_state")] == [0, 2]


def test_our_failure_never_reaches_the_loop_and_the_devices_always_does(tap, caplog):
    device = device_that(lambda: [1, 2])
    assert device.call() == device.call() == [1, 2]
    assert caplog.text.count("is not published") == 1
    with pytest.raises(ZeroDivisionError):
        device_that(lambda: 1 / 0).call()
