"""With no option, an export has the units and names that the trainer's own recorder writes."""

import json

import h5py
import numpy as np
import pytest

from tests.export import truth
from tests.export.crafted import exported, joints, row_times, rows, signal
from tests.export.robots import aloha_arms, recorded, servo_arm
from tests.export.test_mcap import read

ROW_S = row_times()
LOW, HIGH = np.transpose(truth.SO_RANGES)
POSITIONS = [f"{name}.pos" for name in truth.SO_NAMES]
LOOP = {"name": "lerobot", "version": "0.7.1"}


def as_lerobot_reads(role, unit):
    counts = truth.so_counts(role, ROW_S)
    share = (counts - LOW) / (HIGH - LOW)
    found = (counts - (LOW + HIGH) / 2) * 360 / 4095 if unit == "deg" else share * 200 - 100
    found[:, -1] = share[:, -1] * 100
    return found


def described(out):
    info = json.loads((out / "meta/info.json").read_text())
    names = [info["features"][key]["names"] for key in ("observation.state", "action")]
    assert names[0] == names[1]
    return info["robot_type"], names[0]


def from_the_plugin(model, names, units, values):
    about = {"names": names, "units": units, "hardware": {"model": model}, "loop": LOOP}
    grippers = {name: {"open": 100, "closed": 0} for name in names if "gripper" in name}
    return [
        joints(role, motion=lambda t: np.tile(values, (len(t), 1)), grippers=grippers, **about)
        for role in truth.LEADS_S
    ]


@pytest.mark.parametrize(
    ("robot", "options", "robot_type", "unit"),
    [
        ("so101", {}, "so_follower", "deg"),
        ("so101", {"format": "lerobot-v2.1"}, "so_follower", "percent"),
        ("so101", {"format": "lerobot-v2.1", "units": "lerobot"}, "so_follower", "deg"),
        ("koch", {}, "koch_follower", "percent"),
        ("koch", {"units": "lerobot"}, "koch_follower", "percent"),
        ("koch", {"units": "lerobot-degrees"}, "koch_follower", "deg"),
        ("omx", {}, "omx_follower", "percent"),
    ],
)
def test_a_servo_arm_is_written_as_lerobot_writes_it(store, out, robot, options, robot_type, unit):
    result = exported(recorded(store, *servo_arm(robot)), out, **options)
    assert described(out) == (robot_type, POSITIONS)
    for key, role in (("observation.state", "state"), ("action", "command")):
        np.testing.assert_allclose(rows(out)[key], as_lerobot_reads(role, unit), atol=0.01)
    assert f"use_degrees={str(unit == 'deg').lower()}" in " ".join(result.notes)


def test_two_so_arms_are_lerobots_bimanual_robot(store, out):
    exported(recorded(store, *servo_arm("so101", "right"), *servo_arm("so101", "left")), out)
    names = [f"{side}_{name}" for side in ("left", "right") for name in POSITIONS]
    assert described(out) == ("bi_so_follower", names)
    expected = np.tile(as_lerobot_reads("state", "deg"), 2)
    np.testing.assert_allclose(rows(out)["observation.state"], expected, atol=0.01)


@pytest.mark.parametrize("format", ["lerobot-v3.0", "lerobot-v2.1"])
@pytest.mark.parametrize("unit", ["deg", "percent"])
def test_what_lerobots_own_loop_read_stays_as_it_is(store, out, format, unit):
    values = [-120.0, 10, 20, 30, 40, 50]
    arm = from_the_plugin("so_follower", truth.SO_NAMES, (*[unit] * 5, "percent"), values)
    exported(recorded(store, *arm), out, format)
    assert described(out) == ("so_follower", POSITIONS)
    assert rows(out)["action"][0].tolist() == values


