"""Plays simulated or recorded wrist cameras to the knock watch, with knocks planted in them."""

import cv2
import numpy as np

from rigd.daemon.frame_processor import FINGERS_PERIOD_NS
from rigd.timing.frames import Points
from rigd.timing.knocks.watch import KnockWatch
from rigd_drivers.sim.settings import SimArm, SimCamera
from tests.timing.rendered import Rendered

TICK_NS = 250_000_000
WORN = {"play_deg": 0.5, "stick_deg": 0.1, "hang_deg": 0.5, "flex_hz": 6, "urdf_error_mm": 2}


def play(watch, joints, frames=(), pictures=()):
    """Feed a watch as the monitor does. Yields the time and the knock, four times a second."""
    frames, pictures = iter(frames), iter(pictures)
    frame, picture = next(frames, None), next(pictures, None)
    first_ns, last_ns = joints[0][1][[0, -1]].tolist()
    for now_ns in range(first_ns, last_ns + TICK_NS, TICK_NS):
        for stream, time_ns, rows in joints:
            new = slice(*np.searchsorted(time_ns, [now_ns - TICK_NS, now_ns]))
            watch.add_rows(stream, time_ns[new], rows[new])
        while frame and frame[0] < now_ns:
            watch.add_frame(*frame)
            frame = next(frames, None)
        while picture and picture[0] < now_ns:
            watch.add_picture(*picture)
            picture = next(pictures, None)
        yield now_ns, watch.solve()


def first_knock(*played):
    """When a knock first became sure, and that knock. Two Nones if none did."""
    return next(
        ((ns, knock) for ns, knock in play(*played) if knock and knock.is_sure), (None,) * 2
    )


def modelled_watch(model):
    watch = KnockWatch(next(iter(model.arms)))
    watch.use(model, 0)
    return watch


def turned_tracks(frames, lens, turn_deg, at_ns):
    """The frames as a camera would see them that turned at that time, by OpenCV's projection."""
    (x, y), focal = lens.centre_px, lens.focal_px
    optics = np.array([[focal, 0, x], [0, focal, y], [0, 0, 1]]), np.append(lens.distortion, [0, 0])
    for time_ns, points in frames:
        if time_ns >= at_ns and len(points.ids):
            rays = cv2.convertPointsToHomogeneous(cv2.undistortPoints(points.xy[:, None], *optics))
            xy = cv2.projectPoints(rays, -np.radians(turn_deg), np.zeros(3), *optics)[0]
            yield time_ns, Points(points.ids, xy[:, 0].astype("f4"))
        else:
            yield time_ns, points


def turned_picture(grey, turn_deg, focal_px):
    height, width = grey.shape
    matrix = np.array([[focal_px, 0, width / 2], [0, focal_px, height / 2], [0, 0, 1]])
    warp = matrix @ cv2.Rodrigues(-np.radians(turn_deg))[0] @ np.linalg.inv(matrix)
    return cv2.warpPerspective(grey, warp, (width, height), borderMode=cv2.BORDER_REPLICATE)


def rendered_fingers(seed, seconds, events=(), **arm):
    """A worn arm, with only those pictures that the monitor is sent."""
    camera = SimCamera(arm="arm", width=320, height=240, fps=1e9 / FINGERS_PERIOD_NS)
    devices = {"wrist": camera, "arm": SimArm(rate_hz=25, **WORN | arm)}
    return Rendered(devices, events, seed=seed, seconds=seconds)
