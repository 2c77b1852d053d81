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
from rigd.store.filters import OPTIONS, Filters, Option
from rigd.store.filters import check_text as check_text

if TYPE_CHECKING:
    from rigd.store.catalog import Catalog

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


def _parameter(name: str, option: Option) -> inspect.Parameter:
    shown: dict[str, Any] = {"help": option.help, "rich_help_panel": PANEL}
    if option.kind is bool:
        declared = typer.Option(f"--{name}/--{option.metavar}".replace("_", "-"), **shown)
    else:
        declared = typer.Option(f"--{name}".replace("_", "-"), metavar=option.metavar, **shown)
    annotation = Annotated[option.kind | None, declared]  # type: ignore[name-defined]
    return inspect.Parameter(
        name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation
    )


def filtered(command: Callable[..., None], *, with_states: bool = True) -> Callable[..., None]:
    """Puts the filter options in place of a command's parameter `filters`."""
    options = {name: o for name, (_, o) in OPTIONS.items() if with_states or o.kind is not bool}
    own = inspect.signature(command).parameters
    parameters = [
        *(own[name] for name in own if name != "filters"),
        *(_parameter(name, option) for name, option in options.items()),
    ]

    @functools.wraps(command)
    def wrapper(**given: Any) -> None:
        filters = Filters.of({name: given.pop(name) for name in options})
        command(filters=filters, **given)

    vars(wrapper)["__signature__"] = inspect.Signature(parameters)
    wrapper.__annotations__ = {each.name: each.annotation for each in parameters}
    return wrapper


# Training takes only usable episodes, so its commands lack --refused, --excluded and the like.
filtered_for_training = functools.partial(filtered, with_states=False)


def catalog_of(store: str | None, config: Path | None = None) -> "Catalog":
    """The catalog of a command's STORE argument, which is by default the station's store."""
    from rigd.config.location import find_store
    from rigd.store.catalog import Catalog
    from rigd.store.opening import open_catalog
    from rigd.store.store import Store

    if store is None:
        return Catalog(Store(find_store(config)), None, progress)
    return open_catalog(store, progress, config)


def progress(steps: Sequence[str], title: str) -> Iterable[str]:
    """Passes the steps on, with a bar on the terminal if they are many."""
    if len(steps) < PROGRESS_FROM_STEPS or not sys.stderr.isatty():
        return steps
    from rich.progress import track

    from rigd.cli.common import terminal

    return track(steps, title, console=terminal(stderr=True), transient=True)


def check_reason(why: str) -> None:
    from rigd.store.relabel import MOST_SENTENCE_LETTERS, check_length

    check_text(why)
    check_length("--why", why, MOST_SENTENCE_LETTERS)


def author(given: str | None) -> str:
    """The name that a decision is logged under."""
    from rigd.store.relabel import MOST_NAME_LETTERS, check_length

    check_text(given)
    check_length("--by", given, MOST_NAME_LETTERS)
    try:
        return given or getpass.getuser()
    except (KeyError, OSError):
        raise RigdError("This user has no name. Say who you are with --by.") from None
