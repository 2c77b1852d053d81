import json
import math

import pytest
from pydantic import ValidationError

from rigd_drivers.device import DeviceError
from rigd_drivers.servos.arm import ServoArm
from rigd_drivers.servos.calibration import from_offsets, read_calibration
from rigd_drivers.servos.settings import ServoSettings, TeleopSettings
from tests.servos.arms import FOLLOWER, LEADER, OLD_FILE, calibrated, save
from tests.servos.chain import Chain, Dxl, Sts
from tests.servos.simulated import arm_on, bus_on

GELLO = {
    "path": "port",
    "joint_ids": (1, 2),
    "joint_offsets": (3 * math.pi / 2, 2 * math.pi),
    "joint_signs": (1, -1),
    "gripper_config": (7, 195, 152),
}


def percent_open(stream, value):
    gripper = stream.grippers["gripper"]
    return 100 * (value - gripper.closed) / (gripper.open - gripper.closed)


def changed(joint, **fields):
    return {**FOLLOWER, joint: {**FOLLOWER[joint], **fields}}


@pytest.mark.parametrize("driver", ["feetech", "dynamixel"])
def test_lerobots_own_units_can_be_recovered(driver):
    chain = calibrated(driver, FOLLOWER)
    chain.servos[0].shaft += 3000 - 2050
    chain.servos[5].shaft += 375
    arm = arm_on(chain, FOLLOWER)
    position, stream = arm.poll().position, arm.describe("main", "state", 100)
    low, high = stream.limits["shoulder_pan"]
    assert math.degrees(position[0]) * 4096 / 4095 == pytest.approx(83.516, abs=1e-3)
    assert 200 * (position[0] - low) / (high - low) - 100 == pytest.approx(76)
    assert percent_open(stream, position[5]) == pytest.approx(75)


@pytest.mark.parametrize(("driver", "percent"), [("feetech", 0), ("dynamixel", 100)])
def test_only_a_feetech_gripper_is_reversed_by_the_file(driver, percent, tmp_path):
    file = save(changed("gripper", drive_mode=1), tmp_path / "arm.json")
    closed, opened = read_calibration(file, driver).joints[5].closed_and_open
    assert 100 * (3400 - closed) / (opened - closed) == percent


def test_the_old_format(tmp_path):
    calibration = read_calibration(save(OLD_FILE, tmp_path / "old.json"), "feetech")
    chain = Chain([Sts(1, 3024), Sts(2, 1976), Sts(3, 2587)])
    arm = ServoArm(bus_on(chain), calibration, "")
    pan, lift, gripper = arm.poll().position
    assert (pan, lift) == pytest.approx((math.pi / 2, math.pi / 2))
    assert percent_open(arm.describe("main", "state", 100), gripper) == pytest.approx(50)
    chain.servos[1].put(31, 2, 700)
    with pytest.raises(DeviceError, match=r"Servo 2 \(lift\) holds the homing offset 700"):
        ServoArm(bus_on(chain), calibration, "")


@pytest.mark.parametrize("turns", [-2, 0, 1])
def test_gello_offsets_whatever_turn_the_servos_woke_up_in(turns):
    calibration = from_offsets(ServoSettings(driver="dynamixel", **GELLO, start_joints=(3.0, 0, 0)))
    angles = (3.5 + 3 * math.pi / 2, 2 * math.pi - 0.4, math.radians(195))
    chain = Chain(Dxl(i, a * 2048 / math.pi) for i, a in zip((1, 2, 7), angles, strict=True))
    for servo in chain.servos:
        servo.forgotten += turns * 4096
    arm = ServoArm(bus_on(chain), calibration, "")
    first, second, gripper = arm.poll().position
    assert (first, second) == pytest.approx((3.5, 0.4), abs=1e-3)
    assert percent_open(arm.describe("a", "leader", 100), gripper) == pytest.approx(100, abs=0.2)


