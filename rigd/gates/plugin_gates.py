"""Runs the gates that are not rigd's own, and turns each way in which they fail into a refusal."""

import math
import time
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager
from functools import lru_cache
from pathlib import Path
from typing import Self

from rigd.errors import RigdError, did_you_mean
from rigd.gates.finding_builder import not_judged
from rigd.gates.gate import Gate, built_in_gates
from rigd.gates.gate_input import GateInput
from rigd.gates.plugin_process import (
    Judged,
    JudgeRequest,
    Loaded,
    LoadRequest,
    PluginProcess,
    ProcessLostError,
)
from rigd.gates.recording import Recording
from rigd.gates.rules import GateSettings, Rules
from rigd.gates.verdict import Finding
from rigd.plugins import BUILT_IN, LOAD_LIMIT_S, Plugins, name_clash, not_loaded

PAUSE_S = 300  # How long a daemon leaves out a gate that keeps hanging.
LOSSES_BEFORE_PAUSE = 2  # In a row. One may be due to its take alone.
RELOAD_RATIO = 30  # A plugin that did not load is tried again after this many times what that took.


class PluginGates(AbstractContextManager["PluginGates"]):
    """The gates of the user's files and of installed packages, each plugin in a process of its own.

    With no such plugin, no process is started. Use it from one thread at a time, and close it.
    With `live`, only live gates run. With `pauses`, a gate that keeps hanging is left out for a
    while, and counts as having failed.
    """

    def __init__(self, plugins: Plugins, *, live: bool = False, pauses: bool = False) -> None:
        origins = (origin for origin in plugins.origins(Gate) if origin != BUILT_IN)
        self._live = live
        self._plugins = [_Plugin(plugins, origin, live, pauses) for origin in origins]

    def __exit__(self, *_: object) -> None:
        for plugin in self._plugins:
            plugin.close()

    def load(self) -> Self:
        """Loads each plugin that is new or has been edited, which sets `gates` and `problems`."""
        owners = dict.fromkeys(built_in_gates(), BUILT_IN)
        for plugin in self._plugins:
            plugin.load(owners)
            owners |= {gate.name: plugin.name for gate in plugin.gates}
        return self

    @property
    def gates(self) -> dict[str, Gate]:
        return {gate.name: gate for plugin in self._plugins for gate in plugin.gates}

    @property
    def origins(self) -> dict[str, str]:
        """The package or file of each gate."""
        return {gate.name: plugin.origin for plugin in self._plugins for gate in plugin.gates}

    @property
    def problems(self) -> dict[str, str]:
        """A sentence on each package or file that did not load."""
        return {plugin.origin: plugin.problem for plugin in self._plugins if plugin.problem}

    def is_missing(self, name: str) -> bool:
        """Whether a finding's name is of a plugin that is not loaded."""
        if name in built_in_gates() or name in self.gates:
            return False
        loaded = [not plugin.problem for plugin in self._plugins if plugin.finding_name == name]
        return not (loaded and all(loaded))

    def findings(self, recording: Recording, rules: Rules) -> list[Finding]:
        """The findings of the gates that are loaded, and a refusal for each that cannot judge."""
        inputs = GateInput(recording, rules.with_gates(self.load().gates), self._live)
        return [finding for plugin in self._plugins for finding in plugin.findings(inputs)]

    def absences(self, rules: Rules) -> list[Finding]:
        """A refusal for each plugin that did not load, and for each set gate that none has."""
        broken = [not_judged(p.finding_name, p.problem) for p in self._plugins if p.problem]
        return broken + [
            not_judged(name, f"The gate '{name}' has settings, but no plugin that loads has it.")
            for name in rules.set_gates
            if self.is_missing(name) and not rules.is_off(name)
        ]


