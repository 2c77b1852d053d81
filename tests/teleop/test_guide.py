import json
import math

import numpy as np
import pytest

from rigd.errors import RigdError
from rigd.teleop.arm_connection import ArmConnection
from rigd.teleop.guided_calibration import ArmToCalibrate, calibrate_pair
from rigd.teleop.pair_checks import load_calibration
from rigd_drivers.servos.arm import gripper_of
from tests.servos.chain import Dxl
from tests.servos.simulated import bus_on
from tests.teleop.hands import STOPS, Body, Operator


def run(operator, folder):
    arms = [
        ArmToCalibrate(s, bus_on(b.chain), folder / f"{s}.json") for s, b in operator.bodies.items()
    ]
    calibrate_pair(*arms, operator)
    return " ".join(operator.heard)


def so101(**options):
    return Operator(Body("feetech", 1), Body("feetech", 2), **options)


def memories(operator):
    return [bytes(s.memory[:40]) for body in operator.bodies.values() for s in body.chain.servos]


def read_after_power_cycle(operator, side, folder, counts):
    body = operator.bodies[side]
    body.pose(counts)
    body.chain.power_cycle()
    calibration = load_calibration(folder / f"{side}.json", body.chain.driver)
    arm = ArmConnection(side, calibration, lambda: bus_on(body.chain), print).open()
    return arm.poll().position, gripper_of(calibration.joints[-1])


@pytest.mark.parametrize("numbered", [True, False], ids=["numbered", "new"])
@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    ("driver", "mirrored"), [("feetech", ()), ("dynamixel", ("elbow_flex", "gripper"))]
)
def test_both_arms_then_read_the_same_in_the_same_pose(driver, mirrored, seed, numbered, tmp_path):
    operator = Operator(
        Body(driver, seed, (), numbered), Body(driver, ~seed + 9, mirrored, numbered)
    )
    assert "spans" not in run(operator, tmp_path)
    pose = np.array([700, -900, 400, 1000, -1500, STOPS[5, 1]])
    zeros = STOPS.mean(axis=1) * [driver == "feetech", 1, 1, 1, 1, 1]
    for side, body in operator.bodies.items():
        position, gripper = read_after_power_cycle(operator, side, tmp_path, pose)
        assert position == pytest.approx((pose - zeros) * math.tau / 4096, abs=0.002)
        assert position[5] == pytest.approx(gripper.open)
        assert not any(servo.torque or servo.goals for servo in body.chain.servos)


@pytest.mark.parametrize("shaft", [0, 4095, 2047])
def test_a_middle_pose_at_the_end_of_the_servos_turn(shaft, tmp_path):
    operator = so101()
    operator.bodies["leader"].middles[:] = shaft
    run(operator, tmp_path)
    position, _ = read_after_power_cycle(operator, "leader", tmp_path, STOPS.mean(axis=1))
    assert position == pytest.approx(0, abs=0.003)


def test_the_file_is_lerobots_and_the_gripper_is_protected(tmp_path):
    operator = so101()
    run(operator, tmp_path)
    content = json.loads((tmp_path / "follower.json").read_text())
    middle = operator.bodies["follower"].middles[0]
    assert content["shoulder_pan"] == {
        "id": 1,
        "drive_mode": 0,
        "homing_offset": middle - 2047,
        "range_min": 2047 - 1200,
        "range_max": 2047 + 1300,
    }
    assert (content["wrist_roll"]["range_min"], content["wrist_roll"]["range_max"]) == (0, 4095)
    gripper = operator.bodies["follower"].chain.servos[5]
    assert gripper.get(48, 2) == 500
    gripper.power_cycle()
    assert (gripper.get(16, 2), gripper.get(28, 2), gripper.get(36)) == (500, 250, 25)


