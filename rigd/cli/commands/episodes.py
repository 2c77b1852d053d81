"""`rigd show`, `label`, `restore` and `verify`."""

from collections import defaultdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from rigd.cli.commands.take import FailureClassOption
from rigd.cli.common import ConfigOption, JsonOption, plugins_for, print_json, tell
from rigd.cli.selecting import ByOption, author, check_text, progress
from rigd.errors import RigdError

if TYPE_CHECKING:
    from rigd.store.store import Store

app = typer.Typer()

PANEL = "Episodes"
EPISODE_HELP = "An ID, a unique part of one, `last`, or a file."


def _text(metavar: str, help_text: str) -> Any:
    return typer.Option(metavar=metavar, help=help_text)


StoreOption = Annotated[
    str | None,
    typer.Option(
        "--store", metavar="STORE", help="The folder or bucket of an ID. By default the station's."
    ),
]
SuccessOption = Annotated[bool, typer.Option("--success", help="The task was done.")]
FailureOption = Annotated[bool, typer.Option("--failure", help="The task failed.")]


@app.command(rich_help_panel=PANEL)
def show(
    episode: Annotated[str, typer.Argument(help=EPISODE_HELP)],
    store: StoreOption = None,
    config: ConfigOption = None,
    as_json: JsonOption = False,
) -> None:
    """Show an episode, and why it was saved or refused."""
    from rigd.cli.episode_text import episode_lines
    from rigd.store.reading import bring_up_to_date, find_episode, open_recorded

    holder, key = find_episode(episode, store, config)
    path = holder.address(key) if holder else key
    with open_recorded(holder, key) as opened:
        state = bring_up_to_date(opened, holder)
        if as_json:
            names = {"id": state.meta["id"], "path": path, "saved": state.verdict.saved}
            parts = {k: getattr(opened, k) for k in ("recalled", "meta", "verdict", "calibration")}
            history = [entry.model_dump(mode="json", exclude_unset=True) for entry in state.history]
            print_json(names | parts | {"history": history})
        else:
            print(*episode_lines(path, opened, state.history), sep="\n")


@app.command(rich_help_panel=PANEL)
def label(
    episodes: Annotated[list[str], typer.Argument(help=EPISODE_HELP)],
    success: SuccessOption = False,
    failure: FailureOption = False,
    no_outcome: Annotated[
        bool, typer.Option("--no-outcome", help="Take the outcome back.")
    ] = False,
    failure_class: FailureClassOption = None,
    task: Annotated[str | None, _text("TEXT", "A corrected instruction.")] = None,
    paraphrase: Annotated[list[str] | None, _text("TEXT", "Add another way to say it.")] = None,
    notes: Annotated[str | None, _text("TEXT", "Replace the notes.")] = None,
    person: Annotated[
        bool | None, typer.Option("--person/--no-person", help="Whether a person is in view.")
    ] = None,
    tag: Annotated[list[str] | None, _text("KEY=VALUE", "Set a tag, for --where.")] = None,
    untag: Annotated[list[str] | None, _text("KEY", "Remove a tag.")] = None,
    exclude: Annotated[str | None, _text("REASON", "Keep it out of training.")] = None,
    include: Annotated[bool, typer.Option("--include", help="Take an exclusion back.")] = False,
    operator: Annotated[str | None, _text("NAME", "Who really recorded it.")] = None,
    consent: Annotated[str | None, _text("REFERENCE", "The consent that it rests on.")] = None,
    no_consent: Annotated[bool, typer.Option("--no-consent", help="It rests on none.")] = False,
    by: ByOption = None,
    store: StoreOption = None,
    config: ConfigOption = None,
) -> None:
    """Label episodes. Files stay as they are, and no label overrides a gate."""
    from rigd.store.relabel import relabel

    check_text(failure_class, task, notes, exclude, operator, consent)
    check_text(*paraphrase or (), *tag or (), *untag or ())
    given = {
        "failure_class": failure_class,
        "task": task,
        "notes": notes,
        "person_in_view": person,
        "tags": _tags(tag or [], untag or []) or None,
        "excluded": exclude,
        "operator": operator and operator.strip(),
        "consent": consent and consent.strip(),
    }
    changes: dict[str, Any] = {key: value for key, value in given.items() if value is not None}
    changes |= _outcome(success, failure)
    for key, is_taken_back, options in (
        ("outcome", no_outcome, "--success, --failure and --no-outcome"),
        ("excluded", include, "--exclude and --include"),
        ("consent", no_consent, "--consent and --no-consent"),
    ):
        if is_taken_back and changes.setdefault(key, None) is not None:
            raise RigdError(f"Give only one of {options}.")
    if not (changes or paraphrase):
        raise RigdError("Say what to set, such as --success. `rigd label --help` lists it all.")
    found = dict.fromkeys(_in_a_store(episode, store, config) for episode in episodes)
    keys = defaultdict(list)
    for holder, key in found:
        keys[holder].append(key)
    relabel(keys, changes, paraphrases=paraphrase or (), by=author(by))
    tell(f"Labelled {len(found)} episode{'s' * (len(found) > 1)}.")


