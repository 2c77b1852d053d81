"""What every process under the supervisor shares: its station, its orders and its reports."""

import json
import os
import signal
import sys
import time
from pathlib import Path
from typing import TypedDict

import zmq
from pydantic import BaseModel, Field, JsonValue

from rigd.config.station import Station, station_from
from rigd.daemon.children import ends_with_parent
from rigd.daemon.logs import log_to_stderr
from rigd.daemon.orders import Orders
from rigd.daemon.run_dir import Sockets
from rigd.episode.journal import BackgroundJournal
from rigd.shift.reports import ProcessReport
from rigd.store.store import Store

ORDERS, REPORTS = "orders", "reports"
FROZEN_STATION = "station.json"
REPORT_PERIOD_S = 0.5

Socket = zmq.Socket[bytes]


class FrozenStation(TypedDict):
    """The station file as the supervisor read it, so that no edit changes a running daemon."""

    file: str
    table: dict[str, JsonValue]


class SignedReport(BaseModel):
    """A report, with the process that it comes from."""

    name: str
    pid: int
    report: ProcessReport = Field(discriminator="kind")


def new_socket(kind: int) -> Socket:
    socket: Socket = zmq.Context.instance().socket(kind)
    socket.linger = 0
    return socket


def receive_arrived(socket: Socket) -> list[list[bytes]]:
    """The messages that have arrived, without waiting for more."""
    messages = []
    try:
        while True:
            messages.append(socket.recv_multipart(zmq.NOBLOCK))
    except zmq.Again:
        return messages


class SupervisorLink:
    """A child process's link to the supervisor.

    The process is started as `python -m MODULE NAME RUN_DIR SUPERVISOR_PID`.
    """

    def __init__(self) -> None:
        self.name, run_dir, supervisor_pid = sys.argv[1:]
        self.run_dir = Path(run_dir)
        # Journals are unbuffered, so a kill loses nothing, and no driver can delay it.
        ends_with_parent(signal.SIGKILL)
        if os.getppid() != int(supervisor_pid):
            sys.exit()
        signal.signal(signal.SIGTERM, lambda *_: setattr(self, "is_running", False))
        log_to_stderr(self.name)
        self.is_running = True
        frozen: FrozenStation = json.loads((self.run_dir / FROZEN_STATION).read_bytes())
        self.station: Station = station_from(frozen["table"], Path(frozen["file"]))
        self.store = Store(self.station.store_root)
        sockets = Sockets(self.run_dir)
        self._orders_socket = new_socket(zmq.SUB)
        self._orders_socket.conflate = 1
        self._orders_socket.subscribe(b"")
        self._orders_socket.connect(sockets.endpoint(ORDERS))
        self._reports = new_socket(zmq.PUSH)
        self._reports.linger = 200
        self._reports.connect(sockets.endpoint(REPORTS))
        self._reported_s = 0.0
        self._raw_orders = self._orders_socket.recv()
        self._orders = Orders.model_validate_json(self._raw_orders)

    def orders(self, wait_s: float = 0) -> Orders:
        if self._orders_socket.poll(round(wait_s * 1000)):
            raw = self._orders_socket.recv()
            if raw != self._raw_orders:
                self._raw_orders, self._orders = raw, Orders.model_validate_json(raw)
        return self._orders

    @property
    def report_is_due(self) -> bool:
        """Whether it is time to report again. Reports double as the heartbeat."""
        return time.monotonic() - self._reported_s > REPORT_PERIOD_S

    def report(self, report: ProcessReport) -> None:
        self._reported_s = time.monotonic()
        if self._reports.poll(0, zmq.POLLOUT):
            signed = SignedReport(name=self.name, pid=os.getpid(), report=report)
            self._reports.send(signed.model_dump_json().encode())

    def open_journal(self, take_id: str) -> BackgroundJournal:
        """Open a new journal for this process's part of a take.

        Each run of a process has its own file, and they sort in the order of the runs.
        """
        name = f"{self.name}.{time.monotonic_ns():020}.journal"
        return BackgroundJournal(self.store.journals / take_id / name)