def test_only_the_arm_that_needs_it_is_calibrated_again(tmp_path):
    operator = so101(answer=False)
    run(operator, tmp_path)
    files = {file.name: file.read_text() for file in tmp_path.iterdir()}
    operator.bodies["leader"] = Body("feetech", 3)
    operator.heard.clear()
    assert "the follower" not in run(operator, tmp_path)
    assert (tmp_path / "follower.json").read_text() == files["follower.json"]
    assert (tmp_path / "leader.json.1.bak").read_text() == files["leader.json"]
    assert (tmp_path / "leader.json").read_text() != files["leader.json"]


def test_a_new_koch_leader_is_matched_to_a_follower_that_was_left_holding(tmp_path):
    operator = Operator(Body("dynamixel", 1), Body("dynamixel", 2), answer=False)
    run(operator, tmp_path)
    servos = operator.bodies["follower"].chain.servos
    for servo in servos:
        servo.put(116, 4, servo.position)
        servo.put(64, 1, 1)
    before = memories(operator)[:6]
    operator.bodies["leader"] = Body("dynamixel", 3, mirrored=("wrist_flex",))
    run(operator, tmp_path)
    assert memories(operator)[:6] == before and not any(servo.torque for servo in servos)
    poses = [read_after_power_cycle(operator, side, tmp_path, 250)[0] for side in operator.bodies]
    assert poses[0] == pytest.approx(poses[1], abs=0.002)


def test_giving_up_leaves_the_old_calibration_whole(tmp_path):
    operator = so101()
    run(operator, tmp_path)
    before, obey = memories(operator), operator.wait

    def give_up(instruction, watch=None):
        obey(instruction, watch)
        if watch:
            raise KeyboardInterrupt

    operator.wait = give_up
    with pytest.raises(KeyboardInterrupt):
        run(operator, tmp_path)
    assert memories(operator) == before
    assert len(list(tmp_path.iterdir())) == 2


@pytest.mark.parametrize(
    ("stops", "complaint"),
    [
        ((0, 50), "follower's elbow_flex hardly moved"),
        ((-2040, 2040), "elbow_flex spans 359 degrees on the follower and 185"),
        ((-1100, 500), "elbow_flex spans 141 degrees on the follower and 185"),
    ],
)
def test_a_careless_sweep_is_noticed(stops, complaint, tmp_path):
    operator = so101()
    operator.stops["follower"] = np.array([*STOPS[:2], stops, *STOPS[3:]])
    operator.say = lambda text: (
        operator.heard.append(text) or ("hardly" in text and operator.stops.update(follower=STOPS))
    )
    assert complaint in run(operator, tmp_path)


def test_a_middle_pose_that_was_at_one_end_is_asked_for_again(tmp_path):
    operator = so101()
    follower, obey = operator.bodies["follower"], operator.wait

    def start_from_the_stops(instruction, watch=None):
        obey(instruction, watch)
        if instruction.startswith("Put every"):
            follower.pose(STOPS[:, 0])
            operator.wait = obey

    operator.wait = start_from_the_stops
    assert "went over half a turn from the middle pose" in run(operator, tmp_path)
    assert read_after_power_cycle(operator, "follower", tmp_path, 50)[0][0] == 0


def test_a_loose_cable_changes_nothing(tmp_path):
    operator = so101(answer=False)
    operator.bodies["leader"].chain.servos[3].connected = False
    before = memories(operator)
    with pytest.raises(RigdError, match=r"leader needs servos 1 to 6\. No answer from servo 4"):
        run(operator, tmp_path)
    assert memories(operator) == before


def test_an_aloha_is_refused_before_anything_is_written(tmp_path):
    operator = Operator(Body("dynamixel", 1), Body("dynamixel", 2))
    servos = operator.bodies["follower"].chain.servos
    servos += [Dxl(7), Dxl(8), Dxl(9)]
    servos[2].put(12, 1, 2)
    with pytest.raises(RigdError, match="paired motors"):
        run(operator, tmp_path)
    assert not any(servo.writes for servo in servos)
