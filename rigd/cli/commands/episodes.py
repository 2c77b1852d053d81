from pathlib import Path
from typing import Annotated, Any

import typer

from rigd.cli.commands.take import FailureClassOption
from rigd.cli.common import ConfigOption, JsonOption, print_json, tell, terminal
from rigd.cli.selecting import ByOption, author, check_text
from rigd.errors import RigdError

app = typer.Typer()

PANEL = "Episodes"
EPISODE_HELP = "An ID, a unique part of one, `last`, or a file."


@app.command(rich_help_panel=PANEL)
def show(
    episode: Annotated[str, typer.Argument(help=EPISODE_HELP)],
    config: ConfigOption = None,
    as_json: JsonOption = False,
) -> None:
    """Show an episode, and why it was saved or refused."""
    from rigd.cli.episode_text import episode_lines
    from rigd.store.labels import history
    from rigd.store.reading import open_episode
    from rigd.store.store import Store

    path = _find(episode, config)
    with open_episode(path) as opened:
        episode_id, store = opened.meta["id"], Store.holding(path)
        entries = history(store, episode_id) if store else []
        changes = [entry.model_dump(mode="json", exclude_unset=True) for entry in entries]
        if as_json:
            names = {"id": episode_id, "path": str(path), "saved": opened.verdict["saved"]}
            parts = {
                name: getattr(opened, name)
                for name in ("recalled", "meta", "verdict", "calibration")
            }
            print_json(names | parts | {"history": changes})
        else:
            print(*episode_lines(path, opened, changes), sep="\n")


@app.command(rich_help_panel=PANEL)
def label(
    episodes: Annotated[list[str], typer.Argument(help=EPISODE_HELP)],
    success: Annotated[bool, typer.Option("--success", help="The task was done.")] = False,
    failure: Annotated[bool, typer.Option("--failure", help="The task failed.")] = False,
    no_outcome: Annotated[
        bool, typer.Option("--no-outcome", help="Take the outcome back.")
    ] = False,
    failure_class: FailureClassOption = None,
    task: Annotated[
        str | None, typer.Option(metavar="TEXT", help="A corrected instruction.")
    ] = None,
    paraphrase: Annotated[
        list[str] | None, typer.Option(metavar="TEXT", help="Add another way to say it.")
    ] = None,
    notes: Annotated[str | None, typer.Option(metavar="TEXT", help="Replace the notes.")] = None,
    person: Annotated[
        bool | None, typer.Option("--person/--no-person", help="Whether a person is in view.")
    ] = None,
    by: ByOption = None,
    config: ConfigOption = None,
) -> None:
    """Label episodes. Files stay as they are, and no label overrides a gate."""
    from rigd.store.relabel import relabel
    from rigd.store.store import Store

    outcomes = {"success": success, "failure": failure, None: no_outcome}
    chosen = [{"outcome": outcome} for outcome, is_set in outcomes.items() if is_set]
    if len(chosen) > 1:
        raise RigdError("Give only one of --success, --failure and --no-outcome.")
    given = {"failure_class": failure_class, "task": task, "notes": notes, "person_in_view": person}
    changes: dict[str, Any] = {key: value for key, value in given.items() if value is not None}
    changes |= chosen[0] if chosen else {}
    if not (changes or paraphrase):
        raise RigdError("Say what to set, such as --success. `rigd label --help` lists it all.")
    check_text(failure_class, task, notes, *paraphrase or ())
    paths = list(dict.fromkeys(_find(episode, config) for episode in episodes))
    chosen_keys: dict[Any, list[str]] = {}
    for path in paths:
        if (store := Store.holding(path)) is None:
            raise RigdError(f"{path} is not in a store, where labels are kept. Label the original.")
        chosen_keys.setdefault(store, []).append("/".join(path.resolve().parts[-3:]))
    relabel(chosen_keys, changes, paraphrases=paraphrase or (), by=author(by))
    tell(f"Labelled {len(paths)} episode{'s' * (len(paths) > 1)}.")


@app.command(rich_help_panel=PANEL)
def verify(
    path: Annotated[Path, typer.Argument(help="An episode, or a folder of them.")],
    as_json: JsonOption = False,
) -> None:
    """Check that no byte of an episode has changed."""
    from rich.progress import track

    from rigd.episode.verify import problem_with

    if not path.exists():
        raise RigdError(f"There is no {path}. Give an episode, or a folder of them.")
    files = sorted(path.rglob("[!.]*.h5")) if path.is_dir() else [path]
    if not files:
        raise RigdError(f"There is no episode in {path}. Give a store, or a folder of .h5 files.")
    progress = terminal(stderr=True)
    shown = track(
        files, "Verifying", console=progress, transient=True, disable=not progress.is_terminal
    )
    problems = {str(file): problem for file in shown if (problem := problem_with(file))}
    if as_json:
        damaged = [{"path": file, "problem": problem} for file, problem in problems.items()]
        print_json({"checked": len(files), "damaged": damaged})
    else:
        for file, problem in problems.items():
            print(f"{file}: {problem}")
        print(f"{len(files) - len(problems)} of {len(files)} intact.")
    raise typer.Exit(1 if problems else 0)


def _find(episode: str, config: Path | None) -> Path:
    from rigd.config.location import find_store
    from rigd.store.store import Store

    if episode.endswith(".h5") or "/" in episode:
        return Path(episode)
    store = Store(find_store(config))
    return store.root / store.find(episode)
