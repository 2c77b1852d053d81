"""Options and output that the commands share."""

import json
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from rigd.daemon.logs import one_line
from rigd.errors import RigdError

if TYPE_CHECKING:
    from rich.console import Console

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
