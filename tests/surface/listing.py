"""Everything that is public, a line each. `python -m tests.surface.listing` prints it."""

import inspect
import re
import tempfile
from datetime import UTC, datetime
from enum import EnumType
from importlib.metadata import distribution
from itertools import count
from pathlib import Path
from typing import Literal, get_args, get_origin

import typer
from pydantic import BaseModel

import rigd
import rigd_gello
import rigd_ros
import rigd_tap
from rigd import CameraSettings, DeviceSettings, Driver
from rigd.cli import main
from rigd.config.station import Station
from rigd.console.server import new_app
from rigd.fleet.heartbeat import Heartbeat
from rigd.fleet.metrics import StationCollector
from rigd.gates.finding_builder import FindingBuilder
from rigd.gates.gate import built_in_gates
from rigd.plugins import BUILT_IN, Plugins
from rigd.shift.cards.card import TaskCard
from rigd.shift.cards.deck import DeckPolicy
from rigd.shift.status import status_of
from rigd.shift.status_types import State
from rigd.store.store import Store
from rigd.store.store_reader import StoreReader
from tests.shift.bench import Bench

ROOT = Path(__file__).parents[2]
GOLDEN = ROOT / "tests/episode/golden/version-1.h5"
PROTOCOLS = {"__enter__", "__getitem__", "__contains__", "__len__"}
PUBLIC_MEMBERS = {
    "store": (StoreReader, "episode episodes ids"),
    "inputs": (rigd.GateInput, "builder duration_s grippers live robot streams time_s"),
    "builder": (FindingBuilder, "at_least at_most failed limit passed unknown"),
}
BY_NAME = {"status.arms", "status.cameras", "status.streams"}
INTERNAL_STATUS = {"announcements", "card", "cards", "check", "counters", "processes"}


def commands(command, words="rigd"):
    for name, inner in getattr(command, "commands", {}).items():
        yield from commands(inner, f"{words} {name}")
    yield f"command {words}"
    positions = count(1)
    for param in command.params:
        kind = inspect.signature(command.callback).parameters[param.name].annotation
        flags = [flag for flag in (*param.opts, *param.secondary_opts) if flag.startswith("-")]
        for name in flags or [f"argument {next(positions)}"]:
            line = f"command {words} {name}"
            yield line + " (required)" * param.required
            yield from (f"{line} = {choice}" for choice in choices(kind))
            if param.default:
                yield f"{line} defaults to {param.default}"


def choices(kind):
    if get_origin(kind) is Literal:
        return list(get_args(kind))
    if isinstance(kind, EnumType):
        return [choice.value for choice in kind]
    return [choice for inner in get_args(kind) for choice in choices(inner)]


def keys(kind, path, driver=None):
    """A model's keys, and the choices of each."""
    if isinstance(kind, type) and issubclass(kind, BaseModel):
        if kind in (CameraSettings, DeviceSettings):  # The drivers have the keys.
            for plugin in Plugins().all(Driver, BUILT_IN).plugins.values():
                table = path.split(".")[1].removesuffix("s")
                yield from keys(plugin.record.settings_of(table), path, plugin.record.name)
            return
        if (field := kind.model_fields.get("driver")) and not field.exclude:
            path += f"({driver or '|'.join(get_args(field.annotation))})"
        for name, field in kind.model_fields.items():
            if name != "driver":
                yield f"{path}.{name}"
                yield from keys(field.annotation, f"{path}.{name}")
    elif isinstance(kind, str):
        yield f"{path} = {kind}"
    elif get_origin(kind) is dict:
        yield from keys(get_args(kind)[1], f"{path}.*")
    else:
        for inner in get_args(kind):
            yield from keys(inner, path)


def own(kind):
    return distribution("rigd").entry_points.select(group=f"rigd.{kind}").names


def variables():
    for package in ("rigd", "drivers", "calib", "integrations"):
        for source in (ROOT / package).rglob("*.py"):
            yield from (f"variable {n}" for n in re.findall(r'"(RIGD_\w+)"', source.read_text()))


