"""Finds drivers, gates, readers and exporters. docs/plugins.md shows how to write one.

A plugin is a record with a `name`. An entry point names a record, or a module of them, and so does
a Python file that the user gives. rigd's own are entry points too.
"""

import hashlib
import importlib.util
import sys
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future, wait
from contextlib import contextmanager, redirect_stdout
from dataclasses import dataclass
from functools import cache
from importlib.machinery import ModuleSpec, SourceFileLoader
from importlib.metadata import EntryPoint, entry_points
from itertools import chain
from pathlib import Path
from types import ModuleType
from typing import Generic, Protocol, TypeVar

from rigd.errors import RigdError, did_you_mean

BUILT_IN = "rigd"  # The origin of rigd's own plugins.
KINDS = ("Driver", "Gate", "Reader", "Exporter")  # The records' classes, which lie in other layers.
LOAD_LIMIT_S = 30.0  # Enough to import a large library from a cold disk.


class Record(Protocol):
    @property
    def name(self) -> str: ...


R = TypeVar("R", bound=Record)
T = TypeVar("T")


class PluginError(RigdError):
    """A plugin did not load, raised an error, or hung."""


@dataclass(frozen=True)
class Plugin(Generic[R]):
    """A record, and the package or the file that it came from."""

    record: R
    origin: str

    @property
    def is_built_in(self) -> bool:
        return self.origin == BUILT_IN

    def __str__(self) -> str:
        return f"{_noun(type(self.record))} '{self.record.name}' of {self.origin}"

    @contextmanager
    def named_in_errors(self, *expected: type[Exception]) -> Iterator[None]:
        """Turns an error of its code into one that names it. `expected` ones pass unchanged."""
        try:
            yield
        except (Exception, SystemExit) as error:
            if isinstance(error, (RigdError, *expected)):
                raise
            raise PluginError(
                f"The {self} failed ({_described(error)}). Report this to its author."
            ) from error


@dataclass(frozen=True)
class Found(Generic[R]):
    """The plugins of one kind by name, and a sentence on each that could not be loaded."""

    plugins: dict[str, Plugin[R]]
    problems: list[str]


@dataclass(frozen=True)
class Plugins:
    """The installed plugins, and those in the user's files. It can be sent to another process.

    `kind` is a record's class, whose name gives the entry points' group: `Gate` is `rigd.gates`.
    """

    files: tuple[Path, ...] = ()  # Only from the user's own station file or command line.

    def origins(self, kind: type) -> list[str]:
        """The packages and files that may have plugins of a kind, rigd first. None is loaded."""
        return list(dict.fromkeys(map(_origin, self._sources(kind))))

    def all(self, kind: type[R], origin: str | None = None) -> Found[R]:
        """Loads every one, or those of one origin. Of two with one name, the first is kept."""
        found = Found[R]({}, [])
        for source in (each for each in self._sources(kind) if origin in (None, _origin(each))):
            try:
                loaded = _plugins_in(source, kind)
            except PluginError as error:
                found.problems.append(str(error))
                continue
            for plugin in loaded:
                first = found.plugins.setdefault(plugin.record.name, plugin)
                if first.record is not plugin.record:
                    found.problems.append(
                        name_clash(kind, first.record.name, plugin.origin, first.origin)
                    )
        return found

    def one(self, kind: type[R], name: str) -> Plugin[R]:
        """The plugin of that name. An entry point so named is tried first, and then the files."""
        named = [point for point in _entry_points(kind) if point.name == name]
        plugins = chain(
            (plugin for point in named for plugin in _plugins_in(point, kind)),
            (p for file in self.files for p in self.all(kind, str(file)).plugins.values()),
        )
        if plugin := next((each for each in plugins if each.record.name == name), None):
            return plugin
        found = self.all(kind)
        if name not in found.plugins:
            unknown = f"There is no {_noun(kind)} '{name}'. {did_you_mean(name, found.plugins)}"
            raise PluginError(" ".join([unknown, *found.problems]))
        return found.plugins[name]

    def _sources(self, kind: type) -> list[EntryPoint | Path]:
        return [*_entry_points(kind), *self.files]


