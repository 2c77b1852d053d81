"""Tells systemd, where there is one, that the daemon lives and that the host may not sleep."""

import contextlib
import logging
import os
import socket
import subprocess
from pathlib import Path

from rigd.daemon.logs import one_line
from rigd.shift.reports import SECOND_NS

log = logging.getLogger(__name__)

BOOTED = Path("/run/systemd/system")
# `cat` ends when its input does, so the lock cannot outlast the daemon, however that dies.
INHIBIT = ("systemd-inhibit", "--what=sleep", "--who=rigd", "--why=A shift is open", "cat")


class SystemdNotifier:
    """Sends the daemon's state and the watchdog's keep-alive, by sd_notify(3).

    Only the supervisor's loop calls it, so the watchdog notices when that loop is stuck.
    """

    def __init__(self) -> None:
        # Taken out of the environment, so that no child speaks for the daemon.
        address = os.environ.pop("NOTIFY_SOCKET", "")
        self._address = "\0" + address[1:] if address.startswith("@") else address
        self._sent = (0, "")

    def progress(self, state: str, reasons: list[str], now_ns: int) -> None:
        status = one_line(": ".join([state, *reasons[:1]]))
        sent_ns, sent_status = self._sent
        if status != sent_status or now_ns - sent_ns >= SECOND_NS:
            self._sent = (now_ns, status)
            ready = "" if state == "starting" else "READY=1\n"
            self._send(f"{ready}WATCHDOG=1\nSTATUS={status}")

    def stopping(self) -> None:
        self._send("STOPPING=1\nSTATUS=filing the last takes")

    def _send(self, message: str) -> None:
        if self._address:
            kind = socket.SOCK_DGRAM | socket.SOCK_NONBLOCK
            # A message that is lost is sent again within a second.
            with contextlib.suppress(OSError), socket.socket(socket.AF_UNIX, kind) as channel:
                channel.sendto(message.encode(), self._address)


class SleepInhibitor:
    """Keeps the machine from sleeping."""

    def __init__(self) -> None:
        self._is_wanted = False
        self._inhibitor: subprocess.Popen[bytes] | None = None

    def keep(self, is_wanted: bool) -> None:
        if is_wanted != self._is_wanted:
            self._is_wanted = is_wanted
            self._begin() if is_wanted else self._end()
        if self._inhibitor and self._inhibitor.poll() is not None:
            _, complaint = self._inhibitor.communicate()
            self._inhibitor = None
            _warn(complaint.decode(errors="replace"))

    def _begin(self) -> None:
        if BOOTED.is_dir():
            try:
                self._inhibitor = subprocess.Popen(
                    INHIBIT, stdin=subprocess.PIPE, stderr=subprocess.PIPE, start_new_session=True
                )
            except OSError as error:
                _warn(str(error))

    def _end(self) -> None:
        if self._inhibitor:
            with self._inhibitor as inhibitor:
                inhibitor.kill()
            self._inhibitor = None


def _warn(cause: str) -> None:
    log.warning(
        "This machine may sleep during the shift (%s). Switch its automatic suspend off.",
        one_line(cause.strip()),
    )
