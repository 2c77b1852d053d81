"""Finds the processes that have a device open. Only root sees other users' processes."""

import os
import stat
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

PROC = Path("/proc")
PTY_MAJORS = range(136, 144)  # Every container numbers its own ptys from zero.


def open_nodes(pid: int) -> dict[Path, os.stat_result]:
    """A process's open files in folders called dev. Asking about one on a dead share would hang."""
    nodes = {}
    with suppress(OSError):
        for descriptor in (PROC / f"{pid}/fd").iterdir():
            with suppress(OSError):
                if "dev" in (path := descriptor.readlink()).parts:
                    nodes[path] = descriptor.stat()
    return nodes


def holders(node: Path) -> dict[int, str]:
    """The names of the processes that have the node open, by id. This one may be among them."""
    try:
        wanted = _identity(node.stat())
    except OSError:
        return {}
    found = {}
    for process in PROC.glob("[0-9]*"):
        if wanted in map(_identity, open_nodes(int(process.name)).values()):
            with suppress(OSError):
                found[int(process.name)] = (process / "comm").read_text(errors="replace").strip()
    return found


def other_holders(*nodes: Path) -> dict[int, str]:
    return {pid: name for n in nodes for pid, name in holders(n).items() if pid != os.getpid()}


def name_holders(names: Mapping[int, str]) -> str:
    return ", ".join(f"{name} (process {pid})" for pid, name in names.items())


def _identity(status: os.stat_result) -> tuple[int, ...]:
    """What two nodes of one device share. A container has its own, often under another name."""
    if stat.S_ISCHR(status.st_mode) and os.major(status.st_rdev) not in PTY_MAJORS:
        return (status.st_rdev,)
    return status.st_dev, status.st_ino
