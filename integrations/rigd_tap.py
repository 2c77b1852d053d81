"""Publishes joints and signals from your own control loop to rigd.

    state = rigd_tap.Joints("left_state", role="state", arm="left", names=NAMES, units="rad")
    while True:
        before_ns = time.monotonic_ns()
        state.publish(robot.read_positions(), before_ns=before_ns)

Copy this file beside your loop. It needs Python 3.8, pyzmq and msgpack. `publish` never waits for
rigd and never raises: a thread does the sending, and logs each stream's first problem.
"""

from __future__ import annotations

import atexit
import collections
import contextlib
import itertools
import logging
import os
import platform
import re
import threading
import time
import uuid
import weakref
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal, TypedDict

import msgpack
import zmq

__all__ = ["Joints", "Signal"]

_VERSION = 1
_SERVICE_SOCKET = "/run/rigd/tap.sock"
_USER_SOCKET = "/tmp/rigd-{uid}/tap.sock"
_ROLES = ("leader", "command", "state")
_SECOND_NS = 1_000_000_000
_MAX_STAMP_AGE_NS = 10 * _SECOND_NS
_WARN_UNHEARD_NS = 5 * _SECOND_NS
_SEND_PERIOD_MS = 10
_EXIT_WAIT_MS = 200
_DEAD_TCP_MS = 3000
_MAX_QUEUED = 10_000

_log = logging.getLogger("rigd_tap")


# The messages. docs/tap.md specifies them.
class _Header(TypedDict):
    v: int
    stream: str
    run: str


class _Optional(TypedDict, total=False):
    velocity: list[float]
    effort: list[float]
    device_ns: int


class _Sample(_Header, _Optional):
    type: Literal["sample"]
    seq: int
    before_ns: int
    after_ns: int
    values: list[float]


class _Description(_Header):
    """What a stream is. It is sent together with the keys that the stream was made with."""

    type: Literal["description"]
    clock: str
    publisher: str
    problem: str | None


class _Ping(TypedDict):
    v: int
    type: Literal["ping"]
    ping_ns: int


class _Pong(TypedDict):
    v: int
    type: Literal["pong"]
    clock: str
    ping_ns: int
    pong_ns: int


class _Stream:
    def __init__(
        self,
        name: str,
        names: Sequence[str],
        units: str | Sequence[str],
        endpoint: str | None,
        **details: Any,
    ) -> None:
        if isinstance(names, str):
            raise ValueError(f"names must be a list, such as [{names!r}].")
        self._names = list(names)
        units = [units] * len(self._names) if isinstance(units, str) else list(units)
        if len(units) != len(self._names):
            raise ValueError(f"Give one unit for all of {name!r}, or one for each of its names.")
        if len(set(self._names)) != len(self._names):
            raise ValueError(f"Give each value of {name!r} a different name.")
        for joint in [*(details.get("grippers") or ()), *(details.get("limits") or ())]:
            if joint not in self._names:
                raise ValueError(f"The gripper or limit {joint!r} is not in the names of {name!r}.")
        for word in (name, details["arm"]):
            if word is not None and not re.fullmatch("[a-z][a-z0-9_]{0,63}", word):
                raise ValueError(f"{word!r} must be a-z, 0-9 and _, and start with a letter.")
        if details["role"] not in (None, *_ROLES):
            raise ValueError(f"The role {details['role']!r} must be one of {', '.join(_ROLES)}.")
        given = {key: value for key, value in details.items() if value is not None}
        self._details = dict(given, names=self._names, units=units)
        _pack(self._details)  # What cannot be sent fails here, and not in the loop.
        self._name = name
        self._endpoint = endpoint or os.environ.get("RIGD_TAP", "")
        self._pid: int | None = None
        self._problem: str | None = None

    def publish(
        self,
        values: Any,
        *,
        velocity: Any = None,
        effort: Any = None,
        before_ns: int | None = None,
        after_ns: int | None = None,
        device_ns: int | None = None,
    ) -> None:
        """Send one sample: a list, an array, a tensor, or a mapping from the stream's names.

        `before_ns` and `after_ns` are `time.monotonic_ns()` around the read. `after_ns` defaults
        to now, and `before_ns` to `after_ns`. `device_ns` is the device's own stamp.
        """
        now_ns = time.monotonic_ns()
        try:
            if self._pid != os.getpid():
                self._start_run()
            seq = next(self._seq)
            before_ns, after_ns = _stamps(before_ns, after_ns, now_ns)
            sample: _Sample = {
                "v": _VERSION,
                "stream": self._name,
                "run": self._run,
                "type": "sample",
                "seq": seq,
                "before_ns": before_ns,
                "after_ns": after_ns,
                "values": self._row(values),
            }
            if velocity is not None:
                sample["velocity"] = self._row(velocity)
            if effort is not None:
                sample["effort"] = self._row(effort)
            if device_ns is not None:
                sample["device_ns"] = int(device_ns)
            self._sender.queue.append((now_ns, self, _pack(sample)))
        except Exception as error:
            with contextlib.suppress(Exception):
                self._problem = self._problem or f"{type(error).__name__}: {error}"[:300]
                self._sender.queue.append((now_ns, self, None))

    def _start_run(self) -> None:
        """Begins a run: at the first sample, and in a forked child, which inherits no thread."""
        self._run = uuid.uuid4().hex
        self._seq = itertools.count()
        self._sender = _sender_for(self._endpoint)
        self._pid = os.getpid()

    def _row(self, values: Any) -> list[float]:
        if isinstance(values, Mapping):
            values = [values[name] for name in self._names]
        row = list(itertools.islice(_numbers(values), len(self._names) + 1))
        if len(row) != len(self._names):
            raise ValueError(f"expected {len(self._names)} values, one for each name")
        return row


