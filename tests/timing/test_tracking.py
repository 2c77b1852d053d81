import cv2
import msgpack
import numpy as np
import pytest

from rigd.timing.estimate import estimate
from rigd.timing.frames import Points
from rigd.timing.monitor import measure
from rigd.timing.tracking import Tracker, shrink
from rigd_drivers.sim.events import Event
from rigd_drivers.sim.settings import SimArm, SimCamera
from tests.timing.rendered import Rendered

TEXTURE = cv2.GaussianBlur(np.random.default_rng(0).normal(128, 200, (240, 320)), (0, 0), 2)


def moved(x_px):
    shift = np.array([[1, 0, x_px], [0, 1, 0.0]])
    picture = cv2.warpAffine(TEXTURE, shift, (320, 240), borderMode=cv2.BORDER_WRAP)
    return picture.clip(0, 255).astype(np.uint8)


def test_corners_follow_the_picture_across_skipped_frames():
    tracker = Tracker()
    first, *_, last = (tracker.track(moved(x)) for x in (0, 0.5, 1.25, 2.5, 10.5))
    _, before, after = np.intersect1d(first.ids, last.ids, return_indices=True)
    assert len(before) > 40
    assert np.median(last.xy[after] - first.xy[before], axis=0) == pytest.approx(
        [10.5, 0], abs=0.05
    )


def test_no_id_survives_a_reset_or_a_new_size():
    tracker = Tracker()
    first = tracker.track(moved(0))
    tracker.reset()
    second, third = tracker.track(moved(0)), tracker.track(moved(0)[:200])
    ids = np.concatenate([first.ids, second.ids, third.ids])
    assert len(set(ids)) == len(ids) > 150


@pytest.mark.parametrize("shape", [(1, 1), (8, 8), (20, 2000), (240, 320), (1080, 1920)])
def test_any_picture_is_taken(shape):
    tracker, rng = Tracker(), np.random.default_rng(0)
    for top in (1, 256, 256, 1, 1, 256, 256):
        grey = shrink(rng.integers(0, top, shape, np.uint8))
        points = tracker.track(grey)
    assert grey.shape[1] == min(shape[1], 320)
    again = Points.unpack(msgpack.unpackb(msgpack.packb(points.pack())))
    assert (again.ids.tolist(), again.xy.tolist()) == (points.ids.tolist(), points.xy.tolist())


@pytest.mark.parametrize("camera", [{"view": "front"}, {"view": "wrist", "arm": "arm"}])
def test_rendered_pictures_give_the_injected_skew(camera):
    devices = {"camera": SimCamera(width=320, height=240, **camera), "arm": SimArm()}
    slip = Event(time_ns=0, kind="skew", device="camera", amount=18)
    station = Rendered(devices, [slip], seed=0, seconds=10)
    skew = estimate(measure(station.joints(), "camera", station.tracked("camera")))
    assert 10 < skew.interval_ms[0] < 18 < skew.interval_ms[1]
