import av
import numpy as np
import pytest

from rigd.daemon.frame_processor import BUMP_PERIOD_NS
from rigd_calib.errors import CalibError
from rigd_calib.watch import BumpDetector
from tests.calib.disturbances import bumped, clutter, relit, watched, with_passer_by

ROOM = clutter(0)


def states(pictures, reference=ROOM):
    return [status.state for status in watched(reference, pictures)]


@pytest.mark.parametrize("size", [(320, 240), (640, 480), (1920, 1080)])
def test_two_pixels_of_the_full_picture_are_a_move_and_one_is_not(size):
    room = clutter(0, size)
    *_, before, last = watched(room, [room] * 4 + [bumped(room, (1.2, -1.6))] * 8)
    assert before.state != "moved"
    assert (last.state, last.since_ns) == ("moved", 3 * BUMP_PERIOD_NS)
    assert last.shift_px == pytest.approx(2, abs=0.25)
    assert set(states([bumped(room, (1, 0))] * 10, room)) == {"steady"}


@pytest.mark.parametrize("bump", [{"shift_px": (90, 40)}, {"roll_deg": 1}, {"roll_deg": 12}])
def test_a_large_bump_or_a_roll_is_a_move_and_stays_one(bump):
    assert states([bumped(ROOM, **bump)] * 9 + [ROOM])[-2:] == ["moved", "moved"]


def test_a_move_is_seen_past_a_passer_by_and_a_burnt_in_caption():
    moved = bumped(ROOM, (3, 0))
    moved[:30, :200] = ROOM[:30, :200]
    assert "moved" in states(with_passer_by(moved, index) for index in range(12))


def test_a_shake_that_returns_and_a_swinging_camera_are_only_shaken():
    assert states([bumped(ROOM, (5, 0))] * 7 + [ROOM]) == ["shaken"] * 7 + ["steady"]
    assert set(states([bumped(ROOM, (4, 0)), bumped(ROOM, (-4, 0))] * 8)) == {"shaken"}


def test_light_a_passer_by_and_a_nudged_tray_are_no_move():
    tray = ROOM.copy()
    tray[80:400, 100:540] = bumped(ROOM, (4, 0))[80:400, 100:540]
    pictures = [change(ROOM, index) for change in (relit, with_passer_by) for index in range(30)]
    assert set(states(pictures + [tray] * 10)) == {"steady"}


def test_a_new_backdrop_is_unknown_after_a_while_until_the_old_one_returns():
    assert states([clutter(1)] * 17 + [ROOM]) == ["steady"] * 16 + ["unknown", "steady"]


def test_a_plain_or_damaged_reference_says_so():
    wall = np.full_like(ROOM, 128)
    assert watched(wall, [wall])[0].reason == "plain"
    with pytest.raises(CalibError, match="damaged"):
        BumpDetector(b"torn", 640)


@pytest.mark.parametrize(
    "pattern", ["real/droid*/videos/*/*/*.mp4", "real/piper*/videos/*top/*/*.mp4"]
)
def test_real_work_is_steady_and_a_bump_in_it_is_caught(shared_data, pattern):
    with av.open(next(shared_data.glob(pattern))) as video:
        frames = enumerate(video.decode(video=0))
        pictures = [f.to_ndarray(format="gray").copy() for i, f in frames if i % 8 == 0]
    assert set(states(pictures, pictures[0])) == {"steady"}
    assert states((bumped(p, (0, 2.5)) for p in pictures[20:32]), pictures[0])[-1] == "moved"
