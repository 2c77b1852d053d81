"""The arguments of commands that work on many episodes."""

import functools
import getpass
import inspect
import sys
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from rigd.errors import RigdError

if TYPE_CHECKING:
    from rigd.store.catalog import Catalog
    from rigd.store.filters import Filters

PANEL = "Which episodes"
PROGRESS_FROM_STEPS = 20

StoreArgument = Annotated[
    str | None,
    typer.Argument(
        metavar="[STORE]",
        help="A store, s3://BUCKET/FOLDER or a snapshot. By default the station's store.",
    ),
]
ClusterOption = Annotated[
    str | None, typer.Option(metavar="ADDRESS", help="Work on this Dask scheduler's cluster.")
]
ByOption = Annotated[
    str | None, typer.Option(metavar="NAME", help="Who decides. By default your login.")
]
PeopleOption = Annotated[
    bool, typer.Option("--with-people", help="Even with a person in view.", rich_help_panel=PANEL)
]


def _option(metavar: str, text: str) -> Any:
    return typer.Option(metavar=metavar, help=text, rich_help_panel=PANEL)


def _filters(
    task: Annotated[
        list[str] | None, _option("TEXT", "An instruction, card or family. * stands for any text.")
    ] = None,
    operator: Annotated[list[str] | None, _option("NAME", "Repeat a filter for several.")] = None,
    station: Annotated[list[str] | None, _option("NAME", "Recorded there.")] = None,
    shift: Annotated[list[str] | None, _option("ID", "Recorded in it.")] = None,
    since: Annotated[str | None, _option("TIME", "A UTC day, a time, or 12h or 7d ago.")] = None,
    until: Annotated[str | None, _option("TIME", "A day counts to its end.")] = None,
    outcome: Annotated[list[str] | None, _option("LABEL", "success, failure or none.")] = None,
    flag: Annotated[list[str] | None, _option("GATE", "Flagged by it, or by 'any'.")] = None,
    without_flag: Annotated[list[str] | None, _option("GATE", "Not flagged by it.")] = None,
) -> "Filters":
    from rigd.store.filters import Filters, moment

    check_text(*(text for texts in (task, operator, station, shift) for text in texts or ()))
    return Filters(
        task=task or (),
        operator=operator or (),
        station=station or (),
        shift=shift or (),
        since=moment(since, "--since"),
        before=moment(until, "--until", end=True),
        outcome=outcome or (),
        flag=flag or (),
        without_flag=without_flag or (),
    )


def filtered(command: Callable[..., None]) -> Callable[..., None]:
    """Puts the filter options in place of a command's parameter `filters`."""
    options = inspect.signature(_filters).parameters
    own = inspect.signature(command).parameters
    parameters = [*(own[name] for name in own if name != "filters"), *options.values()]

    @functools.wraps(command)
    def wrapper(**given: Any) -> None:
        filters = _filters(**{name: given.pop(name) for name in options})
        command(filters=filters, **given)

    vars(wrapper)["__signature__"] = inspect.Signature(parameters)
    wrapper.__annotations__ = {each.name: each.annotation for each in parameters}
    return wrapper


def catalog_of(store: str | None, config: Path | None = None) -> "Catalog":
    from rigd.config.location import find_store
    from rigd.store.backends import Folder
    from rigd.store.catalog import Catalog, open_catalog

    if store is None:
        return Catalog(Folder(find_store(config)), None, progress)
    return open_catalog(store, progress, config)


def progress(steps: Sequence[str], title: str) -> Iterable[str]:
    if len(steps) < PROGRESS_FROM_STEPS or not sys.stderr.isatty():
        return steps
    from rich.progress import track

    from rigd.cli.common import terminal

    return track(steps, title, console=terminal(stderr=True), transient=True)


def check_reason(why: str) -> None:
    from rigd.store.relabel import MOST_SENTENCE_LETTERS, check_length

    check_text(why)
    check_length("--why", why, MOST_SENTENCE_LETTERS)


def check_text(*texts: str | None) -> None:
    try:
        "".join(filter(None, texts)).encode()
    except UnicodeEncodeError:
        raise RigdError("That text is not UTF-8. Set the terminal to UTF-8.") from None


def author(given: str | None) -> str:
    from rigd.store.relabel import MOST_NAME_LETTERS, check_length

    check_text(given)
    check_length("--by", given, MOST_NAME_LETTERS)
    try:
        return given or getpass.getuser()
    except (KeyError, OSError):
        raise RigdError("This user has no name. Say who you are with --by.") from None