class Joints(_Stream):
    """Joint positions of one arm: what its leader read, what it was sent, or what it measured."""

    def __init__(
        self,
        name: str,
        *,
        role: str,
        arm: str,
        names: Sequence[str],
        units: str | Sequence[str],
        rate_hz: float | None = None,
        convention: str = "absolute",
        grippers: Mapping[str, Mapping[str, float]] | None = None,
        limits: Mapping[str, Sequence[float]] | None = None,
        hardware: Mapping[str, Any] | None = None,
        loop: Mapping[str, Any] | None = None,
        endpoint: str | None = None,
    ) -> None:
        super().__init__(
            name,
            names,
            units,
            endpoint,
            kind="joints",
            role=role,
            arm=arm,
            rate_hz=rate_hz,
            convention=convention,
            grippers=grippers,
            limits=limits,
            hardware=hardware,
            loop=loop,
        )


class Signal(_Stream):
    """Any other row of numbers, such as a Cartesian command, a gamepad or a force sensor."""

    def __init__(
        self,
        name: str,
        *,
        names: Sequence[str],
        units: str | Sequence[str],
        role: str | None = None,
        arm: str | None = None,
        rate_hz: float | None = None,
        frame: str | None = None,
        rotation: str | None = None,
        hardware: Mapping[str, Any] | None = None,
        loop: Mapping[str, Any] | None = None,
        endpoint: str | None = None,
    ) -> None:
        super().__init__(
            name,
            names,
            units,
            endpoint,
            kind="signal",
            role=role,
            arm=arm,
            rate_hz=rate_hz,
            frame=frame,
            rotation=rotation,
            hardware=hardware,
            loop=loop,
        )


def _numbers(values: Any) -> Iterator[float]:
    if hasattr(values, "tolist"):
        values = values.tolist()
    if isinstance(values, (str, bytes, set, frozenset)):
        raise TypeError(f"expected numbers in order, not {type(values).__name__}")
    if hasattr(values, "__iter__"):
        for value in values:
            yield from _numbers(value)
    else:
        yield float(values)


def _stamps(before_ns: int | None, after_ns: int | None, now_ns: int) -> tuple[int, int]:
    after_ns = now_ns if after_ns is None else int(after_ns)
    before_ns = after_ns if before_ns is None else int(before_ns)
    if not now_ns - _MAX_STAMP_AGE_NS <= before_ns <= after_ns <= now_ns:
        raise ValueError("before_ns and after_ns must be recent values of time.monotonic_ns()")
    return before_ns, after_ns


def _pack(message: Mapping[str, Any]) -> bytes:
    packed: bytes = msgpack.packb(message, default=_plain, use_bin_type=True)
    return packed


def _plain(value: Any) -> Any:
    if isinstance(value, Mapping):
        return dict(value)
    return value.tolist() if hasattr(value, "tolist") else str(value)


