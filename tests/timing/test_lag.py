import numpy as np
import pytest

from rigd.timing.lag import lag_ms
from tests.timing.world import Case, simulate


def streams(**settings):
    (_, state_ns, state), (_, command_ns, command) = simulate(Case(seconds=10, **settings)).joints
    return command_ns, command, state_ns, state


@pytest.mark.parametrize("joint_hz", [15, 30, 1000])
@pytest.mark.parametrize("true_ms", [0, 47, 110, 400])
def test_lag_is_the_delay_plus_the_servos_time_constant(true_ms, joint_hz):
    found = lag_ms(
        *streams(lag_ms=true_ms, joint_hz=joint_hz, servo_share=min(1, 40 / (true_ms + 1)))
    )
    assert found == pytest.approx(true_ms, abs=3)


def test_offsets_units_bad_rows_and_a_slow_gripper_do_not_matter():
    command_ns, command, state_ns, state = streams(lag_ms=80)
    state = 57.3 * state + 4
    state[:, 6] = np.roll(state[:, 6], 30)
    state[::11] = np.nan
    assert lag_ms(command_ns[::2], command[::2], state_ns, state) == pytest.approx(80, abs=3)


def test_what_cannot_be_measured_gives_none():
    command_ns, command, state_ns, state = streams()
    assert lag_ms(*streams(arms=("idle",))) is None
    assert lag_ms(command_ns, streams(seed=1)[1], state_ns, state) is None
    assert lag_ms(command_ns, command[:, :5], state_ns, state) is None
    assert lag_ms(command_ns[:50], command[:50], state_ns, state) is None
    assert lag_ms(command_ns + 10**15, command, state_ns, state) is None
    assert lag_ms([], [], [], []) is None


def test_wiping_never_gives_a_lag_that_is_a_period_off():
    found = [lag_ms(*streams(seed=seed, arms=("wipes",), lag_ms=80)) for seed in range(6)]
    assert any(found)
    assert all(lag is None or lag == pytest.approx(80, abs=6) for lag in found)


@pytest.mark.parametrize("true_ms", [-2000, -400, -95, 1500, 2200])
def test_a_state_that_leads_or_trails_by_seconds_is_timed(true_ms):
    command_ns, command, state_ns, state = streams(lag_ms=0)
    found = lag_ms(command_ns - true_ms * 1_000_000, command, state_ns, state)
    assert found == pytest.approx(true_ms, abs=10)
