"""Publishes a GELLO loop's leader, command and state to rigd. Copy it with rigd_tap.py.

    agent = rigd_gello.tap_agent(agent, arm="main")
    robot = rigd_gello.tap_robot(robot, arm="main")

Both return the object that they were given. As a `_target_` in GELLO's YAML, each takes a class's
dotted name instead, and that class's own keys stay where the launcher looks for them.
"""

from __future__ import annotations

import importlib
import logging
import time
from collections.abc import Sequence
from typing import Any

import rigd_tap

__all__ = ["tap_agent", "tap_robot"]

_READ_SUCCEEDED = 0  # The Dynamixel SDK's COMM_SUCCESS.
_STALE_NS = 250_000_000  # A few failed reads in a row at 57,600 baud.

_log = logging.getLogger("rigd_tap")


def tap_agent(
    agent: Any,
    *,
    arm: str = "main",
    names: Sequence[str] | None = None,
    gripper: bool = True,
    **arguments: Any,
) -> Any:
    """Publish what `act` returns as ARM_leader. With `gripper`, the last joint is one."""
    agent = _built(agent, arguments)
    leader = getattr(agent, "_robot", None)
    driver = getattr(leader, "_driver", None)
    if getattr(driver, "_is_fake", False):
        _log.error(
            "rigd_tap: GELLO could not open its leader and is making up zeros, "
            "so the leader is not published. Check its port and power."
        )
        return agent
    if names is None and leader is None:
        raise ValueError("Give `names`: this agent does not say how many joints it has.")
    names = names or _numbered(agent._robot.num_dofs(), gripper)
    stream = _joints(arm, "leader", names, gripper, agent)
    bus, act = _BusClock(driver), agent.act

    def tapped_act(obs: Any) -> Any:
        read_ns, is_live = bus.read_ns, bus.is_live()
        action = act(obs)
        if is_live:
            stream.publish(action, device_ns=read_ns)
        return action

    agent.act = tapped_act
    return agent


def tap_robot(
    robot: Any,
    *,
    arm: str = "main",
    names: Sequence[str] | None = None,
    gripper: bool = True,
    state: bool = True,
    **arguments: Any,
) -> Any:
    """Publish ARM_command and ARM_state.

    Set `state` to false where rigd reads the arm itself. The gripper then goes to ARM_gripper.
    """
    robot = _built(robot, arguments)
    names = names or _numbered(robot.num_dofs(), gripper)
    if len(names) != robot.num_dofs():
        raise ValueError(
            f"The robot has {robot.num_dofs()} joints, but there are {len(names)} names."
        )
    commands, send = _joints(arm, "command", names, gripper, robot), robot.command_joint_state

    def tapped_command(joint_state: Any) -> Any:
        commands.publish(joint_state)  # First, since some robots return only after a whole period.
        return send(joint_state)

    robot.command_joint_state = tapped_command
    if state:
        _tap_observations(robot, _joints(arm, "state", names, gripper, robot), slice(None))
    elif gripper:
        name = f"{arm}_gripper"
        stream = rigd_tap.Signal(name, names=names[-1:], units="fraction", role="state", arm=arm)
        _tap_observations(robot, stream, slice(-1, None))
    return robot


def _built(device: Any, arguments: dict[str, Any]) -> Any:
    if isinstance(device, str):
        module, _, name = device.rpartition(".")
        return getattr(importlib.import_module(module), name)(**arguments)
    if arguments:
        raise TypeError(f"{', '.join(arguments)} can only be given with a class's dotted name.")
    return device


def _tap_observations(robot: Any, stream: rigd_tap.Joints | rigd_tap.Signal, joints: slice) -> None:
    """Publishes the state, without velocities: GELLO's robots often give positions for them."""
    observe = robot.get_observations

    def tapped_observe() -> Any:
        before_ns = time.monotonic_ns()
        observations = observe()
        stream.publish(observations.get("joint_positions", ())[joints], before_ns=before_ns)
        return observations

    robot.get_observations = tapped_observe


def _numbered(count: int, gripper: bool) -> list[str]:
    names = [f"joint{number}" for number in range(1, count + 1)]
    return [*names[:-1], "gripper"] if gripper else names


def _joints(
    arm: str, role: str, names: Sequence[str], gripper: bool, device: Any
) -> rigd_tap.Joints:
    return rigd_tap.Joints(
        f"{arm}_{role}",
        role=role,
        arm=arm,
        names=names,
        units=["rad"] * (len(names) - 1) + ["fraction" if gripper else "rad"],
        grippers={names[-1]: {"open": 0, "closed": 1}} if gripper else None,
        hardware={"model": type(device).__name__},
        loop={"name": "gello"},
    )


class _BusClock:
    """When the leader's bus was last read. `act` only returns what that read left behind."""

    def __init__(self, driver: Any) -> None:
        self.read_ns: int | None = None
        self._began_ns = time.monotonic_ns()
        self._was_live = True
        self._reader = getattr(driver, "_groupSyncRead", None)
        if self._reader:
            self._read = self._reader.txRxPacket
            self._reader.txRxPacket = self._timed_read

    def is_live(self) -> bool:
        """Whether the bus is still read. GELLO repeats a dead bus's last pose for ever."""
        age_ns = time.monotonic_ns() - (self.read_ns or self._began_ns)
        is_live = not self._reader or age_ns <= _STALE_NS
        if self._was_live and not is_live:
            _log.warning(
                "rigd_tap: GELLO's leader does not answer, so its last pose is not published. "
                "Check its power and its cable. If it was unplugged, start GELLO again."
            )
        self._was_live = is_live
        return is_live

    def _timed_read(self) -> Any:
        before_ns = time.monotonic_ns()
        result = self._read()
        if result == _READ_SUCCEEDED:
            self.read_ns = (before_ns + time.monotonic_ns()) // 2
        return result