@app.command(rich_help_panel=PANEL)
def restore(
    episode: Annotated[str, typer.Argument(help=EPISODE_HELP)],
    success: SuccessOption = False,
    failure: FailureOption = False,
    failure_class: FailureClassOption = None,
    by: ByOption = None,
    store: StoreOption = None,
    config: ConfigOption = None,
) -> None:
    """Save a take that was discarded by mistake, if every other gate passes it."""
    from rigd.gates.plugin_gates import PluginGates
    from rigd.store.reading import bring_up_to_date, open_recorded
    from rigd.store.rejudge import restore

    check_text(failure_class)
    labels = _outcome(success, failure)
    if failure_class:
        labels["failure_class"] = failure_class
    holder, key = _in_a_store(episode, store, config)
    with PluginGates(plugins_for(None, config)) as plugin_gates:
        restore(holder, key, labels, plugin_gates, by=author(by))
    with open_recorded(holder, key) as restored:
        state = bring_up_to_date(restored, holder)
    is_kept = not (state.recalled or state.meta["excluded"])
    but = "" if is_kept else ", but a recall or an exclusion keeps it out of training"
    tell(f"Restored {Path(key).stem}. It is saved{but}.")


@app.command(rich_help_panel=PANEL)
def verify(
    path: Annotated[Path, typer.Argument(help="An episode, or a folder of them.")],
    as_json: JsonOption = False,
) -> None:
    """Check that no byte of an episode has changed."""
    from rigd.episode.reader import problem_with

    if not path.exists():
        raise RigdError(f"There is no {path}. Give an episode, or a folder of them.")
    files = sorted(path.rglob("[!.]*.h5")) if path.is_dir() else [path]
    if not files:
        raise RigdError(f"There is no episode in {path}. Give a store, or a folder of .h5 files.")
    shown = progress([str(file) for file in files], "Verifying")
    problems = {file: problem for file in shown if (problem := problem_with(Path(file)))}
    if as_json:
        damaged = [{"path": file, "problem": problem} for file, problem in problems.items()]
        print_json({"checked": len(files), "damaged": damaged})
    else:
        for file, problem in problems.items():
            print(f"{file}: {problem}")
        print(f"{len(files) - len(problems)} of {len(files)} intact.")
    raise typer.Exit(1 if problems else 0)


def _in_a_store(episode: str, store: str | None, config: Path | None) -> tuple["Store", str]:
    from rigd.store.reading import find_episode

    holder, key = find_episode(episode, store, config)
    if holder is None:
        raise RigdError(f"{key} is not in a store, where labels are kept. Label the original.")
    return holder, key


def _outcome(success: bool, failure: bool) -> dict[str, str]:
    if success and failure:
        raise RigdError("Give only one of --success and --failure.")
    return {"outcome": "success" if success else "failure"} if success or failure else {}


def _tags(pairs: list[str], removed: list[str]) -> dict[str, str | None]:
    tags: dict[str, str | None] = dict.fromkeys(key.strip() for key in removed)
    for pair in pairs:
        key, equals, value = (part.strip() for part in pair.partition("="))
        if not equals:
            raise RigdError(f"--tag takes KEY=VALUE, as in --tag {key[:40]}=yes.")
        if tags.setdefault(key, value) != value:
            raise RigdError(f"The tag '{key[:40]}' is given twice. A tag has one value.")
    return tags
