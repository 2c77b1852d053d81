"""Which processes have a device open. Only root sees other users' processes."""

from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

PROC = Path("/proc")


def open_files(pid: int) -> set[Path]:
    files = set()
    with suppress(OSError):
        for descriptor in (PROC / f"{pid}/fd").iterdir():
            with suppress(OSError):
                files.add(descriptor.readlink())
    return files


def holders(node: Path) -> dict[int, str]:
    """Their names, by process id. This process is among them if it has the node open."""
    target, found = node.resolve(), {}
    for process in PROC.glob("[0-9]*"):
        if target in open_files(int(process.name)):
            with suppress(OSError):
                found[int(process.name)] = (process / "comm").read_text(errors="replace").strip()
    return found


def name_holders(names: Mapping[int, str]) -> str:
    return ", ".join(f"{name} (process {pid})" for pid, name in names.items())
