"""Play, friction, flex and readout are learned once, with no model of the arm."""

from dataclasses import replace

import numpy as np
import pytest

from rigd.timing.estimate import estimate
from rigd.timing.learning.slack.learn import learn_slack
from rigd.timing.learning.slack.slopes import slopes
from rigd.timing.model import Noise
from rigd.timing.monitor import measure
from rigd.timing.results import half_width_ms
from rigd.timing.rig.learned import LearnedCamera
from rigd.timing.slack import ArmSlack
from rigd.timing.tracks import Tracks
from rigd_drivers.sim.events import Event
from rigd_drivers.sim.settings import SimArm, SimCamera
from tests.timing import reference
from tests.timing.cases import draw
from tests.timing.rendered import Rendered
from tests.timing.world import Case, simulate

LOOSE = {"rig_seed": 0, "backlash_rad": np.radians(0.6), "flex_hz": 5, "readout_ms": 25}


def timed(footage, slack=None):
    return estimate(
        measure(footage.streams, "", footage.frames, learned=LearnedCamera(slack=slack))
    )


def holds(skew, truth_ms):
    return skew.interval_ms[0] < truth_ms < skew.interval_ms[1]


@pytest.fixture(scope="module")
def loose_takes():
    cases = [Case(seed=n, seconds=9, skew_ms=ms, **LOOSE) for n, ms in enumerate([0, 60])]
    return [simulate(case) for case in cases]


@pytest.fixture(scope="module")
def loose(loose_takes):
    return learn_slack([take.footage for take in loose_takes])


def test_the_slack_is_found_from_footages_that_each_have_their_own_skew(loose_takes, loose):
    [truth], [found] = loose_takes[0].camera.arms.values(), loose.arms.values()
    assert found.play_rad[:3] == pytest.approx(truth.play_rad[:3], rel=0.25)
    assert not any(found.friction_rad) and loose.swing_hz == pytest.approx(5, abs=0.5)
    assert all(holds(timed(take.footage, loose), take.skew_ms) for take in loose_takes)


def test_later_takes_are_timed_more_narrowly_but_never_below_what_was_learned(loose):
    take = simulate(Case(seed=2, seconds=25, skew_ms=13, **LOOSE))
    searched, learned = (timed(take.footage, slack) for slack in (None, loose))
    assert holds(learned, 13) and half_width_ms(learned) < half_width_ms(searched)
    assert learned.systematic_ms >= loose.systematic_ms > 0


def test_the_simulators_backlash_does_not_pass_for_latency():
    camera, arm = SimCamera(width=320, height=240), SimArm(backlash_deg=0.5)
    wave = Event(time_ns=-2 * 10**9, kind="wave")
    footage = Rendered({"top": camera, "arm": arm}, [wave], seed=0, seconds=11).footage("top")
    slack = learn_slack([footage])
    assert np.median(slack.arms["arm_state"].friction_rad) == pytest.approx(0.0044, rel=0.35)
    skew = timed(footage, slack)
    assert abs(skew.skew_ms) < 5 and holds(skew, 0) and half_width_ms(skew) < 7
    assert holds(timed(footage), 0), "with nothing learned, the interval must own up to it"


def test_a_rigid_arm_gets_no_slack_and_its_wrist_camera_gets_its_readout():
    cases = [Case(seed=seed, rig_seed=0, seconds=9, wrist=True, readout_ms=25) for seed in range(2)]
    slack = learn_slack([simulate(case).footage for case in cases], on_wrist=True)
    assert not slack.arms["arm0_state"].sizes.any()
    assert slack.readout_ms == pytest.approx(25, abs=8)


def test_nothing_is_learned_from_a_picture_that_shows_no_arm():
    assert learn_slack([simulate(draw("no arm in view", 1, seconds=8)).footage]) is None


@pytest.mark.parametrize("seed", range(1000, 1002))
def test_slack_does_not_make_a_follower_pass_for_the_leader_that_is_in_view(seed):
    assert learn_slack([simulate(draw("only the leader in view", seed)).footage]) is None


def test_nothing_is_learned_from_next_to_nothing(loose_takes):
    footage = loose_takes[0].footage
    for few in ([], [replace(footage, frames=footage.frames[:20])], [replace(footage, streams=[])]):
        assert learn_slack(few) is None


@pytest.mark.filterwarnings("error")
def test_a_garbage_reading_and_another_arms_footage_do_no_harm(loose_takes):
    footage = loose_takes[0].footage
    stream, time_ns, rows = footage.streams[0]
    spoiled = np.where(np.arange(len(rows))[:, None] == 100, 1e12, rows)
    garbled = replace(footage, streams=[(stream, time_ns, spoiled)])
    fewer = stream.model_copy(update={"names": stream.names[:6], "units": stream.units[:6]})
    slack = learn_slack([garbled, replace(footage, streams=[(fewer, time_ns, rows[:, :6])])])
    assert timed(garbled, slack).skew_ms == pytest.approx(0, abs=6)


def test_slack_is_stored_whole_and_that_of_another_arm_is_not_used(loose_takes, loose):
    stored = LearnedCamera(slack=loose).model_dump_json()
    assert LearnedCamera.model_validate_json(stored).slack == loose
    smaller = ArmSlack(play_rad=[0.1], friction_rad=[0], flex_s2=[0])
    other = loose.model_copy(update={"arms": {"arm0_state": smaller}, "readout_ms": 0})
    assert timed(loose_takes[0].footage, other) == timed(loose_takes[0].footage)


def test_the_gradient_is_that_of_the_plain_likelihood():
    [joints], time_s, _, xy, depths = reference.problem(0, candidates=1, rows=20, tracks=6)
    noise, rng = Noise(6e-4, 0, 0.0012, 0, 4.0), np.random.default_rng(0)
    move, shift, weights = rng.normal(size=joints.shape), rng.normal(size=xy.shape), rng.random(6)
    shift[0] = 0

    def support(moved, shifted):
        changed = [joints + moved * move], time_s, noise, xy - shifted * shift, depths
        return reference.log_likelihoods(*changed)[0, 0] @ weights

    tracks = Tracks(time_s, 1, time_s, xy, depths, np.zeros(6))
    gradient, _ = slopes(joints, noise, tracks, weights, move[None], shift)
    steps = np.diag([1e-6, 1e-4])
    expected = [(support(*step) - support(*-step)) / (2 * step.sum()) for step in steps]
    assert gradient == pytest.approx(expected, rel=0.01)
