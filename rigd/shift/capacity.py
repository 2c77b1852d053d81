"""Whether this computer can keep up with its devices. docs/cost.md has the measurements."""

from collections.abc import Mapping

OTHER_PROCESSES_CORES = 0.2  # The daemon's monitor, finalizer and supervisor.
BUSY_SHARE = 0.8


def cpu_shortfall(workers_cores: Mapping[str, float], cores: int) -> str | None:
    """A warning if the computer cannot keep up with its devices. docs/cost.md has the figures."""
    fix = "Lower a camera's size or rate, or choose a lighter encoder."
    needed = sum(workers_cores.values()) + OTHER_PROCESSES_CORES
    if needed > BUSY_SHARE * cores:
        return f"A take needs about {needed:.1f} of {cores} cores, so it may drop frames. {fix}"
    for name, worker_cores in workers_cores.items():
        if worker_cores > 1:
            return f"{name} needs {worker_cores:.1f} cores, and a device can use only one. {fix}"
    return None