class _Sender:
    """The thread that owns one process's sockets."""

    def __init__(self, endpoint: str) -> None:
        # A payload of None stands for a sample that could not be packed.
        self.queue: collections.deque[tuple[int, _Stream, bytes | None]]
        self.queue = collections.deque(maxlen=_MAX_QUEUED)
        self._endpoint = endpoint
        self._streams: weakref.WeakSet[_Stream] = weakref.WeakSet()
        self._logged: set[str] = set()
        self._connected: list[zmq.Socket[bytes]] = []
        self._heard_ns = self._described_ns = time.monotonic_ns()
        self._exit_by_ns: int | None = None
        self._thread = threading.Thread(target=self._run, name="rigd_tap", daemon=True)
        self._thread.start()
        atexit.register(self._finish)

    def _finish(self) -> None:
        self._exit_by_ns = time.monotonic_ns() + _EXIT_WAIT_MS * 1_000_000
        self._thread.join(2 * _EXIT_WAIT_MS / 1000)

    def _run(self) -> None:
        self._addresses = _addresses(self._endpoint)
        self._clock = _clock_name()
        try:
            with zmq.Context() as context, contextlib.ExitStack() as opened:
                sockets = [
                    opened.enter_context(context.socket(zmq.DEALER)) for _ in self._addresses
                ]
                for socket, address in zip(sockets, self._addresses):
                    _connect(socket, address)
                self._serve(sockets)
        except zmq.ZMQError as error:
            _log.error("Nothing is published to %s: %s", " or ".join(self._addresses), error)

    def _serve(self, sockets: list[zmq.Socket[bytes]]) -> None:
        poller = zmq.Poller()
        for socket in sockets:
            poller.register(socket, zmq.POLLIN)
        while self._exit_by_ns is None or (self.queue and time.monotonic_ns() < self._exit_by_ns):
            for socket, _ in poller.poll(_SEND_PERIOD_MS):
                self._answer_ping(socket)
            connected = [socket for socket in sockets if _is_writable(socket)]
            changed, self._connected = connected != self._connected, connected
            now_ns = time.monotonic_ns()
            if changed or now_ns - self._described_ns >= _SECOND_NS:
                self._described_ns = now_ns
                self._describe(*self._streams)
            self._drain(now_ns)

    def _drain(self, now_ns: int) -> None:
        """Send what is queued. With no daemon, keep only the last second."""
        while self.queue and (self._connected or now_ns - self.queue[0][0] > _SECOND_NS):
            _, stream, payload = self.queue.popleft()
            if stream not in self._streams:
                self._streams.add(stream)
                self._describe(stream)
            if payload is None:
                self._warn(f"Samples of {stream._name!r} are dropped. {stream._problem}")
            else:
                self._send(payload)
        if self._connected:
            self._heard_ns = now_ns
        elif self.queue and now_ns - self._heard_ns > _WARN_UNHEARD_NS:
            self._warn(
                f"rigd is not listening at {' or '.join(self._addresses)}, so nothing is recorded."
                " Start it, and check that this user is in the group of its socket."
            )

    def _describe(self, *streams: _Stream) -> None:
        publisher = f"process {os.getpid()} on {platform.node()}"
        for stream in streams:
            description: _Description = {
                "v": _VERSION,
                "stream": stream._name,
                "run": stream._run,
                "type": "description",
                "clock": self._clock,
                "publisher": publisher,
                "problem": stream._problem,
            }
            self._send(_pack({**description, **stream._details}))

    def _answer_ping(self, socket: zmq.Socket[bytes]) -> None:
        with contextlib.suppress(Exception):
            ping: _Ping = msgpack.unpackb(socket.recv(zmq.NOBLOCK), raw=False)
            if ping["type"] == "ping":
                pong = _Pong(
                    v=_VERSION,
                    type="pong",
                    clock=self._clock,
                    ping_ns=ping["ping_ns"],
                    pong_ns=time.monotonic_ns(),
                )
                socket.send(_pack(pong), zmq.NOBLOCK)

    def _send(self, payload: bytes) -> None:
        for socket in self._connected:
            with contextlib.suppress(zmq.Again):
                socket.send(payload, zmq.NOBLOCK)

    def _warn(self, message: str) -> None:
        if message not in self._logged:
            self._logged.add(message)
            _log.warning("rigd_tap: %s", message)


_senders: dict[tuple[int, str], _Sender] = {}


def _sender_for(endpoint: str) -> _Sender:
    # No lock, since a fork could inherit it held. A race only starts a second, equal sender.
    key = (os.getpid(), endpoint)
    if key not in _senders:
        _senders[key] = _Sender(endpoint)
    return _senders[key]


def _addresses(endpoint: str) -> list[str]:
    if endpoint:
        return [endpoint if "://" in endpoint else f"ipc://{endpoint}"]
    uid = os.getuid() if hasattr(os, "getuid") else 0
    return [f"ipc://{_SERVICE_SOCKET}", f"ipc://{_USER_SOCKET.format(uid=uid)}"]


def _connect(socket: zmq.Socket[bytes], address: str) -> None:
    socket.setsockopt(zmq.IMMEDIATE, 1)  # Else stale samples pile up while rigd is away.
    socket.setsockopt(zmq.SNDHWM, _MAX_QUEUED)
    socket.setsockopt(zmq.LINGER, _EXIT_WAIT_MS)
    socket.setsockopt(zmq.TCP_MAXRT, _DEAD_TCP_MS)
    socket.connect(address)


def _is_writable(socket: zmq.Socket[bytes]) -> bool:
    return bool(int(socket.getsockopt(zmq.EVENTS)) & zmq.POLLOUT)


def _clock_name() -> str:
    """A name for the clock of `time.monotonic_ns()`, equal only in processes that share it."""
    offsets = Path("/proc/self/timens_offsets")  # Starts "monotonic SECONDS NANOSECONDS".
    with contextlib.suppress(OSError):
        if not offsets.exists() or offsets.read_text().split()[1:3] == ["0", "0"]:
            return Path("/proc/sys/kernel/random/boot_id").read_text().strip()
    return uuid.uuid4().hex
