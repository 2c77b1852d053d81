"""Runs every pair in a thread of its own, until a signal or a failure stops them all."""

import os
import signal
import sys
import time
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path
from queue import Empty, SimpleQueue

from rigd.errors import RefusedError, RigdError
from rigd.teleop.arm_connection import ArmConnection
from rigd.teleop.pair import Pair
from rigd.teleop.pair_checks import (
    Side,
    calibration_path,
    joint_map_of,
    load_calibration,
    motion_limits_of,
    require_speed,
)
from rigd.teleop.publishing import PairPublisher
from rigd.teleop.safety import Safety
from rigd_drivers.device import DeviceError
from rigd_drivers.servos.arm import open_bus
from rigd_drivers.servos.device import next_due_ns
from rigd_drivers.servos.settings import TeleopSettings

SIDES: tuple[Side, Side] = ("leader", "follower")
PRINT_PERIOD_S = 0.1
CAUTION = (
    "rigd teleop has only driven emulated servos, never a physical arm. "
    "Keep clear of the follower, and keep its power switch within reach."
)
AT_EXIT = {
    "hold": "Ctrl-C stops it, and the follower then holds its pose.",
    "release": "Ctrl-C stops it, and the follower then goes limp and can fall.",
}


def drive(pairs: Mapping[str, TeleopSettings], config_dir: Path, endpoint: str) -> None:
    for name, settings in pairs.items():
        if not settings.allow_motion:
            raise RigdError(f"{CAUTION} To go ahead, set `allow_motion = true` in [teleop.{name}].")
    _print(CAUTION)
    # The loops never print, since a stalled terminal would stall an arm.
    messages: SimpleQueue[str] = SimpleQueue()
    with ExitStack() as opened:
        loops = [
            (_open_pair(name, settings, config_dir, endpoint, messages, opened), settings)
            for name, settings in pairs.items()
        ]
        _run_all(loops, messages)


def _open_pair(
    name: str,
    settings: TeleopSettings,
    config_dir: Path,
    endpoint: str,
    messages: SimpleQueue[str],
    opened: ExitStack,
) -> Pair:
    def say(text: str) -> None:
        messages.put(f"{name}: {text}")

    paths = [calibration_path(name, settings, side, config_dir) for side in SIDES]
    calibrations = [load_calibration(path, settings.driver) for path in paths]
    joint_map = joint_map_of(*calibrations)
    motion_limits = motion_limits_of(calibrations[1], settings)
    connections, arms = [], []
    for side, calibration in zip(SIDES, calibrations, strict=True):
        opener = partial(open_bus, getattr(settings, side), settings.driver, config_dir)
        connections.append(ArmConnection(side, calibration, opener, say))
        opened.callback(connections[-1].close)
        try:
            arms.append(connections[-1].open())
        except DeviceError as error:
            raise RigdError(f"The {side} of {name} is not ready. {error}") from error
    leader, follower = arms
    require_speed(leader, follower)
    for warning in (*leader.warnings(), *follower.warnings(), AT_EXIT[settings.torque_at_exit]):
        say(warning)
    publisher = PairPublisher(name, leader, follower, motion_limits, endpoint)
    return Pair(connections, joint_map, Safety(motion_limits), publisher, say, time.monotonic_ns)


def _run_all(loops: list[tuple[Pair, TeleopSettings]], messages: SimpleQueue[str]) -> None:
    stops: list[str] = []  # No Event: a signal handler must not take a lock.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: stops.append("asked"))
    with ThreadPoolExecutor(len(loops)) as threads:
        running = [threads.submit(run_cycles, pair, settings, stops) for pair, settings in loops]
        while not (all(future.done() for future in running) and messages.empty()):
            with suppress(Empty):
                _print(messages.get(timeout=PRINT_PERIOD_S))
    try:
        for future in running:
            future.result()
    except (DeviceError, RigdError) as error:
        # Not the status of an arm that is not ready, after which a service manager tries again.
        raise RefusedError(f"Teleoperation failed. {error}") from error


def run_cycles(pair: Pair, settings: TeleopSettings, stops: list[str]) -> None:
    """Cycle until `stops` has a reason. A failure adds one, for the other pairs."""
    period_ns = round(1e9 / settings.rate_hz)
    due_ns = time.monotonic_ns()
    try:
        while not stops:
            due_ns = next_due_ns(due_ns, time.monotonic_ns(), period_ns)
            pair.cycle()
            time.sleep(max(due_ns - time.monotonic_ns(), 0) / 1e9)
    except BaseException:
        stops.append("failed")
        raise
    finally:
        # Nobody expects a failure, so nobody is ready to catch the arm.
        pair.finish(release=settings.torque_at_exit == "release" and "failed" not in stops)


def _print(text: str) -> None:
    with suppress(OSError):  # Whoever read our output may be gone. The arms go on.
        os.write(sys.stdout.fileno(), f"{text}\n".encode(errors="replace"))
