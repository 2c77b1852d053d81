"""How far an inter-frame codec leaves a slow corner behind, and what that does to skew."""

import io

import av
import cv2
import numpy as np

from rigd.timing.estimate import estimate
from rigd.timing.monitor import measure
from rigd.timing.tracking import shrink
from rigd_drivers.sim.settings import SimArm, SimCamera
from tests.timing.rendered import Rendered, tracked

SECONDS = 12
VIEWS = ("top", "front")
SLOW_PX = (0.05, 0.4)  # A frame.
ENCODERS = {
    "x264 CRF 25": ("libx264", {"crf": "25", "g": "30", "bf": "0"}),
    "x264 CRF 32, B-frames": ("libx264", {"crf": "32", "preset": "veryfast"}),
    "x264 QP 21, ultrafast": ("libx264", {"qp": "21", "g": "30", "preset": "ultrafast"}),
    "x264 CRF 30, every second frame a key": ("libx264", {"crf": "30", "g": "2"}),
    "MPEG-4 at 2 Mbit/s": ("mpeg4", {"b": "2000k", "g": "12"}),
}


def through(codec, options, pictures):
    with av.open(file := io.BytesIO(), "w", format="mp4") as container:
        stream = container.add_stream(codec, 30, options=options | {"threads": "1"})
        stream.height, stream.width = pictures[0].shape
        for luma in pictures:
            planes = np.vstack([luma, np.full_like(luma[::2], 128)])
            container.mux(stream.encode(av.VideoFrame.from_ndarray(planes, format="yuv420p")))
        container.mux(stream.encode())
    with av.open(io.BytesIO(file.getvalue())) as container:
        return [frame.to_ndarray()[: frame.height] for frame in container.decode(video=0)]


def dead_band_px(raw, coded, frames):
    """How far the coded picture trails the raw one at slow corners, along their motion."""
    behind = []
    for before, after, (_, start), (_, end) in zip(raw, coded, frames, frames[1:], strict=False):
        _, first, second = np.intersect1d(start.ids, end.ids, return_indices=True)
        step = end.xy[second] - start.xy[first]
        size = np.linalg.norm(step, axis=1)
        if (slow := (size > SLOW_PX[0]) & (size < SLOW_PX[1])).any():
            xy = start.xy[first][slow]
            found = cv2.calcOpticalFlowPyrLK(shrink(before), shrink(after), xy, None, maxLevel=0)[0]
            behind += list(((xy - found) * step[slow]).sum(axis=1) / size[slow])
    return np.clip(behind, -0.5, 0.5).mean()


if __name__ == "__main__":
    cv2.setNumThreads(1)
    for seed, view in enumerate(VIEWS):
        camera = SimCamera(view=view, width=640, height=480)
        station = Rendered({view: camera, "arm": SimArm()}, seed=50 + seed, seconds=SECONDS)
        joints, (times, raw) = station.joints(), zip(*station.pictures(view), strict=True)
        frames = list(tracked(zip(times, raw, strict=True)))
        raw_ms = estimate(measure(joints, view, frames)).skew_ms
        print(f"{view}: {raw_ms:+.1f} ms before coding. Coding moves it:")
        for name, encoder in ENCODERS.items():
            coded = through(*encoder, raw)
            seen = list(tracked(zip(times, coded, strict=True)))
            moved_ms = (
                estimate(measure(joints, view, seen, corrects)).skew_ms - raw_ms
                for corrects in (False, True)
            )
            print(
                f"  {name}: dead band {dead_band_px(raw, coded, frames):.3f} px;",
                "{:+.1f} ms, and {:+.1f} once corrected".format(*moved_ms),
                flush=True,
            )
