"""How far an export's pictures lie from their rows, and what reading one at random costs."""

import tempfile
import time
from pathlib import Path

import av
import numpy as np

from rigd.export.midway import midway_rows
from tests.episode.takes import record
from tests.export.crafted import exported, ns, video

TAKES, SECONDS, FPS, READS = 500, 20, 30, 300
JITTER_S, LOST_SHARE, MOST_RATE_ERROR = 0.0002, 0.002, 0.002


def exposures(random):
    rate_hz = FPS * (1 + random.uniform(-MOST_RATE_ERROR, MOST_RATE_ERROR))
    time_s = np.arange(random.uniform(0, 1 / FPS), SECONDS, 1 / rate_hz)
    time_s += random.normal(0, JITTER_S, len(time_s))
    return ns(time_s[random.random(len(time_s)) > LOST_SHARE])


def worst_ms(cameras, seed):
    random = np.random.default_rng([cameras, seed])
    exposed_ns = [exposures(random) for _ in range(cameras)]
    row_ns, frames = midway_rows(exposed_ns, FPS, on_grid=False)
    seen_ns = [each[own] for each, own in zip(exposed_ns, frames, strict=True)]
    return np.abs(seen_ns - row_ns).max() / 1e6


def read_ms(path):
    with av.open(path) as container:
        stream = container.streams.video[0]
        stream.thread_count = 1
        ticks, started_s = stream.duration // stream.frames, time.process_time()
        for pts in (np.random.default_rng(0).integers(stream.frames, size=READS) * ticks).tolist():
            container.seek(pts, stream=stream)
            next(frame for frame in container.decode(stream) if frame.pts == pts)
        return (time.process_time() - started_s) * 1000 / READS


for count in (2, 3, 4):
    found_ms = [worst_ms(count, seed) for seed in range(TAKES)]
    print(f"{count} cameras: median {np.median(found_ms):.1f} ms, worst {max(found_ms):.1f} ms")

with tempfile.TemporaryDirectory() as scratch:
    top = {"driver": "sim", "width": 640, "height": 480, "view": "top"}
    episode = record(Path(scratch, "store"), seconds=5, cameras={"top": top})
    for name, encode_again in (("copied", False), ("encoded again", True)):
        exported(episode, Path(scratch, name), encode_again=encode_again)
        path = video(Path(scratch, name), "top")
        print(f"{name}: {read_ms(path):.1f} ms a frame, {path.stat().st_size / 1e6:.2f} MB")