@pytest.mark.parametrize(
    ("others", "names", "values"),
    [
        (("x.vel", "theta.vel"), ["j1.pos", "j2.pos", "x.vel", "theta.vel"], [1, 2, 3, 4]),
        (("j1.vel", "j2.vel"), ["j1.pos", "j1.vel", "j2.pos", "j2.vel"], [1, 3, 2, 4]),
    ],
    ids=["a base", "velocities"],
)
def test_the_loops_other_numbers_stand_where_lerobot_has_them(store, out, others, names, values):
    streams = from_the_plugin("lekiwi", ("j1", "j2"), ("deg", "deg"), [1.0, 2])
    for role in ("state", "command"):
        stream, *rest = signal(f"main_{role}_other", [0], [[3, 4]], role=role, loop=LOOP)
        streams.append((stream.model_copy(update={"names": others}), *rest))
    exported(recorded(store, *streams), out)
    assert described(out) == ("lekiwi", names)
    assert rows(out)["observation.state"][0].tolist() == rows(out)["action"][0].tolist() == values


def test_a_g1_has_only_its_angles_in_the_state(store, out):
    streams = from_the_plugin("unitree_g1", ("kLeftKnee", "kWaistYaw"), ("unknown",) * 2, [1.0, 2])
    exported(recorded(store, *streams, signal("other", [0], [[3]], role="state", loop=LOOP)), out)
    assert described(out) == ("unitree_g1", ["kLeftKnee.q", "kWaistYaw.q"])


def test_a_replayed_dataset_keeps_its_values_and_its_names(store, out):
    about = {"names": POSITIONS, "units": ("",) * 6, "grippers": {}}
    streams = [
        joints(role, motion=lambda t: truth.so_counts("state", t), **about)
        for role in truth.LEADS_S
    ]
    exported(recorded(store, *streams), out)
    assert described(out) == ("so_follower", POSITIONS)
    np.testing.assert_allclose(rows(out)["action"], truth.so_counts("state", ROW_S), atol=0.1)


@pytest.mark.parametrize(("commanded_in", "first"), [("rad", 180), ("counts", np.pi)])
def test_an_so_arm_in_a_users_own_loop_is_converted_if_all_of_it_can_be(
    store, out, commanded_in, first
):
    about = {
        "names": truth.SO_NAMES,
        "grippers": {},
        "motion": lambda t: np.full((len(t), 6), np.pi),
    }
    streams = [
        joints(role, units=(*[unit] * 5, "percent"), **about)
        for role, unit in (("state", "rad"), ("command", commanded_in))
    ]
    exported(recorded(store, *streams), out)
    np.testing.assert_allclose(rows(out)["observation.state"][0], [*[first] * 5, np.pi], rtol=1e-6)


def test_a_robot_that_no_trainer_knows_stays_as_recorded(store, out):
    exported(recorded(store, *map(joints, truth.LEADS_S)), out)
    assert described(out) == (None, list(truth.NAMES))
    np.testing.assert_allclose(rows(out)["action"], truth.joints("command", ROW_S), atol=1e-4)


@pytest.mark.parametrize("format", ["aloha", "lerobot-v2.1"])
def test_alohas_grippers_are_finger_travel_in_the_state_and_an_angle_in_the_action(
    store, out, format
):
    exported(recorded(store, *aloha_arms()), out, format, fps=30)
    if format == "aloha":
        with h5py.File(out / "episode_0.hdf5") as file:
            state, action = file["observations/qpos"][1:], file["action"][:-1]
    else:
        state, action = rows(out)["observation.state"][1:], rows(out)["action"][1:]
        assert described(out)[0] == "aloha"
    reached, asked = (truth.shares(role, ROW_S[1:], 7) for role in ("state", "command"))
    np.testing.assert_allclose(state[:, 7:13], reached[:, :6] * 2 - 1, atol=1e-4)
    np.testing.assert_allclose(action[:, 13], asked[:, 6], atol=1e-4)
    np.testing.assert_allclose(truth.aloha_servo_share(state[:, 13]), reached[:, 6], atol=1e-4)


def test_mcap_has_radians_and_metres_and_tells_what_it_cannot_convert(store, out):
    arm = from_the_plugin("any", ("pan", "lift", "gripper"), ("deg", "mm", "percent"), [90.0, 5, 7])
    result = exported(recorded(store, *arm), out, "mcap")
    _, message = read(out)["/joints/main_state"][0]
    assert [each.position for each in message.joints] == pytest.approx([np.pi / 2, 0.005, 7])
    assert "are not: gripper ('percent')." in " ".join(result.notes)
