"""The plugins of one audit. Every worker must have the same ones as the command."""

import hashlib
import threading
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from socket import gethostname
from typing import Self

from rigd.audit.readers import guarded
from rigd.errors import RigdError
from rigd.gates.plugin_gates import PluginGates
from rigd.plugins import Found, PluginError, Plugins
from rigd_drivers.datasets.episode import Reader


class WorkerPluginsError(RigdError):
    """A worker's plugins are not the command's."""


@dataclass(frozen=True)
class AuditPlugins:
    """Where the plugins come from, and what the command found there. It is sent with each job."""

    sources: Plugins = field(default_factory=Plugins)
    contents: frozenset[str] = frozenset()  # Each gate, and each version of a file.
    broken: tuple[tuple[str, str], ...] = ()  # Each package or file that did not load, with why.

    @classmethod
    def load(cls, sources: Plugins) -> Self:
        with PluginGates(sources) as gates:
            return cls(sources, _contents(sources, gates.load()), tuple(gates.problems.items()))

    def readers(self, only: str | None) -> Found[Reader]:
        """Every reader, or the one that the user chose."""
        sources = self._sound_sources()
        return Found({only: sources.one(Reader, only)}, []) if only else sources.all(Reader)

    def reader_in_worker(self, name: str) -> Reader:
        try:
            return guarded(self._sound_sources().one(Reader, name))
        except PluginError as error:
            raise _unlike_the_command(f"lacks the reader '{name}'") from error

    def gates_in_worker(self) -> PluginGates:
        gates = _kept_gates(self.sources, threading.get_ident()).load()
        contents = _contents(self.sources, gates)
        if missing := self.contents - contents:
            raise _unlike_the_command(f"lacks {' and '.join(sorted(missing))}")
        if extra := contents - self.contents:
            raise _unlike_the_command(f"also has {' and '.join(sorted(extra))}")
        return gates

    def _sound_sources(self) -> Plugins:
        """Without the files that failed in the gates' processes, which might crash this one."""
        return Plugins(tuple(f for f in self.sources.files if str(f) not in dict(self.broken)))


def _unlike_the_command(difference: str) -> WorkerPluginsError:
    return WorkerPluginsError(
        f"A worker on {gethostname()} {difference}. Give every worker the same plugins as this "
        "machine, with files at the same paths, and start it again."
    )


def _contents(sources: Plugins, gates: PluginGates) -> frozenset[str]:
    present = filter(Path.is_file, sources.files)
    files = (f"the file {file} (SHA-256 {first_checksum(file)[:8]})" for file in present)
    return frozenset([*files, *(f"the gate '{n}' of {at}" for n, at in gates.origins.items())])


@cache
def first_checksum(file: Path) -> str:
    """The file's checksum when this process first used it, since a reader is loaded only once."""
    return hashlib.sha256(file.read_bytes()).hexdigest()


@cache
def _kept_gates(sources: Plugins, _thread: int) -> PluginGates:
    """Gates whose processes serve all of one thread's episodes, and end with the worker."""
    return PluginGates(sources)
