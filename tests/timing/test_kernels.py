import numpy as np
import pytest

from rigd.timing import kernels
from rigd.timing.estimate import estimate
from rigd.timing.model import flex_s2_at, likelihood, links_of
from rigd.timing.monitor import warm_up
from rigd.timing.slack import Shape
from rigd.timing.smoothing import GRID_S, JointPath, smooth
from tests.timing import reference
from tests.timing.world import Case, simulate


@pytest.mark.parametrize("rows", [10, 23, 45])
def test_kernels_give_what_plain_numpy_gives(rows):
    problem = reference.problem(rows, candidates=9, rows=rows, tracks=13)
    depths = zip(kernels.residuals(*problem), problem[-1], strict=True)
    found = [likelihood(sums, lengths) for sums, lengths in depths]
    np.testing.assert_allclose(found, reference.log_likelihoods(*problem), atol=1e-3)


def test_interpolated_likelihoods_match_fitted_ones():
    problem = reference.problem(0, candidates=15, tracks=20)
    sums, lengths = kernels.residuals(*problem)[0], problem[-1][0]
    fitted = likelihood(sums, lengths)
    between = likelihood(sums[::2], lengths, np.arange(15) / 2)
    assert np.abs(between - fitted).max() < 0.02 * np.ptp(fitted, axis=0).max()


def test_nothing_is_compiled_after_the_warm_up():
    warm_up()
    compiled = (kernels.residuals, kernels.likelihoods, kernels.sample, kernels.with_slack)
    case = Case(seconds=5, arms=("works", "works"), backlash_rad=0.01, flex_hz=5)
    assert estimate(simulate(case).windows()).skew_ms is not None
    assert [len(kernel.signatures) for kernel in compiled] == [1] * len(compiled)


def links(motor, shape=None, play_rad=0.0, friction_rad=0.0, flex_s2=0.0):
    sizes = np.array([[play_rad], [friction_rad], [flex_s2]])
    path = JointPath(0.0, np.array(motor, float)[:, None])
    return links_of(path, sizes, shape or Shape()).position.ravel()


def test_a_link_waits_for_its_play():
    assert links([0, 0.5, 2, 1.5, -1], play_rad=1).tolist() == [0, 0, 1, 1, 0]


@pytest.mark.parametrize(("rad_s", "held_rad"), [(2, 0.01), (-2, -0.01), (0.001, 1e-4), (0, 0)])
def test_friction_holds_a_quick_link_by_an_angle_and_a_slow_one_by_a_time(rad_s, held_rad):
    motor = rad_s * np.arange(0, 1, GRID_S)
    link = links(motor, Shape(knee_rad_s=0.1), friction_rad=0.01)
    assert (motor - link)[20:] == pytest.approx(held_rad, rel=0.01)


@pytest.mark.parametrize("hz", [1.0, 5.0])
def test_a_sprung_link_follows_the_textbook_response(hz):
    motor = np.sin(2 * np.pi * hz * np.arange(0, 10, GRID_S))
    link = links(motor, Shape(swing_hz=5, damping_ratio=0.15), flex_s2=flex_s2_at(5))
    ratio = hz / 5.0
    damping = 2j * 0.15 * ratio
    assert link[1000:].max() == pytest.approx(
        abs((1 + damping) / (1 - ratio**2 + damping)), rel=0.05
    )


def test_smoothing_leaves_the_same_noise_between_samples_as_on_them():
    time_s = np.arange(3000) / 30
    path = smooth(time_s, np.random.default_rng(0).normal(size=(3000, 1)))
    on, between = (path.at(time_s[10:-10] + shift / 30).std() for shift in (0, 0.5))
    assert between == pytest.approx(on, rel=0.01)
