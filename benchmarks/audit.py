"""The cost of the gates and of `rigd audit`, in CPU time, and audit's memory against set size."""

import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import cv2

from rigd.audit.episode import audit_episode
from rigd.audit.jobs import AuditOptions, find_jobs
from rigd.gates.judge import judge
from rigd.gates.pictures import PictureMeter
from rigd.gates.rules import Rules
from rigd.timing.tracking import shrink
from tests.audit.rigs import filmed
from tests.datasets import sets
from tests.gates.takes import clean

SECONDS = 20
EPISODE_COUNTS = (5, 200)
PEAK_MEMORY = """
import resource, sys
from rigd.cli.main import main
try:
    main()
finally:
    peak = open("/proc/self/status").read().partition("VmHWM:")[2].split()[0]
    workers = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss
    print(int(peak) >> 10, workers >> 10, file=sys.stderr)
"""


def cpu_s(work, repeats=3):
    """The best of a few, since the first may load compiled kernels."""
    costs = []
    for _ in range(repeats):
        before = time.process_time()
        work()
        costs.append(time.process_time() - before)
    return min(costs)


def gates():
    take = clean(60, 500, cameras=("top", "front", "wrist"))
    cost_s = cpu_s(lambda: judge(take, Rules()))
    print(f"judging 60 s of three cameras and 500 Hz joints: {1000 * cost_s:.0f} ms")


def speed(folder):
    names, columns = filmed(SECONDS, skew_ms=50, width=640)
    greys = [shrink(cv2.cvtColor(frame, cv2.COLOR_RGB2GRAY)) for frame in columns[sets.TOP]]
    cost_s = cpu_s(lambda: list(map(PictureMeter().measure, greys)))
    print(f"measuring a picture: {1000 * cost_s / len(greys):.2f} ms")
    root = sets.write_lerobot(folder, {0: columns}, names=names, codec="libx264", crf=23)
    job = find_jobs(root, AuditOptions())[0]
    found = audit_episode(job).result.cameras["top"]
    times = SECONDS / cpu_s(lambda: audit_episode(job))
    print(f"audit of 640x480 H.264: {times:.1f} times real time a camera and core")
    print(f"  (it found {found.skew_ms} ms of the 50)")


def memory(folder):
    names, columns = filmed(4, skew_ms=50, width=160)
    root = sets.write_lerobot(folder, {0: columns}, names=names, codec="libx264", crf=23)
    originals = list(root.rglob("episode_000000.*"))
    for count in EPISODE_COUNTS:
        for index in range(1, count):
            for file in originals:
                shutil.copy(file, file.with_stem(f"episode_{index:06}"))
        command = [sys.executable, "-c", PEAK_MEMORY, "audit", str(root), "--json", "--jobs", "1"]
        own_mb, worker_mb = subprocess.run(command, capture_output=True, text=True).stderr.split()
        print(f"peak memory with {count} episodes: {own_mb} MB, and {worker_mb} MB in a worker")


if __name__ == "__main__":
    cv2.setNumThreads(1)
    gates()
    for part in speed, memory:
        with tempfile.TemporaryDirectory() as scratch:
            part(Path(scratch))