def not_loaded(plugin: str, cause: str) -> str:
    return f"The plugin {plugin} did not load ({cause}). Mend it, or remove it."


def name_clash(kind: type, name: str, origin: str, first: str) -> str:
    noun = _noun(kind)
    return f"The {noun} '{name}' of {origin} has the name of a {noun} of {first}. Rename it."


def call_in_thread(limit_s: float, call: Callable[[], T]) -> Future[T]:
    """Calls it in a thread. If the future is not done, the call hangs and is left behind."""
    outcome: Future[T] = Future()
    outcome.set_running_or_notify_cancel()  # A thread cannot be cancelled.

    def run() -> None:
        try:
            outcome.set_result(call())
        except BaseException as error:
            outcome.set_exception(error)

    threading.Thread(target=run, name="plugin", daemon=True).start()
    wait([outcome], limit_s)
    return outcome


@cache
def _entry_points(kind: type) -> list[EntryPoint]:
    points = entry_points(group=f"rigd.{_noun(kind)}s")
    if not any(_origin(point) == BUILT_IN for point in points):
        # With no gates, every take would be saved.
        raise RigdError(f"rigd's own {_noun(kind)}s are not registered. Install rigd again.")
    return sorted(points, key=lambda point: (_origin(point) != BUILT_IN, _origin(point)))


def _plugins_in(source: EntryPoint | Path, kind: type[R]) -> list[Plugin[R]]:
    origin = _origin(source)
    loaded = source.load() if origin == BUILT_IN and not isinstance(source, Path) else _load(source)
    if isinstance(loaded, PluginError):
        raise loaded
    values = vars(loaded).values() if isinstance(loaded, ModuleType) else [loaded]
    plugins = [Plugin(value, origin) for value in values if isinstance(value, kind)]
    if not plugins and not isinstance(source, Path):
        raise PluginError(
            f"The plugin '{source.name}' of {origin} names {source.value}, which has no "
            f"rigd.{kind.__name__}. Mend its entry point, or uninstall it."
        )
    if not plugins and not any(type(value).__name__ in KINDS for value in values):
        raise PluginError(
            f"{origin} has no plugin. Give the record a name, as in `GATE = rigd.Gate(...)`."
        )
    return plugins


@cache
def _load(source: EntryPoint | Path) -> object:
    """What it names, or else the error. Both are kept, so that a hang is waited for once."""
    if isinstance(source, Path):
        title, load = str(source), lambda: _import_file(source)
    else:
        title, load = f"'{source.name}' of {_origin(source)}", source.load
    with redirect_stdout(sys.stderr):  # What it prints must not spoil a command's JSON.
        outcome = call_in_thread(LOAD_LIMIT_S, load)
    if not outcome.done():
        cause = f"it took over {LOAD_LIMIT_S:g} s"
    elif error := outcome.exception():
        cause = _described(error)
    else:
        return outcome.result()
    return PluginError(not_loaded(title, cause))


def _import_file(path: Path) -> ModuleType:
    # The same name in every process, and never that of a real module.
    name = f"rigd_plugin_{hashlib.sha256(bytes(path)).hexdigest()[:12]}"
    loader = SourceFileLoader(name, str(path))
    spec = ModuleSpec(name, loader, origin=str(path))
    spec.has_location = True
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    # Not from cached bytecode, which misses an edit of the same size within the same second.
    exec(loader.source_to_code(path.read_bytes(), str(path)), vars(module))
    return module


@cache
def _origin(source: EntryPoint | Path) -> str:
    return str(source) if isinstance(source, Path) or not source.dist else source.dist.name


def _noun(kind: type) -> str:
    return kind.__name__.lower()


def _described(error: BaseException) -> str:
    return f"{type(error).__name__}: {error}"
