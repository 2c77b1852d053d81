"""A real daemon on a small simulated station."""

import json
import os
import signal
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from unittest import mock

import tomli_w

from rigd.config.station import load_station
from rigd.daemon.client import Client
from rigd.errors import NoDaemonError, RefusedError
from rigd.gates.gate import built_in_gates
from rigd.store.store import TAKE_JOURNAL
from tests.faults import oracle

PATIENCE_S = 120
CAMERA = {"driver": "sim", "width": 96, "height": 64, "fps": 15, "latency_ms": 45}
ALWAYS_ON = ("complete", "missing_stream", "video_frames", "shift_check", "outcome", "non_finite")
# Real time on a busy machine may trip any other gate. They are tested on simulated time.
QUICK = {
    "cameras": {"top": CAMERA},
    "arms": {"main": {"driver": "sim", "rate_hz": 50}},
    "check": {"rest": False, "watch": False},
    "recording": {"sound": False, "min_free_gb": 0.1},
    "gates": {gate: {"effect": "none"} for gate in built_in_gates() if gate not in ALWAYS_ON},
}


def eventually(condition, what="the condition"):
    deadline_s = time.monotonic() + PATIENCE_S
    while not (found := condition()):
        assert time.monotonic() < deadline_s, f"Waited in vain for {what}."
        time.sleep(0.05)
    return found


class Daemon:
    def __init__(self, folder, table, environment=None):
        folder.mkdir(parents=True, exist_ok=True)
        self.folder = folder
        self.config = folder / "station.toml"
        self.config.write_text(tomli_w.dumps(table), encoding="utf-8")
        self.station = load_station(self.config)
        self.client = Client(self.station.site.run_dir)
        self.process = None
        self._environment = environment

    @property
    def log(self):
        return (self.folder / "daemon.log").read_text()

    def request(self, command, **arguments):
        return self.client.send({"command": command, **arguments})

    def launch(self, *options):
        with (self.folder / "daemon.log").open("a") as log:
            command = [sys.executable, "-m", "rigd", "run", "--config", self.config, *options]
            self.process = subprocess.Popen(command, stdout=log, stderr=log, env=self._environment)
        return self.until(lambda status: status["state"] != "starting")

    def close(self):
        self.process.terminate()
        return self.process.wait(PATIENCE_S)

    def rigd(self, *arguments):
        """Run a command in this process, which spares it a second or two of imports."""
        from tests.fleet.stores import rigd  # Benchmarks that only record do without pyarrow.

        with mock.patch.dict(os.environ, RIGD_CONFIG=str(self.config)):
            run = rigd(*arguments)
        return subprocess.CompletedProcess(arguments, run.status, run.out, run.err)

    def rigd_in_a_process(self, *arguments):
        run = subprocess.run(
            [sys.executable, "-m", "rigd", *map(str, arguments)],
            capture_output=True,
            text=True,
            env=os.environ | {"RIGD_CONFIG": str(self.config)},
            stdin=subprocess.DEVNULL,
            timeout=PATIENCE_S,
        )
        assert "Traceback" not in run.stderr, run.stderr
        return run

    def json(self, *arguments):
        return json.loads(self.rigd(*arguments, "--json").stdout)

    def until(self, condition):
        """The first status that meets a condition, or is in a state."""
        deadline_s, status = time.monotonic() + PATIENCE_S, None
        while time.monotonic() < deadline_s and self.process.poll() is None:
            try:
                status = self.request("status")
                if status["state"] == condition or (callable(condition) and condition(status)):
                    return status
            except NoDaemonError:
                pass
            time.sleep(0.05)
        raise AssertionError(f"Waited in vain.\n{status}\n{self.log}")

    def begin_shift(self, operator="op1"):
        self.request("start_shift", operator=operator)
        return self.until("ready")

    def start(self, seconds=0.5, **arguments):
        """Begin a take, and return its ID once it has run for a while."""
        take_id = None
        while take_id is None:
            self.until("ready")
            with suppress(RefusedError):  # A pause of a busy machine can block it for a moment.
                take_id = self.request("start", **arguments)["id"]
        time.sleep(seconds)
        return take_id

    def start_and_journal(self, *writers):
        """Begin a take, and return its ID once these processes have journalled some of it."""
        take_id = self.start(0)

        def has_written(writer):
            files = self.station.store_root.glob(f"journal/{take_id}/{writer}.*")
            return any(r["type"] in ("rows", "windows") for f in files for r in oracle.records(f))

        eventually(lambda: all(map(has_written, writers)))
        return take_id

    @contextmanager
    def stopped_but_not_filed(self, take_id):
        """Stop a take, and yield the PID of a finalizer that is held while it is ready to file."""
        pid = self.request("status")["processes"]["rigd-finalizer"]
        journal = self.station.store_root / "journal" / take_id / TAKE_JOURNAL
        eventually(journal.exists)
        os.kill(pid, signal.SIGSTOP)
        try:
            self.request("stop", outcome="success")
            eventually(lambda: any(record["type"] == "end" for record in oracle.records(journal)))
            yield pid
        finally:
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGCONT)

    def verdict(self, take_id):
        def of(status):
            return [e for e in status["episodes"] if e["id"] == take_id and e["saved"] is not None]

        return of(self.until(of))[0]

    def take(self, seconds=0.5, outcome="success", **arguments):
        take_id = self.start(seconds, **arguments)
        self.request("stop", outcome=outcome)
        return self.verdict(take_id)


@contextmanager
def running(folder, environment=None, **tables):
    """`tables` replace those of the quick station."""
    daemon = Daemon(folder, QUICK | tables, environment)
    try:
        daemon.launch()
        yield daemon
    finally:
        daemon.close()
    assert "Traceback" not in daemon.log, daemon.log
