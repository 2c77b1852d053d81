"""The real daemon on that footage, with joints coming through the tap, and what it costs."""

import logging
import os
import threading
import time
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np

import rigd_tap
from benchmarks.cost.footage import between
from benchmarks.cost.rhythm import FPS, row_at
from tests.daemon.station import Daemon

HERE = Path(__file__).parent
WARM_S = 10


@dataclass
class Cost:
    cores: dict  # By process: CPU seconds for each recorded second.
    memory_mb: dict  # By process: PSS, at the end of the take that needed most.
    stop_to_ready_ms: list
    episodes: list


@contextmanager
def rig(folder, cameras, joints, rates_hz):
    """`joints` has each arm's tables by role, and `rates_hz` the arms that are not at 30 Hz."""
    endpoint = str(folder / "tap.sock")
    required = [f"{arm}_{role}" for arm, roles in joints.items() for role in roles]
    table = {
        "preset": "webcam",
        "cameras": {n: {"driver": "replay", "latency_ms": 0} | c for n, c in cameras.items()},
        "tap": {"endpoint": endpoint, "required": required},
        "check": {"rest": False},
        "recording": {"sound": False},
        "gates": {"skew": {"effect": "flag"}},  # A clip's turn may read as a step, and block.
    }
    os.environ["PYTHONPATH"] = f"{HERE / 'cameras'}:{HERE.parents[1]}"
    logging.getLogger("rigd_tap").disabled = True  # It misses the daemon until that starts.
    done = threading.Event()
    for arm, roles in joints.items():
        arguments = (arm, roles, rates_hz.get(arm, FPS), endpoint, done)
        threading.Thread(target=publish, args=arguments, daemon=True).start()
    try:
        yield Daemon(folder, table)
    finally:
        done.set()
        del os.environ["PYTHONPATH"]


def publish(arm, roles, rate_hz, endpoint, done):
    """Stands for the user's own loop, whose cost is not rigd's."""
    names = [f"joint{number}" for number in range(roles["state"].shape[1])]
    shared = {"arm": arm, "names": names, "units": "rad", "rate_hz": rate_hz, "endpoint": endpoint}
    taps = {role: rigd_tap.Joints(f"{arm}_{role}", role=role, **shared) for role in roles}
    tick = int(time.monotonic() * rate_hz)
    while not done.is_set():
        tick += 1
        time.sleep(max(0, tick / rate_hz - time.monotonic()))
        time_ns = tick * 10**9 // rate_hz
        for role, table in roles.items():
            values = between(table, np.array(row_at(tick * FPS / rate_hz, len(table))))
            taps[role].publish(values, before_ns=time_ns, after_ns=time_ns)


@contextmanager
def on_shift(daemon):
    try:
        daemon.launch()
        daemon.begin_shift()
        time.sleep(WARM_S)
        yield
    finally:
        daemon.close()


def record(daemon, takes, take_s):
    """Takes follow each other at once. One more comes first, so each measured one has a filing."""
    pids = daemon.request("status")["processes"]
    daemon.start(min(take_s, 10))
    ids, waits_ms, memories = [], [], []
    began_s, before = time.monotonic(), cpu_s(pids)
    for _ in range(takes):
        stopped_s = time.perf_counter()
        daemon.request("stop", outcome="success")
        daemon.until("ready")
        waits_ms.append((time.perf_counter() - stopped_s) * 1e3)
        ids.append(daemon.start(take_s))
        span_s, after = time.monotonic() - began_s, cpu_s(pids)
        memories.append({name: memory_mb(pid) for name, pid in pids.items()})
    daemon.request("stop", outcome="success")
    return Cost(
        {name: (after[name] - before[name]) / span_s for name in pids},
        max(memories, key=lambda memory: sum(memory.values())),
        waits_ms,
        [daemon.verdict(take_id) for take_id in ids],
    )


def cpu_s(pids):
    """User and system time of each process, and of the children that it has reaped."""
    fields = {n: Path(f"/proc/{p}/stat").read_text().rpartition(")")[2] for n, p in pids.items()}
    hertz = os.sysconf("SC_CLK_TCK")
    return {name: sum(map(int, text.split()[11:15])) / hertz for name, text in fields.items()}


def memory_mb(pid):
    """PSS, less the footage, which is mapped from a file."""
    total_kb, is_footage = 0, False
    for line in Path(f"/proc/{pid}/smaps").read_text().splitlines():
        key, *rest = line.split()
        if not key.endswith(":"):
            is_footage = line.endswith(".npy")
        elif key == "Pss:" and not is_footage:
            total_kb += int(rest[0])
    return total_kb / 1024


def lost_percent(streams):
    """By gaps in `seq`."""
    sent = sum(np.ptp(stream["seq"]) + 1 for stream in streams)
    return 100 * (1 - sum(map(len, streams)) / sent)
