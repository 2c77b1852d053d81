"""Publishes what a LeRobot device's method returns, in LeRobot's own units."""

from __future__ import annotations

import functools
import hashlib
import logging
import numbers
import time
from collections.abc import Mapping
from typing import Any

import rigd_tap

POSITION_SUFFIXES = (".pos", ".q")
SIDES = ("left", "right")
UNITS = {"degrees": "deg", "range_m100_100": "percent", "range_0_100": "percent"}
UNKNOWN_UNIT = "unknown"

_log = logging.getLogger("rigd_tap")


def tap_method(device: Any, method: str, role: str, arm: str, loop: Mapping[str, Any]) -> None:
    call = getattr(device, method)
    streams: list[tuple[rigd_tap.Joints | rigd_tap.Signal, list[str]]] | None = None

    @functools.wraps(call)
    def tapped(*args: Any, **kwargs: Any) -> Any:
        nonlocal streams
        before_ns = time.monotonic_ns()
        values = call(*args, **kwargs)
        after_ns = time.monotonic_ns()
        if role == "command":  # A clamp reads the arm first, and the write comes last.
            before_ns = after_ns
        try:
            # Only a connected device knows its calibration, and not all declare their keys.
            if streams is None and values:
                streams = _streams(device, values, role, arm, loop)
            for stream, keys in streams or ():
                row = [values.get(key) for key in keys]
                stream.publish(row, before_ns=before_ns, after_ns=after_ns)
        except Exception:
            _log.exception("rigd_tap: the %s of %s is not published", role, device)
            streams = []
        return values

    setattr(device, method, tapped)


def _streams(
    device: Any, values: Mapping[str, Any], role: str, arm: str, loop: Mapping[str, Any]
) -> list[tuple[rigd_tap.Joints | rigd_tap.Signal, list[str]]]:
    """Makes a stream for each arm's joints, and one for all other numbers, but no picture."""
    keys = [key for key, value in values.items() if isinstance(value, numbers.Real)]
    positions = [key for key in keys if key.endswith(POSITION_SUFFIXES)]
    sides = {side: [key for key in positions if key.startswith(f"{side}_")] for side in SIDES}
    streams: list[tuple[rigd_tap.Joints | rigd_tap.Signal, list[str]]] = []
    if all(sides.values()) and sum(map(len, sides.values())) == len(positions):
        for side, own in sides.items():
            names = [_joint_name(key)[len(side) + 1 :] for key in own]
            part = getattr(device, f"{side}_arm", device)
            streams.append((_joints(part, names, role, side, loop), own))
    elif positions:
        names = [_joint_name(key) for key in positions]
        streams.append((_joints(device, names, role, arm, loop), positions))
    if others := [key for key in keys if key not in positions]:
        name = f"{arm}_{role}_other"
        signal = rigd_tap.Signal(name, names=others, units=UNKNOWN_UNIT, role=role, loop=loop)
        streams.append((signal, others))
    return streams


def _joint_name(key: str) -> str:
    return key.rpartition(".")[0]


def _joints(
    device: Any, names: list[str], role: str, arm: str, loop: Mapping[str, Any]
) -> rigd_tap.Joints:
    motors = getattr(getattr(device, "bus", None), "motors", {})
    modes = [getattr(getattr(motors.get(name), "norm_mode", None), "value", "") for name in names]
    calibration = repr(sorted(getattr(device, "calibration", {}).items())).encode()
    clamp = getattr(getattr(device, "config", None), "max_relative_target", None)
    return rigd_tap.Joints(
        f"{arm}_{role}",
        role=role,
        arm=arm,
        names=names,
        units=[UNITS.get(mode, UNKNOWN_UNIT) for mode in modes],
        grippers={
            name: {"open": 100, "closed": 0}
            for name, mode in zip(names, modes)
            if "gripper" in name and mode == "range_0_100"
        },
        hardware={
            "model": device.name,
            "serial": device.id,
            "settings": {"calibration_sha256": hashlib.sha256(calibration).hexdigest()},
        },
        loop={**loop, "max_relative_target": clamp} if role == "command" else loop,
    )
