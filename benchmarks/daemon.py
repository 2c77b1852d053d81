"""Stop to ready, time to a verdict, and memory against a take's length, on the real daemon."""

import statistics
import sys
import tempfile
import time
from pathlib import Path

from tests.daemon.station import running

CAMERA = {"driver": "sim", "latency_ms": 45}
CAMERAS = {view: CAMERA | {"view": view} for view in ("top", "front", "side")}


def memory_mb(daemon, key):
    """Of each process, from /proc: `Pss` now, or `VmHWM`, the most that it ever held."""
    name = "smaps_rollup" if key == "Pss" else "status"
    return {
        process: int(line.split()[1]) / 1024
        for process, pid in daemon.request("status")["processes"].items()
        for line in Path(f"/proc/{pid}/{name}").read_text().splitlines()
        if line.startswith(f"{key}:")
    }


def stop_to_ready_ms(daemon):
    take_id = daemon.start(0.5)
    began_s = time.perf_counter()
    daemon.request("stop", outcome="success")
    state = daemon.request("status")["state"]
    elapsed_ms = (time.perf_counter() - began_s) * 1e3
    assert state == "ready"
    daemon.verdict(take_id)
    return elapsed_ms


def long_take(daemon, seconds):
    take_id = daemon.start(seconds)
    total_mb = sum(memory_mb(daemon, "Pss").values())
    began_s = time.perf_counter()
    daemon.request("stop", outcome="success")
    path = Path(daemon.verdict(take_id)["path"])
    elapsed_s = time.perf_counter() - began_s
    print(
        f"{seconds:4} s take, {path.stat().st_size / 1e6:4.0f} MB: verdict in {elapsed_s:.2f} s; "
        f"all processes {total_mb:.0f} MB (PSS) at its end; "
        f"finalizer's peak {memory_mb(daemon, 'VmHWM')['rigd-finalizer']:.0f} MB"
    )


def main():
    lengths_s = [int(argument) for argument in sys.argv[1:]] or [15, 60, 240]
    tables = {"cameras": CAMERAS, "arms": {"main": {"driver": "sim"}}}
    with tempfile.TemporaryDirectory() as folder, running(Path(folder), **tables) as daemon:
        daemon.begin_shift()
        times_ms = [stop_to_ready_ms(daemon) for _ in range(10)]
        print(
            f"stop to ready: median {statistics.median(times_ms):.1f} ms, worst {max(times_ms):.1f}"
        )
        for seconds in lengths_s:
            long_take(daemon, seconds)


if __name__ == "__main__":
    main()
