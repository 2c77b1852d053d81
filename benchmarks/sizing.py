"""What larger stations cost, beside what `rigd doctor` expects. Arguments choose the cases."""

import re
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

import rigd
from benchmarks.cost import footage
from benchmarks.cost.rig import lost_percent, on_shift, record, rig

# Cameras, their size, whether they have depth, and the takes' number and length in seconds.
CASES = {
    "480p": (3, (640, 480), False, 2, 10),
    "depth": (3, (640, 480), True, 2, 10),
    "720p": (4, (1280, 720), False, 2, 10),
    "1080p": (4, (1920, 1080), False, 2, 10),
    "long": (3, (640, 480), False, 1, 600),
}


def cameras_of(clips, count, size, has_depth):
    is_plain = size == (640, 480)
    files = [clip.frames for clip in clips] if is_plain else [footage.mosaic(clips, *size)] * count
    depth = {"source": str(footage.depth(files[0].parent))} if has_depth else {}
    return {f"cam{number}": {"dataset": str(file)} | depth for number, file in enumerate(files)}


def doctors_figures(daemon):
    text = daemon.rigd("doctor", "--json").stdout
    cores = float(re.search(r"takes about ([\d.]+) of", text)[1])
    return cores, float(re.search(r"takes need ([\d.]+\d)", text)[1]) * 3.6


def measure(clips, name):
    *layout, takes, take_s = CASES[name]
    joints = {f"arm{number}": clip.joints for number, clip in enumerate(clips)}
    with (
        tempfile.TemporaryDirectory() as folder,
        rig(Path(folder), cameras_of(clips, *layout), joints, {}) as daemon,
        ExitStack() as stack,
    ):
        doctor_cores, doctor_gb = doctors_figures(daemon)
        with on_shift(daemon):
            warnings = [text for text in daemon.request("status")["warnings"] if "cores" in text]
            cost = record(daemon, takes, take_s)
        paths = [Path(episode["path"]) for episode in cost.episodes]
        episodes = [stack.enter_context(rigd.open_episode(path)) for path in paths]
        seconds = sum(e.meta["stop_ns"] - e.meta["start_ns"] for e in episodes) / 1e9
        gb_an_hour = sum(path.stat().st_size for path in paths) / seconds * 3600 / 1e9
        dropped = lost_percent([camera for e in episodes for camera in e.cameras.values()])
    print(
        f"{name}: {sum(cost.cores.values()):.2f} cores (doctor {doctor_cores}), "
        f"{gb_an_hour:.1f} GB/h (doctor {doctor_gb:.1f}), {sum(cost.memory_mb.values()):.0f} MB, "
        f"{dropped:.1f}% dropped, "
        f"{[episode['gate'] or 'saved' for episode in cost.episodes]} {warnings}",
        flush=True,
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        real_clips = footage.clips(Path(scratch))
        for case in sys.argv[1:] or CASES:
            measure(real_clips, case)