class _Plugin:
    """One package or file. Its process is started again when it is lost, or the file is edited."""

    def __init__(self, plugins: Plugins, origin: str, live: bool, pauses: bool) -> None:
        self.origin, self.name = origin, Path(origin).name
        self.finding_name = f"plugin:{self.name}"  # Stands in for its gates while they are unknown.
        self.problem: str | None = None
        self._plugins, self._live, self._pauses = plugins, live, pauses
        self._groups: list[list[Gate]] = []
        self._process: PluginProcess | None = None
        self._version: object = None
        self._load_at_s = 0.0
        self._losses: Counter[str] = Counter()  # By the first gate of each function.
        self._paused: dict[str, tuple[float, str]] = {}  # Until when, and why.

    @property
    def gates(self) -> list[Gate]:
        return [gate for group in self._groups for gate in group]

    def load(self, owners: Mapping[str, str]) -> None:
        """Loads it if it is new or edited. `owners` has the plugin of each name that is taken."""
        version = _version(self._plugins, self.origin)
        if version == self._version and time.monotonic() < self._load_at_s:
            return
        self._version, self._losses, self._paused = version, Counter(), {}
        began_s, loaded = time.monotonic(), self._start()
        self._groups, self.problem = loaded.groups, loaded.problem
        for gate in (gate for gate in self.gates if gate.name in owners):
            self.problem = name_clash(Gate, gate.name, self.origin, owners[gate.name])
            self._groups = []
        retry_s = RELOAD_RATIO * (time.monotonic() - began_s)
        self._load_at_s = began_s + retry_s if self.problem else math.inf
        if not any(gate.live or not self._live for gate in self.gates):
            self.close()

    def findings(self, inputs: GateInput) -> Iterator[Finding]:
        for group in self._groups:
            due = (gate.name for gate in group if gate.live or not inputs.live)
            if not (names := [name for name in due if not inputs.rules.is_off(name)]):
                continue
            limit_s = max(gate.time_limit_s for gate in group)
            judged = self._judge(JudgeRequest([gate.name for gate in group], inputs, limit_s))
            for name in names:
                gate = f"The gate '{name}' of {self.name}"
                if judged.cause:
                    yield not_judged(name, f"{gate} could not judge the take ({judged.cause}).")
                elif own := [finding for finding in judged.findings if finding.name == name]:
                    yield from own
                else:
                    yield inputs.builder(name).unknown(f"{gate} gave no finding.")

    def close(self) -> None:
        if self._process:
            self._process.close()
        self._process = None

    def _judge(self, request: JudgeRequest) -> Judged:
        first = request.gates[0]
        until_s, why = self._paused.get(first, (0, ""))
        if time.monotonic() < until_s:
            return Judged(cause=f"it is left out for a while, because {why} on earlier takes")
        try:
            is_running = self._process and self._process.is_running
            if not is_running and (problem := self._start().problem):
                self._load_at_s = 0
                self.close()
                return Judged(cause=problem)
            assert self._process
            judged = self._process.ask(request, Judged)
        except ProcessLostError as lost:
            self._losses[first] += 1
            # A crash costs only a restart, unless it comes every second.
            is_costly = self._pauses and (lost.hung or self._live)
            if is_costly and self._losses[first] >= LOSSES_BEFORE_PAUSE:
                self._paused[first] = time.monotonic() + PAUSE_S, str(lost)
            return Judged(cause=str(lost))
        del self._losses[first]
        return judged

    def _start(self) -> Loaded:
        self.close()
        try:
            self._process = PluginProcess(self.name)
            return self._process.ask(LoadRequest(self._plugins, self.origin, LOAD_LIMIT_S), Loaded)
        except (ProcessLostError, OSError) as error:
            return Loaded(problem=not_loaded(self.origin, str(error)))


def check_gate_tables(tables: Mapping[str, GateSettings], plugins: Plugins, source: object) -> None:
    """Raises for a `[gates.NAME]` table in `source` that names no gate, or sets an unused limit.

    Plugins are asked only about names that are not rigd's own. While one of them does not load,
    any name may be its gate's.
    """
    gates, is_whole = built_in_gates() if tables else {}, True
    if tables.keys() - gates.keys():
        others, is_whole = _gates_of(plugins, *(_version(plugins, str(f)) for f in plugins.files))
        gates = {**gates, **others}
    for name, table in tables.items():
        if name not in gates and is_whole:
            hint = did_you_mean(name, gates)
            raise RigdError(f"{source}: gates.{name}: There is no gate '{name}'. {hint}")
        has_limit = any(each.limit is not None for each in (table, *table.streams.values()))
        if has_limit and name in gates and not gates[name].has_limit:
            raise RigdError(
                f"{source}: gates.{name}: The gate '{name}' has no limit. Remove it, or set "
                "`effect` instead."
            )


@lru_cache(1)
def _gates_of(plugins: Plugins, *_versions: object) -> tuple[dict[str, Gate], bool]:
    """The plugins' gates, and whether all loaded. `_versions` makes an edit ask again."""
    with PluginGates(plugins) as plugin_gates:
        return plugin_gates.load().gates, not plugin_gates.problems


def _version(plugins: Plugins, origin: str) -> object:
    """What changes when a plugin's file is edited. A package has none."""
    try:
        status = Path(origin).stat() if Path(origin) in plugins.files else None
    except OSError:
        return None
    return status and (status.st_mtime_ns, status.st_size)
