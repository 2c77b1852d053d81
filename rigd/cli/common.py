"""Options and output that the commands share."""

import json
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from rigd.config.location import DEFAULT_FILE, plugin_files
from rigd.daemon.logs import one_line
from rigd.errors import RigdError

if TYPE_CHECKING:
    from rich.console import Console

    from rigd.plugins import Plugins

ConfigOption = Annotated[
    Path | None,
    typer.Option(
        "--config",
        envvar="RIGD_CONFIG",
        metavar="FILE",
        help="The station file. By default station.toml in this folder.",
    ),
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print one JSON value and nothing else.")]
PluginFiles = Annotated[
    list[Path] | None,
    typer.Option(
        "--plugin", metavar="FILE", help="A Python file of plugins, besides the station file's."
    ),
]


def plugins_for(files: list[Path] | None, config: Path | None) -> "Plugins":
    """The installed plugins, those that the user's station file names, if any, and `files`."""
    from rigd.plugins import Plugins

    named = plugin_files(config) if config or DEFAULT_FILE.exists() else ()
    return Plugins(tuple(dict.fromkeys([*named, *(file.resolve() for file in files or ())])))


def print_json(value: object) -> None:
    print(json.dumps(value, allow_nan=False))


def terminal(*, stderr: bool = False) -> "Console":
    """A console on which users' text is never read as markup."""
    from rich.console import Console

    return Console(markup=False, emoji=False, highlight=False, stderr=stderr)


@contextmanager
def bad_input(*errors: type[Exception]) -> Iterator[None]:
    """Report the drivers' and the geometry library's own errors as bad input."""
    try:
        yield
    except errors as error:
        raise RigdError(str(error)) from error


def tell(text: str) -> None:
    """Progress and prompts go to standard error, so that standard output holds only the result."""
    print(one_line(text), file=sys.stderr, flush=True)