def python_names():
    for module in (rigd, rigd_tap, rigd_gello):
        for name in module.__all__:
            value = getattr(module, name)
            if module is rigd:  # Its classes have internal members too.
                yield f"python rigd.{name}{parameters(value)}"
            else:
                yield from members(f"{module.__name__}.{name}", value)
    for name, (kind, public) in PUBLIC_MEMBERS.items():
        for member in public.split():
            is_field = member in kind.__annotations__
            yield f"python {name}.{member}{'' if is_field else parameters(getattr(kind, member))}"
    with rigd.open_episode(GOLDEN) as episode:
        examples = {
            "episode": episode,
            "pictures": next(iter(episode.cameras.values())),
            "channels": next(iter(episode.joints.values())),
        }
        for name, example in examples.items():
            yield from members(name, example)


def members(name, value):
    yield f"python {name}{parameters(value)}"
    for member in dir(value):
        is_own = not hasattr(Exception, member) and member != "exit_status"
        if member in PROTOCOLS or (is_own and not member.startswith("_")):
            yield f"python {name}.{member}{parameters(getattr(value, member))}"


def parameters(value):
    if not callable(value) or value in (rigd.RigdError, rigd.DeviceError):
        return ""
    bare = [p.replace(annotation=p.empty) for p in inspect.signature(value).parameters.values()]
    return str(inspect.Signature([p for p in bare if p.name != "self"]))


def routes():
    with tempfile.TemporaryDirectory() as folder:
        for route in new_app(Store(Path(folder)), is_live=True).routes:
            if route.path.startswith("/api/"):
                yield from (f"route {method} {route.path}" for method in route.methods - {"HEAD"})


def full_status():
    """With a take that is filed, one that is not yet, and one in progress."""
    bench = Bench()
    bench.begin_shift()
    for wait_s in (5, 0.25):
        bench.machine.start(None, None)
        bench.wait(2)
        bench.machine.stop("operator", "success")
        bench.wait(wait_s)
    bench.machine.start(None, None)
    bench.machine.health.monitor.lags_ms = {"main": 80}
    bench.machine.health.streams["top"].rate_hz = 30
    return status_of(bench.machine)


def status_and_metrics():
    status = full_status()
    yield from json_keys({key: status[key] for key in status.keys() - INTERNAL_STATUS}, "status")
    with tempfile.TemporaryDirectory() as folder:
        beat = Heartbeat(station="a", at=datetime.now(UTC), waiting=0, waiting_bytes=0)
        store = Store(Path(folder))
        store.backend.write("stations/a.json", beat.model_dump_json().encode())
        for family in StationCollector("a", store, lambda: status).collect():
            name = family.name + "_total" * (family.type == "counter")
            yield f"metric {name}"
            yield from (f"metric {name} {key}" for s in family.samples for key in s.labels)


def json_keys(value, path):
    if isinstance(value, dict):
        for key, inner in value.items():
            name = f"{path}.{'*' if path in BY_NAME else key}"
            yield name
            yield from json_keys(inner, name)
    elif isinstance(value, list | tuple):
        for inner in value:
            yield from json_keys(inner, f"{path}[]")


def surface():
    lines = {
        *commands(typer.main.get_command(main.new_app())),
        *keys(Station, "key station"),
        *keys(TaskCard, "key card"),
        *keys(DeckPolicy, "key deck"),
        *(f"gate {name}" for name in built_in_gates()),
        *(f"status.state = {state}" for state in get_args(State)),
        *(f"key ros {key}" for key in (*rigd_ros.REQUIRED_KEYS, *rigd_ros.OPTIONAL_KEYS)),
        *(f"command rigd export --format = {name}" for name in own("exporters")),
        *variables(),
        *python_names(),
        *routes(),
        *status_and_metrics(),
    }
    return sorted(lines)


if __name__ == "__main__":
    print("\n".join(surface()))
