"""Reads the state of whatever keeps the wall clock right. Episodes only record it."""

import csv
import ctypes
import os
import subprocess
import tempfile
import time
from pathlib import Path

from pydantic import BaseModel, ConfigDict, computed_field

CHRONY_RUN_DIR = Path("/run/chrony")
PTP_SOCKETS = (Path("/run/ptp/ptp4lro"), Path("/run/ptp4lro"), Path("/run/ptp4l"))
PTP_CONFIGS = (Path("/etc/linuxptp/ptp4l.conf"), Path("/etc/ptp4l.conf"))
PTP_QUERIES = ("GET PORT_DATA_SET", "GET TIME_STATUS_NP", "GET CURRENT_DATA_SET")
PTP_LOCK_NS = 1_000_000
PTP_SYNC_WAIT_S = 2.5  # Sync messages usually come once a second.
PTP_POLL_S = 0.2
TOOL_TIMEOUT_S = 2.0
TIME_ERROR = 5  # From sys/timex.h.
TIMEX_BYTES = 256


class _State(BaseModel):
    model_config = ConfigDict(frozen=True, extra="ignore", allow_inf_nan=False)


class Chrony(_State):
    synchronised: bool
    source: str
    stratum: int
    offset_ms: float  # Positive when the system clock is slow.
    error_bound_ms: float


class Ptp(_State):
    port_state: str
    grandmaster: str
    offset_ns: int  # Of the clock that ptp4l steers, which may be the network card's.
    path_delay_ns: float
    receiving: bool  # A new sync message was seen to arrive.


class HostClock(_State):
    """The wall clock's state. A part is None if its daemon does not run or does not answer."""

    kernel_synchronised: bool | None = None  # By any daemon, systemd-timesyncd included.
    chrony: Chrony | None = None
    ptp: Ptp | None = None

    @computed_field  # type: ignore[prop-decorator]
    @property
    def ptp_locked(self) -> bool:
        return self.ptp_problem is None

    @property
    def ptp_problem(self) -> str | None:
        """Why PTP is not locked, and what to do."""
        if self.ptp is None:
            return "ptp4l does not answer. Install linuxptp, and start ptp4l."
        if self.ptp.port_state != "SLAVE":
            return (
                f"ptp4l follows no grandmaster: its port is {self.ptp.port_state}. "
                "Check the grandmaster and the network cable."
            )
        if not self.ptp.receiving:
            return "ptp4l gets no sync messages. Check the grandmaster and the network."
        if abs(self.ptp.offset_ns) > PTP_LOCK_NS:
            return (
                f"ptp4l is {abs(self.ptp.offset_ns) / 1e6:.1f} ms from its grandmaster. "
                "Wait for it to settle."
            )
        return None


def read_host_clock(socket_dir: Path | None = None) -> HostClock:
    """Asks the kernel, chrony and ptp4l. It never raises, and can take seconds where ptp4l runs.

    ptp4l answers to a socket under `socket_dir`, so that must not be in a private /tmp.
    """
    return HostClock(
        kernel_synchronised=_kernel_synchronised(), chrony=_chrony(), ptp=_ptp(socket_dir)
    )


def parse_tracking(text: str) -> Chrony | None:
    """Reads the output of `chronyc -c tracking`."""
    try:
        _, source, stratum, _, offset_s, *_, delay_s, dispersion_s, _, leap = next(
            csv.reader([text])
        )
        return Chrony(
            synchronised=leap != "Not synchronised",
            source=source,
            stratum=int(stratum),
            offset_ms=1000 * float(offset_s),
            error_bound_ms=1000 * (abs(float(offset_s)) + float(dispersion_s) + float(delay_s) / 2),
        )
    except (ValueError, csv.Error):
        return None


def parse_pmc(text: str) -> dict[str, str]:
    """Reads pmc's output. Of several ports, the state is that of the one that follows a master."""
    pairs = [(row[0], row[1]) for row in map(str.split, text.splitlines()) if len(row) == 2]
    following = ("portState", "SLAVE")
    return dict([*pairs, following] if following in pairs else pairs)


def _kernel_synchronised() -> bool | None:
    # With every mode bit clear the call only reads. It fails under systemd's ProtectClock.
    state = ctypes.CDLL(None).adjtimex(ctypes.create_string_buffer(TIMEX_BYTES))
    return None if state < 0 else bool(state != TIME_ERROR)


def _chrony() -> Chrony | None:
    if not os.access(CHRONY_RUN_DIR, os.F_OK):
        return None
    return parse_tracking(_run("chronyc", "-c", "-n", "tracking").strip())


def _ptp(socket_dir: Path | None) -> Ptp | None:
    server = next((path for path in PTP_SOCKETS if os.access(path, os.W_OK)), None)
    if server is None:
        return None
    try:
        with tempfile.TemporaryDirectory(dir=socket_dir) as folder:
            return _watch_ptp(server, Path(folder) / "pmc")
    except (OSError, KeyError, ValueError):
        return None


def _watch_ptp(server: Path, client: Path) -> Ptp:
    """Asks ptp4l until a new sync message shows, since it reports its last offset for ever."""
    # Only a query in ptp4l's own domain is answered.
    config = [f"-f{path}" for path in PTP_CONFIGS if os.access(path, os.R_OK)][:1]
    command = ("pmc", *config, "-u", "-b0", f"-s{server}", f"-i{client}", *PTP_QUERIES)
    first = latest = parse_pmc(_run(*command))
    deadline_s = time.monotonic() + PTP_SYNC_WAIT_S
    while latest["portState"] == "SLAVE" and latest["ingress_time"] == first["ingress_time"]:
        if time.monotonic() > deadline_s:
            break
        time.sleep(PTP_POLL_S)
        latest = parse_pmc(_run(*command))
    return Ptp(
        port_state=latest["portState"],
        grandmaster=latest["gmIdentity"],
        offset_ns=int(latest["master_offset"]),
        path_delay_ns=float(latest["meanPathDelay"]),
        receiving=latest["ingress_time"] != first["ingress_time"],
    )


def _run(tool: str, *arguments: str) -> str:
    """A tool's output, which is empty if the tool is missing or fails."""
    search = os.pathsep.join([*os.get_exec_path(), "/usr/sbin", "/usr/local/sbin"])
    try:
        return subprocess.run(
            [tool, *arguments],
            env=os.environ | {"PATH": search},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=TOOL_TIMEOUT_S,
        ).stdout
    except (OSError, subprocess.TimeoutExpired):
        return ""
