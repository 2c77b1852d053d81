"""rigd beside LeRobot 0.7.1, on the same frames. The argument is a Python that has LeRobot."""

import json
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

import cv2
import numpy as np

import rigd
from benchmarks.cost import footage
from benchmarks.cost.rhythm import row_at
from benchmarks.cost.rig import lost_percent, on_shift, record, rig

FASTEST = "stream-x264-g30"
TAKES = 2  # Together they play each frame forwards and backwards.
ROUNDS = 3  # The two take turns, so that both meet the machine's moods.
FAST_JOINTS_HZ = 500


def peer(python, profile):
    with tempfile.TemporaryDirectory() as folder:
        arguments = [profile, f"{folder}/set", *footage.VIDEOS, "--skip", str(footage.SKIP)]
        command = [python, footage.PEER, "bench", *arguments]
        run = subprocess.run(command, check=True, capture_output=True)
    return json.loads(run.stdout.splitlines()[-1])


def ours(clips, rates_hz, arms=None):
    """By default each clip has its own joints, so that each camera has an arm to follow."""
    cameras = {f"cam{number}": {"dataset": str(clip.frames)} for number, clip in enumerate(clips)}
    joints = {f"arm{number}": clip.joints for number, clip in enumerate(clips[:arms])}
    folder = Path(tempfile.mkdtemp(dir=clips[0].frames.parent))
    with rig(folder, cameras, joints, rates_hz) as daemon, on_shift(daemon):
        cost = record(daemon, TAKES, footage.SECONDS)
        status_s = statistics.median(status_seconds(daemon) for _ in range(5))
    for episode in cost.episodes:
        assert episode["saved"], episode["reason"]
    return cost, status_s


def status_seconds(daemon):
    """-E leaves out the benchmark's cameras, which are on PYTHONPATH and import numpy."""
    command = [sys.executable, "-E", "-B", "-m", "rigd", "status", "--config", daemon.config]
    began_s = time.perf_counter()
    subprocess.run(command, check=True, capture_output=True)
    return time.perf_counter() - began_s


def psnr_db(episodes, camera, clip):
    """As the peer's tool has it: in RGB, against the noisy input, on every seventh frame."""
    source, errors = np.load(clip.frames, mmap_mode="r"), []
    for pictures in (episode.cameras[camera] for episode in episodes):
        for index, tick in list(enumerate(pictures["seq"]))[::7]:
            shown = source[row_at(tick, len(source))]
            errors.append(cv2.norm(pictures.frame(index), shown, cv2.NORM_L2SQR) / shown.size)
    return 10 * np.log10(255**2 / np.mean(errors))


def pictures_row(cost, clips, default):
    paths = [Path(episode["path"]) for episode in cost.episodes]
    with ExitStack() as stack:
        episodes = [stack.enter_context(rigd.open_episode(path)) for path in paths]
        ours_db = np.mean([psnr_db(episodes, f"cam{n}", clip) for n, clip in enumerate(clips)])
        frames = sum(len(camera) for episode in episodes for camera in episode.cameras.values())
    ours_mb = sum(p.stat().st_size for p in paths) / 1e6 * sum(default["frames_in_video"]) / frames
    peer_db, peer_mb = np.mean(default["rgb_psnr_db"]), default["final_mb"]
    print(f"PSNR: {ours_db:.2f} dB against {peer_db:.2f} by default, {ours_db - peer_db:+.2f}")
    print(f"Size: {ours_mb:.2f} MB against {peer_mb:.2f} by default, ratio {ours_mb / peer_mb:.2f}")


def fast_joints_row(clips, usual_cores):
    cost, _ = ours(clips, {"arm0": FAST_JOINTS_HZ})
    with ExitStack() as stack:
        episodes = [stack.enter_context(rigd.open_episode(e["path"])) for e in cost.episodes]
        streams = [e.joints[name] for e in episodes for name in ("arm0_state", "arm0_command")]
        lost, rows = lost_percent(streams), sum(map(len, streams))
    added = beside_cameras(cost) - usual_cores
    print(f"Joints at {FAST_JOINTS_HZ} Hz: {lost:.3f}% of {rows} rows lost, {added:+.2f} cores")


def beside_cameras(cost):
    return sum(cores for name, cores in cost.cores.items() if not name.startswith("cam"))


def main(python):
    with tempfile.TemporaryDirectory() as folder:
        clips, rounds = footage.clips(Path(folder)), []
        for _ in range(ROUNDS):
            alike_cores = sum(ours(clips, {}, arms=1)[0].cores.values())
            fastest, (cost, status_s) = peer(python, FASTEST), ours(clips, {})
            cores, peer_cores = sum(cost.cores.values()), fastest["cpu_per_recorded_s"]
            rounds.append(cost)
            print(
                f"CPU: {cores:.2f} cores against {peer_cores:.2f}, ratio {cores / peer_cores:.2f}. "
                f"With the peer's 14 joints: {alike_cores:.2f}, {alike_cores / peer_cores:.2f}. "
                f"Memory: {sum(cost.memory_mb.values()):.0f} MB against "
                f"{fastest['peak_rss_mb']:.0f}. Stop to ready: {max(cost.stop_to_ready_ms):.0f} ms "
                f"against {fastest['save_wall_s'] * 1e3:.0f}. rigd status: {status_s:.2f} s",
                flush=True,
            )
        print("; ".join(f"{name} {cores:.3f}" for name, cores in sorted(cost.cores.items())))
        fast_joints_row(clips, statistics.median(map(beside_cameras, rounds)))
        pictures_row(cost, clips, peer(python, "default"))


if __name__ == "__main__":
    main(*sys.argv[1:])
