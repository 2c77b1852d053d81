"""Changes to the machine. Each can say what it is before it is made."""

import contextlib
import difflib
import os
import shlex
import subprocess
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from rigd.episode.durable import write_whole
from rigd.errors import RefusedError


class Step(Protocol):
    def describe(self) -> str: ...

    def carry_out(self) -> None: ...


@dataclass(frozen=True)
class Write:
    path: Path
    text: str
    umask: int = 0o022

    def describe(self) -> str:
        if not os.path.lexists(self.path):
            return f"create {self.path}"
        old = self.path.read_text(errors="replace").splitlines()
        lines = list(difflib.unified_diff(old, self.text.splitlines(), n=0))[2:]
        changes = (f"    {line}" for line in lines if not line.startswith("@@"))
        return "\n".join([f"change {self.path}", *changes])

    def carry_out(self) -> None:
        earlier = os.umask(0o022)
        try:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            os.umask(self.umask)
            write_whole(self.path, self.text.encode())
        finally:
            os.umask(earlier)


@dataclass(frozen=True)
class Restrict:
    path: Path
    umask: int

    def describe(self) -> str:
        return f"close  {self.path} to other users, who could read it until now: change its secrets"

    def carry_out(self) -> None:
        self.path.chmod(self.path.stat().st_mode & 0o777 & ~self.umask)


@dataclass(frozen=True)
class Remove:
    path: Path

    def describe(self) -> str:
        return f"remove {self.path}"

    def carry_out(self) -> None:
        self.path.unlink(missing_ok=True)
        if self.path.parent.name.startswith("rigd"):
            with contextlib.suppress(OSError):  # The owner has files of their own in it.
                self.path.parent.rmdir()


@dataclass(frozen=True)
class Run:
    command: tuple[str, ...]

    def describe(self) -> str:
        return f"run    {shlex.join(self.command)}"

    def carry_out(self) -> None:
        if subprocess.run(self.command, check=False).returncode:
            raise RefusedError(
                f"`{shlex.join(self.command)}` failed. See `journalctl -e -u 'rigd*'`, "
                "mend the cause, and run this again."
            )
