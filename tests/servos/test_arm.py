import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from rigd_drivers.device import DeviceError
from rigd_drivers.servos.arm import ServoArm
from rigd_drivers.servos.bus import Bus
from rigd_drivers.servos.identify import FAMILIES
from tests.servos.arms import FOLLOWER, calibrated
from tests.servos.chain import Sts
from tests.servos.simulated import SimulatedPort, arm_on, calibration_of

DRIVERS = pytest.mark.parametrize("driver", ["feetech", "dynamixel"])
RAD = math.tau / 4096


@DRIVERS
@given(
    st.lists(
        st.tuples(st.integers(-1200, 1200), st.integers(-1500, 1500), st.booleans()), min_size=1
    )
)
def test_angles_survive_wraps_and_power_cycles(driver, moves):
    chain = calibrated(driver, FOLLOWER)
    pan, roll = chain.servos[0], chain.servos[4]
    pan_middle, roll_middle = pan.shaft, roll.shaft + 0.5
    arm = arm_on(chain, FOLLOWER)
    for pan_counts, roll_step, power_cycle in moves:
        pan.shaft = pan_middle + pan_counts
        roll.shaft += roll_step
        if power_cycle:
            chain.power_cycle()
        position = arm.poll().position
        assert position[0] == pytest.approx(pan_counts * RAD)
        assert position[4] == pytest.approx((roll.shaft - roll_middle) * RAD)


def test_a_tick_that_wraps_is_told_from_one_that_was_reset():
    chain = calibrated("dynamixel", FOLLOWER)
    arm = arm_on(chain, FOLLOWER)
    stream, polls = arm.describe("main", "state", 100), []
    for pause_s in [0.9] * 40 + [20, 70]:
        arm.bus.port.pause(pause_s)
        polls.append(arm.poll())
    assert (stream.clock_source, stream.clock_wrap_ns) == ("device", 32_768_000_000)
    assert not any(poll.restarted or poll.notices for poll in polls)
    for poll in polls:
        assert (poll.host_ns - chain.servos[0].booted_ns - poll.device_ns) % 32_768_000_000 < 1e6

    chain.servos[2].power_cycle()
    poll = arm.poll()
    assert poll.restarted
    assert "clock of servo 3 on /dev/simulated was reset" in poll.notices["restarts"]
    assert not arm.poll().restarted


def test_velocity_and_effort():
    chain = calibrated("dynamixel", FOLLOWER)
    chain.servos[0].put(0, 2, 1020)
    chain.servos[0].put(126, 2, -100)
    chain.servos[0].put(128, 4, 262)  # 60 rpm
    poll = arm_on(chain, FOLLOWER).poll()
    assert (poll.velocity[0], poll.effort[0]) == pytest.approx((math.tau, -0.269), rel=1e-3)

    chain = calibrated("feetech", FOLLOWER)
    chain.servos[0].put(58, 2, 0x8000 | 2048)
    chain.servos[0].put(60, 2, 0x400 | 250)
    poll = arm_on(chain, FOLLOWER).poll()
    assert (poll.velocity[0], poll.effort[0]) == pytest.approx((-math.pi, -0.25))


@pytest.mark.parametrize(
    ("driver", "flags", "cause"), [("feetech", 32, "an overload"), ("dynamixel", 128, "a hardware")]
)
def test_an_alert_is_reported_once_and_readings_go_on(driver, flags, cause):
    chain = calibrated(driver, FOLLOWER)
    arm = arm_on(chain, FOLLOWER)
    chain.servos[5].flags = flags
    assert f"6 (gripper) on /dev/simulated reports {cause}" in arm.poll().notices["servo_alerts"]
    assert arm.poll().notices == {}


def test_an_offset_that_the_servo_ignores_is_a_warning():
    chain = calibrated("dynamixel", FOLLOWER)
    assert list(arm_on(chain, FOLLOWER).warnings()) == []
    chain.servos[0].memory[11] = 3
    assert "ignores the large homing offset of servo 1" in next(arm_on(chain, FOLLOWER).warnings())


@pytest.mark.parametrize(
    ("driver", "baud", "fault", "cause"),
    [
        ("feetech", 10**6, lambda c: [c.servos.pop(1), c.servos.pop()], "from servos 2, 6 on"),
        ("feetech", 10**6, lambda c: setattr(c, "powered", False), "Check the arm's power"),
        ("feetech", 10**6, lambda c: c.servos.append(Sts(1)), "servo 1 on .* and the ids"),
        ("feetech", 10**6, lambda c: c.servos[0].put(3, 2, 1284), "of model 1284"),
        ("feetech", 115_200, lambda c: None, "baud = 1000000"),
        ("dynamixel", 10**6, lambda c: None, 'need driver = "feetech"'),
    ],
)
def test_an_arm_that_will_not_open_says_why(driver, baud, fault, cause):
    chain = calibrated("feetech", FOLLOWER)
    fault(chain)
    port = SimulatedPort(chain, baud=baud)
    started_ns = port.now_ns()
    with pytest.raises(DeviceError, match=cause):
        ServoArm(Bus(port, FAMILIES[driver]), calibration_of(FOLLOWER, driver), "")
    assert port.now_ns() - started_ns < 2.5e9  # So that an arm that returns is soon found.
