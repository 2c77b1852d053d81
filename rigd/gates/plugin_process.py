"""The child process in which one plugin's gates run, as its parent sees it, and their messages.

rigd never imports another's gate itself. Only a process can be stopped in a loop or in C code,
and can crash or change its input without harm.
"""

import logging
import os
import signal
import socket
import subprocess
import sys
import threading
from contextlib import suppress
from dataclasses import dataclass
from multiprocessing.connection import Connection
from typing import IO, TypeVar

import msgpack
from pydantic import BaseModel

from rigd.gates.gate import Gate
from rigd.gates.gate_input import GateInput
from rigd.gates.verdict import Finding
from rigd.plugins import Plugins

log = logging.getLogger(__name__)

MAX_ANSWER_BYTES = 1 << 20
MAX_PRINTED_LINES = 100  # Of one process, so that a loop cannot fill the log.
MAX_PRINTED_LINE_BYTES = 1000
EXIT_S = 1.0  # A process closes its socket a moment before it has a status.


@dataclass(frozen=True)
class LoadRequest:
    plugins: Plugins
    origin: str
    time_limit_s: float


@dataclass(frozen=True)
class JudgeRequest:
    gates: list[str]  # Those of the one function that is to be called.
    inputs: GateInput
    time_limit_s: float


class Loaded(BaseModel):
    groups: list[list[Gate]] = []  # The gates of each function, without the function.
    problem: str | None = None  # A sentence on why it did not load.


class Judged(BaseModel):
    findings: list[Finding] = []
    cause: str | None = None  # Why there are none.


Answer = TypeVar("Answer", Loaded, Judged)


class ProcessLostError(Exception):
    """The process hung or died, and is gone. The text says how."""

    def __init__(self, cause: str, *, hung: bool = False) -> None:
        super().__init__(cause)
        self.hung = hung


class PluginProcess:
    """A running child that answers one request at a time."""

    def __init__(self, name: str) -> None:
        self._socket, theirs = socket.socketpair()
        with theirs:
            self._popen = subprocess.Popen(
                [sys.executable, "-P", "-u", "-m", "rigd.gates.plugin_child", name],
                stdin=theirs.fileno(),
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                env={**os.environ, "PYTHONPATH": os.pathsep.join(sys.path)},
                process_group=0,  # So that whatever a gate starts ends with it.
            )
        self._connection = Connection(os.dup(self._socket.fileno()))
        self._printer = threading.Thread(
            target=_log_printed, args=(name, self._popen.stdout), daemon=True
        )
        self._printer.start()

    @property
    def is_running(self) -> bool:
        return self._popen.poll() is None

    def ask(self, request: LoadRequest | JudgeRequest, answer: type[Answer]) -> Answer:
        """Returns or raises within the request's time limit, whatever the process does."""
        hung = threading.Event()

        def give_up() -> None:
            hung.set()
            self._socket.shutdown(socket.SHUT_RDWR)

        timer = threading.Timer(request.time_limit_s, give_up)
        timer.daemon = True
        timer.start()
        try:
            with suppress(EOFError, OSError, ValueError):
                self._connection.send(request)
                packed = self._connection.recv_bytes(MAX_ANSWER_BYTES)
                return answer.model_validate(msgpack.unpackb(packed))
        finally:
            timer.cancel()
            timer.join()
        cause = (
            f"it took over {request.time_limit_s:g} s" if hung.is_set() else self._how_it_ended()
        )
        self.close()
        raise ProcessLostError(cause, hung=hung.is_set())

    def close(self) -> None:
        if not self._connection.closed:
            with suppress(OSError):
                os.killpg(self._popen.pid, signal.SIGKILL)
        self._connection.close()
        self._socket.close()
        # One that waits in the kernel, as on a dead network drive, outlasts even this signal.
        with suppress(subprocess.TimeoutExpired):
            self._popen.wait(EXIT_S)
        self._printer.join(EXIT_S)

    def _how_it_ended(self) -> str:
        try:
            status = self._popen.wait(EXIT_S)
        except subprocess.TimeoutExpired:
            return "its answer could not be read"
        if status < 0:
            return f"its process was ended by a signal: {signal.strsignal(-status)}"
        return f"its process exited with status {status}"


def _log_printed(name: str, output: IO[bytes]) -> None:
    with output:
        for count, line in enumerate(iter(lambda: output.readline(MAX_PRINTED_LINE_BYTES), b"")):
            if count == MAX_PRINTED_LINES:
                log.warning("The plugin %s prints much, and the rest is not shown.", name)
                break
            log.warning("The plugin %s printed: %s", name, line.decode(errors="replace").rstrip())
        while output.read(MAX_ANSWER_BYTES):
            pass
