"""The choice of frames, against a search of every combination."""

from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rigd.export.midway import midway_rows
from tests.export.crafted import ns

PERIOD_NS, ONE_MS = 1e9 / 30, 1e6
phases = st.floats(0, 1 / 30)
rates = st.floats(29.5, 30.5)


def exposures(phase_s, rate_hz=30, lost=(), jitter_s=0, seed=0, duration_s=2):
    time_s = np.delete(np.arange(phase_s, duration_s, 1 / rate_hz), list(lost))
    return ns(time_s + np.random.default_rng(seed).uniform(-jitter_s, jitter_s, len(time_s)))


def errors_ns(exposed_ns, fps=30, on_grid=False):
    row_ns, frames = midway_rows(exposed_ns, fps, on_grid=on_grid)
    assert len(row_ns) / fps == pytest.approx(2, abs=0.1 + 1 / fps)
    assert (np.diff(frames) >= 0).all()
    seen_ns = [each[own] for each, own in zip(exposed_ns, frames, strict=True)]
    return np.abs(seen_ns - row_ns).max(axis=0), seen_ns[0]


def least_error_ns(at_ns, others_ns):
    near = [each[np.abs(each - at_ns) < 3 * PERIOD_NS].tolist() for each in others_ns]
    return min(max(at_ns, *each) - min(at_ns, *each) for each in product(*near)) / 2


@given(phases, phases, rates, rates, st.sampled_from([None, 7, 30, 50]), st.integers(0, 999))
def test_two_cameras_lie_within_a_quarter_period(first_s, second_s, first_hz, second_hz, fps, seed):
    lost = np.random.default_rng(seed).permutation(np.arange(3, 55, 5))
    exposed_ns = [
        exposures(first_s, first_hz, lost[:3], 0.0005, seed),
        exposures(second_s, second_hz, lost[2:5], 0.0005, seed + 1),
    ]
    found_ns, _ = errors_ns(exposed_ns, fps or 30, on_grid=bool(fps))
    assert found_ns.max() <= PERIOD_NS / 4 + ONE_MS


@given(
    phases, st.lists(st.tuples(phases, rates | st.sampled_from([15, 60])), min_size=1, max_size=3)
)
def test_no_other_frames_lie_nearer_together(phase_s, others):
    exposed_ns = [exposures(phase_s), *(exposures(*each) for each in others)]
    found_ns, lead_ns = errors_ns(exposed_ns)
    for error_ns, at_ns in list(zip(found_ns, lead_ns.tolist(), strict=True))[::7]:
        assert error_ns <= least_error_ns(at_ns, exposed_ns[1:]) + 0.76 * ONE_MS


def test_the_first_row_of_three_cameras_is_as_good_as_the_rest():
    found_ns, _ = errors_ns([exposures(phase_s) for phase_s in (0, 0.019, 0.020)])
    np.testing.assert_allclose(found_ns, (PERIOD_NS - 19 * ONE_MS) / 2, atol=2)


@given(st.integers(0, 999))
def test_jitter_does_not_make_a_camera_of_the_opposite_phase_stutter(seed):
    exposed_ns = [exposures(at_s, 30, (), 0.0002, seed + i) for i, at_s in enumerate((0, 1 / 60))]
    _, frames = midway_rows(exposed_ns, 30, on_grid=False)
    assert frames.tolist() == [list(range(60))] * 2


def test_cameras_that_lose_frames_in_turn_never_halt_the_joints():
    exposed_ns = [exposures(0.001 * first, lost=range(first, 40, 2)) for first in (20, 21)]
    row_ns, _ = midway_rows(exposed_ns, 30, on_grid=False)
    np.testing.assert_allclose(np.diff(row_ns), PERIOD_NS, atol=ONE_MS)


@pytest.mark.parametrize("order", [1, -1], ids=["leading", "following"])
def test_a_camera_that_stamps_its_frames_in_bursts_keeps_the_speed(order):
    bursts_ns = np.repeat(exposures(0.01)[::3], 3)
    errors_ns([bursts_ns, exposures(0)][::order])