def test_a_file_as_notepad_saves_it_with_its_joints_sorted(tmp_path):
    text = json.dumps(FOLLOWER, indent=2, sort_keys=True).replace("\n", "\r\n")
    (tmp_path / "a.json").write_bytes(text.encode("utf-8-sig"))
    clean = read_calibration(save(FOLLOWER, tmp_path / "b.json"), "feetech")
    assert read_calibration(tmp_path / "a.json", "feetech").joints == clean.joints


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "not a LeRobot motor calibration"),
        ("[1]", "not a LeRobot motor calibration"),
        ("[" * 100_000, "not a LeRobot motor calibration"),
        ("{}", "has 0 joints"),
        ('{"a": 1, "a": 2}', "'a' appears twice"),
        ('{"a": 1}', "a: expected an object"),
        (json.dumps(changed("gripper", id=1)), "servo id 1 twice"),
        (json.dumps(changed("gripper", range_max=None)), "gripper.range_max"),
        (json.dumps(changed("wrist_flex", range_max=800)), "wrist_flex has no range"),
        (json.dumps({"\x1b[2Jpan": FOLLOWER["gripper"]}), "Use a plain name"),
        (json.dumps({**OLD_FILE, "end_pos": [1]}), "differ in length"),
        (json.dumps({**OLD_FILE, "end_pos": [1, 2, 2050]}), "same open and closed"),
    ],
    ids=lambda value: value[:20],
)
def test_a_bad_file_names_the_cause(text, cause, tmp_path):
    (tmp_path / "arm.json").write_text(text)
    with pytest.raises(DeviceError, match=rf"arm\.json.*{cause}"):
        read_calibration(tmp_path / "arm.json", "feetech")


@pytest.mark.parametrize("driver", ["feetech", "dynamixel"])
@pytest.mark.parametrize(
    ("file", "cause"),
    [(LEADER, "homing offset 1500"), (changed("elbow_flex", range_min=901), "lower limit 900")],
)
def test_another_arms_file_is_refused(driver, file, cause):
    with pytest.raises(DeviceError, match=cause):
        arm_on(calibrated(driver, FOLLOWER), file)


def test_the_hash_follows_the_calibration_and_nothing_else():
    def hardware(entries, shift=0):
        chain = calibrated("feetech", entries)
        chain.servos[0].shaft += shift
        arm = arm_on(chain, entries)
        arm.poll()
        return arm.describe("main", "state", 100).hardware

    assert hardware(FOLLOWER) == hardware(dict(reversed(FOLLOWER.items())), shift=500)
    others = [changed("gripper", homing_offset=991), changed("gripper", range_max=3402), FOLLOWER]
    assert len({hardware(entries).settings["calibration_sha256"] for entries in others}) == 3


def test_users_own_files(shared_data):
    files = sorted(shared_data.glob("calibration-files/lerobot*/*_*.json"))
    assert len(files) == 10
    for file in files:
        content = json.loads(file.read_text())
        if file.name.startswith("cr5af"):
            with pytest.raises(DeviceError, match="shoulder_pan has no range"):
                read_calibration(file, "feetech")
        elif "motor_names" in content:  # Its two poses are near 0 and at 90 degrees.
            joints = read_calibration(file, "feetech").joints
            for joint, end in zip(joints[:5], content["end_pos"][:5], strict=True):
                assert joint.radians(abs(end)) == pytest.approx(math.pi / 2)
            assert joints[5].closed_and_open == (content["start_pos"][5], content["end_pos"][5])
        else:
            driver, gripper = ("dynamixel", "joint7") if "joint7" in content else ("feetech", None)
            calibration = read_calibration(file, driver, gripper)
            arm = ServoArm(bus_on(calibrated(driver, content)), calibration, "")
            assert arm.poll().position == pytest.approx(0, abs=1e-3)
            assert list(arm.describe("a", "state", 100).grippers) == [gripper or "gripper"]


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        ({**GELLO, "path": "/dev/ttyUSB0"}, "order of plugging in"),
        ({**GELLO, "path": None}, "name the adapter"),
        ({**GELLO, "serial": "A"}, "name the adapter"),
        ({**GELLO, "calibration": "a.json"}, "either `calibration`"),
        ({**GELLO, "joint_signs": (1,)}, "`joint_signs` has 1 entries"),
        ({"path": "p", "calibration": "a.json", "joint_signs": (1,)}, "only with `joint_ids`"),
    ],
)
def test_a_bad_table(table, cause):
    with pytest.raises(ValidationError, match=cause):
        ServoSettings(driver="dynamixel", **table)


def test_a_pair_needs_two_adapters():
    with pytest.raises(ValidationError, match="same adapter"):
        TeleopSettings(driver="feetech", leader={"serial": "A"}, follower={"serial": "A"})
