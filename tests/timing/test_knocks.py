"""A wrist camera's two witnesses of a knock, and the monitor's watcher that holds them."""

import numpy as np
import pytest

from rigd.daemon.wrist_watch import WristWatcher
from rigd.timing.knocks.mount import after_turn
from rigd.timing.knocks.turns import SpanTurn, TurnWatch
from rigd.timing.knocks.watch import KnockWatch
from tests.calib.wrist import AXES, FOCAL_PX, Wrist
from tests.daemon.station import eventually
from tests.timing.knocked import first_knock, modelled_watch, play, turned_tracks
from tests.timing.rigs import FAULTS, GEARS, known_rig

SECOND_NS = 10**9
AT_NS = 15_200_000_000


@pytest.fixture(scope="module")
def take():
    """Its timing steps by two frames, well before any knock."""
    rig = known_rig(wrist=True, fingers=("fixed", "moving"), **FAULTS, **GEARS["loose"])
    return rig.take(0, seconds=35, step_ms=66, step_at_s=7)


def knock_in(take, turn_deg):
    frames = turned_tracks(take.frames, take.camera.lens, turn_deg, AT_NS)
    return first_knock(modelled_watch(take.camera), take.joints, frames)[1]


@pytest.mark.parametrize("axis", AXES)
def test_the_model_finds_two_degrees_and_their_instant(take, axis):
    knock = knock_in(take, 2 * axis)
    assert np.degrees(knock.turn) @ axis == pytest.approx(2, abs=0.5)
    assert 0 < AT_NS - knock.since_ns < SECOND_NS / 5


def test_the_model_takes_neither_a_slip_nor_half_a_degree_for_a_knock(take):
    assert knock_in(take, 0.49 * AXES[0]) is None


def test_the_model_finds_a_turn_that_made_no_jolt(take):
    """It came while the camera was unplugged."""
    frames = turned_tracks(take.frames, take.camera.lens, 4 * AXES[1], AT_NS)
    frames = (frame for frame in frames if abs(frame[0] - AT_NS) > SECOND_NS)
    _, knock = first_knock(modelled_watch(take.camera), take.joints, frames)
    assert knock.size_deg == pytest.approx(4, abs=1.5)
    assert 0 < AT_NS - knock.since_ns < 8 * SECOND_NS


def test_one_wild_span_is_no_knock_however_sure_of_itself():
    watch = TurnWatch(error_deg=0.5)
    for number, (turn_deg, error_deg) in enumerate([(0, 1)] * 20 + [(0, 4), (0, 4), (9, 0.1)]):
        turn, covariance = np.radians(turn_deg) * AXES[0], np.radians(error_deg) ** 2 * AXES
        watch.add(SpanTurn(number, number + 1, turn, covariance, 0))
        assert watch.knock is None


def show(watcher, wrist, reference, seconds, **how):
    """The watcher's views while the arm works."""
    joints, pictures = wrist.streams(seconds, **how)
    views = []
    for now_ns, _ in play(watcher.watch, joints, (), pictures):
        watcher.update(reference, None, now_ns)
        views.append(watcher.view)
    return views


def test_a_knock_while_the_daemon_was_off_is_told_with_the_next_reference(tmp_path):
    wrist, path = Wrist(), tmp_path / "fingers.json"
    watcher = WristWatcher("arm", path)
    assert set(show(watcher, wrist, None, 8)) == {None}
    assert show(watcher, wrist, "first", 1)[-1].moved_deg is None
    eventually(path.exists)
    watcher, turn = WristWatcher("arm", path), {"turn_deg": 2 * AXES[0]}
    show(watcher, wrist, None, 8, **turn)
    views = show(watcher, wrist, "second", 4, **turn)
    assert {view.state for view in views} == {"steady"}
    assert views[-1].moved_deg == pytest.approx(2, abs=0.3)
    began_ns = wrist.time_ns
    view = show(watcher, wrist, "second", 4)[-1]
    assert view.state == "moved" and 0 <= began_ns - view.since_ns < 2 * SECOND_NS


def test_damaged_stored_fingers_are_learned_again(tmp_path):
    (path := tmp_path / "fingers.json").write_text('{"size": [320, 240], "looks": [{')
    watcher = WristWatcher("arm", path)
    show(watcher, Wrist(), "first", 5)
    assert watcher.watch.fingers.looks and watcher.watch.fingers.focal_px == FOCAL_PX


@pytest.mark.parametrize(("turn_deg", "moved_deg"), [(0.49, None), (2, pytest.approx(2))])
def test_a_check_tells_a_turn_from_the_last_shifts_model(tmp_path, take, turn_deg, moved_deg):
    watcher = WristWatcher("arm0", tmp_path / "fingers.json")
    learned = after_turn(take.camera, np.radians(turn_deg) * AXES[2])
    for reference, model in (None, take.camera), (None, None), (None, learned), ("new", learned):
        watcher.update(reference, model, SECOND_NS)
    assert (watcher.view.state, watcher.view.moved_deg) == ("steady", moved_deg)


def test_a_check_of_the_latency_alone_does_not_hide_a_knock(tmp_path, take):
    watcher = WristWatcher("arm0", tmp_path / "fingers.json")
    for model in take.camera, None, after_turn(take.camera, np.radians(2) * AXES[2]):
        watcher.update("first", model, SECOND_NS)
    assert (watcher.view.state, watcher.view.turn_deg) == ("moved", pytest.approx(2))


def work(watch, wrist, streams, **how):
    """The knock after some work, with each stream made of those columns of the arm's state."""
    [(whole, time_ns, rows)], pictures = wrist.streams(5, **how)
    joints = []
    for name, columns in streams.items():
        parts = {key: getattr(whole, key)[columns] for key in ("names", "units")}
        grippers = whole.grippers if "gripper" in parts["names"] else {}
        stream = whole.model_copy(update={"name": name, "grippers": grippers, **parts})
        joints.append((stream, time_ns, rows[:, columns]))
    return first_knock(watch, joints, (), pictures)[1]


def test_a_thing_that_slips_in_a_gripper_that_is_not_recorded_is_no_knock():
    watch, wrist = KnockWatch("arm"), Wrist()
    for held_px in 0, 8:  # The fingers are out of view.
        assert work(watch, wrist, {"arm": slice(2)}, opening=4, held_px=held_px) is None


def test_the_gripper_may_have_a_stream_of_its_own():
    watch, wrist, streams = KnockWatch("arm"), Wrist(), {"hand": slice(2, 3), "arm": slice(2)}
    assert work(watch, wrist, streams) is None
    assert work(watch, wrist, streams, turn_deg=2 * AXES[0]).size_deg == pytest.approx(2, abs=0.3)


def test_a_camera_with_no_model_and_no_fingers_is_known_to_be_unwatched():
    watch, (joints, _) = KnockWatch("arm"), Wrist().streams(60)
    blank = (
        (time_ns, np.full((24, 32), 99, np.uint8)) for time_ns in range(0, 6 * 10**10, 5 * 10**8)
    )
    blind = [watch.is_blind for _ in play(watch, joints, (), blank)]
    assert not blind[40] and blind[-1]
