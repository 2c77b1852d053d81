"""Whether this computer can keep up with its devices. docs/cost.md has the measurements."""

from collections.abc import Iterable, Mapping

from rigd.shift.reports import StreamReport
from rigd_drivers.streams import JointStream, SignalStream

OTHER_PROCESSES_CORES = 0.2  # The daemon's monitor, finalizer and supervisor.
BUSY_SHARE = 0.8
# Whatever judges or reads an episode holds these in memory. Pictures only stream through.
MAX_ROWS_BYTES = 256 << 20
ROWS_LIMIT = f"A take may hold {MAX_ROWS_BYTES >> 20} MiB of joints and signals"
TOO_MANY_ROWS = f"{ROWS_LIMIT}, so it has ended. Publish fewer values, or less often."
LONG_TAKE_S = 300  # Few takes are longer, so a later end needs no warning.


def shortfall(workers_cores: Mapping[str, float], cores: int) -> str | None:
    fix = "Lower a camera's size or rate, or choose a lighter encoder."
    needed = sum(workers_cores.values()) + OTHER_PROCESSES_CORES
    if needed > BUSY_SHARE * cores:
        return f"A take needs about {needed:.1f} of {cores} cores, so it may drop frames. {fix}"
    for name, worker_cores in workers_cores.items():
        if worker_cores > 1:
            return f"{name} needs {worker_cores:.1f} cores, and a device can use only one. {fix}"
    return None


def early_end(streams: Iterable[StreamReport], time_limit_s: float) -> str | None:
    """A warning if the streams would fill a take before its time is up."""
    bytes_per_s = {
        stream.description.name: 8 * len(stream.description.names) * stream.rate_hz
        for stream in streams
        if isinstance(stream.description, JointStream | SignalStream) and stream.rate_hz
    }
    total = sum(bytes_per_s.values())
    if total * min(time_limit_s, LONG_TAKE_S) <= MAX_ROWS_BYTES:
        return None
    largest = max(bytes_per_s, key=bytes_per_s.__getitem__)
    return (
        f"{ROWS_LIMIT}, so each will end within {MAX_ROWS_BYTES / total:.0f} s. "
        f"Publish fewer values of {largest}, or less often."
    )
