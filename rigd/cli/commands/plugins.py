import faulthandler
import os
import time
from typing import TYPE_CHECKING

import typer

from rigd.cli.common import ConfigOption, JsonOption, PluginFiles, plugins_for, print_json, tell
from rigd.errors import RefusedError

if TYPE_CHECKING:
    from rigd.plugins import Plugins, Record

app = typer.Typer()

Names = list[tuple[str, str]]  # Each with its kind's title, as in ("drivers", "oak").


@app.command()
def plugins(
    plugin: PluginFiles = None, config: ConfigOption = None, as_json: JsonOption = False
) -> None:
    """List the drivers, gates, readers and exporters. Exits 1 if a plugin does not load."""
    from rigd.plugins import name_clash

    found, problems = plugins_for(plugin, config), []
    origins: dict[str, dict[str, str]] = {title: {} for title in _kinds()}
    for origin in dict.fromkeys(o for kind in _kinds().values() for o in found.origins(kind)):
        names, failures = _names_from_a_child(found, origin)
        problems += failures
        for title, name in names:
            if (first := origins[title].setdefault(name, origin)) != origin:
                problems.append(name_clash(_kinds()[title], name, origin, first))
    if as_json:
        print_json({title: sorted(names) for title, names in origins.items()})
    else:
        _print(origins)
    for problem in dict.fromkeys(problems):
        tell(f"rigd: {problem}")
    if problems:
        raise typer.Exit(RefusedError.exit_status)


def _kinds() -> dict[str, type["Record"]]:
    from rigd import Driver, Exporter, Gate, Reader

    return {"drivers": Driver, "gates": Gate, "readers": Reader, "exporters": Exporter}


def _names_from_a_child(found: "Plugins", origin: str) -> tuple[Names, list[str]]:
    """Loads one package or file in another process, which it may crash or hang."""
    from concurrent.futures.process import BrokenProcessPool, ProcessPoolExecutor
    from multiprocessing import get_context

    from rigd.plugins import BUILT_IN, LOAD_LIMIT_S, not_loaded

    if origin == BUILT_IN:
        return _names(found, origin)
    began_s = time.monotonic()
    with ProcessPoolExecutor(1, get_context("spawn"), _exit_after, (LOAD_LIMIT_S,)) as child:
        try:
            return child.submit(_names, found, origin).result()
        except BrokenProcessPool:
            has_hung = time.monotonic() - began_s > LOAD_LIMIT_S
    cause = f"it took over {LOAD_LIMIT_S:g} s" if has_hung else "it crashed its process"
    return [], [not_loaded(origin, cause)]


def _exit_after(limit_s: float) -> None:
    """Has this process say where it hangs, and end, even if C code holds the interpreter."""
    os.dup2(2, 1)
    faulthandler.dump_traceback_later(limit_s, exit=True)


def _names(found: "Plugins", origin: str) -> tuple[Names, list[str]]:
    loaded = {title: found.all(kind, origin) for title, kind in _kinds().items()}
    problems = [problem for each in loaded.values() for problem in each.problems]
    return [(title, name) for title, each in loaded.items() for name in each.plugins], problems


def _print(origins: dict[str, dict[str, str]]) -> None:
    from textwrap import fill

    for title, names in origins.items():
        print(title.capitalize())
        for origin in dict.fromkeys(names.values()):
            line = f"{origin}: {', '.join(sorted(n for n in names if names[n] == origin))}"
            print(fill(line, 100, initial_indent="  ", subsequent_indent="    "))
