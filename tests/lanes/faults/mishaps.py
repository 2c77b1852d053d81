"""What may befall a take in the soak, and how that take must then be judged."""

import errno
import os
import signal
import time
from collections.abc import Callable
from dataclasses import dataclass

from rigd_drivers.sim import events

CAMERAS = ("top", "wrist")


@dataclass(frozen=True)
class Mishap:
    name: str
    befall: Callable  # (rig, subject). Returns when the take may be stopped.
    subjects: tuple = (None,)
    gates: tuple = ()  # The first refusal is one of these. With none, the take must be saved.
    is_early: bool = False  # It begins before the take does.
    restarts: bool = False  # It gives a process a fresh start, which would hide a leak.


def simulated(kind, amounts=(0,), seconds=None, wait_s=0):
    def befall(rig, device):
        amount = rig.dice.choice(amounts)
        events.append(rig.daemon.station.site.run_dir, kind, device, amount, duration_s=seconds)
        time.sleep(seconds or wait_s)

    return befall


def kill(rig, process):
    os.kill(rig.pid(process), signal.SIGKILL)


def freeze(rig, process):
    pid = rig.pid(process)
    os.kill(pid, signal.SIGSTOP)
    rig.daemon.until(lambda status: status["processes"].get(process) != pid)


def pause(rig, process):
    os.kill(pid := rig.pid(process), signal.SIGSTOP)
    time.sleep(1)
    os.kill(pid, signal.SIGCONT)


def step_wall_clock(rig, _):
    rig.knobs.wall_step_s = rig.dice.randint(-86_400, 86_400)


def disk(seconds, **numbers):
    def befall(rig, _):
        with rig.knobs.armed(**numbers):
            time.sleep(seconds)

    return befall


WRITERS = (*CAMERAS, "main", "rigd-monitor")
GAPS = ("frame_gap", "joint_gap")
SLIPS_MS = (-60, -40, 30, 50, 100)
SPOILING = (
    Mishap("skew", simulated("skew", SLIPS_MS), CAMERAS, ("skew",), is_early=True),
    Mishap("slip", simulated("skew", SLIPS_MS, wait_s=6), CAMERAS, ("skew",)),
    Mishap("drift", simulated("drift", (-8, 8), wait_s=8), CAMERAS, ("skew",)),
    Mishap("drops", simulated("drops", (10,), 5), CAMERAS, ("dropped_frames", "frame_gap")),
    Mishap("repeats", simulated("repeats", (25,), 6), CAMERAS, ("repeated_frames",)),
    Mishap("frozen picture", simulated("freeze", seconds=3), CAMERAS, ("frozen_picture",)),
    Mishap("covered lens", simulated("cover", seconds=4), CAMERAS, ("covered_lens",)),
    Mishap("nudge", simulated("nudge", (10,), wait_s=4), ("top",), ("camera_moved",)),
    Mishap("hang", simulated("hang", wait_s=4), (*CAMERAS, "main"), GAPS),
    Mishap("unplug", simulated("unplug", seconds=2), (*CAMERAS, "main"), GAPS),
    Mishap("device clock reset", simulated("clock_reset"), (*CAMERAS, "main"), ("clock",)),
    Mishap("disk full", disk(2, error=errno.ENOSPC), ("disk",), ("complete",)),
    Mishap("disk read-only", disk(2, error=errno.EROFS), ("disk",), ("complete",)),
    Mishap("killed", kill, WRITERS, ("complete",), restarts=True),
    Mishap("frozen", freeze, WRITERS, ("complete",), restarts=True),
)
HARMLESS = (
    Mishap("person in view", simulated("person", seconds=4), ("top",)),
    Mishap("wall clock stepped", step_wall_clock),
    Mishap("disk stalled", disk(5, is_stalled=1)),
    Mishap("paused", pause, ("rigd", "rigd-monitor", "rigd-finalizer")),
    Mishap("killed", kill, ("rigd-finalizer",), restarts=True),
)
NOTHING = Mishap("nothing", lambda *_: None)
