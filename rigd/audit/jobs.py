"""Finds what there is to audit. A job is one episode, and holds all that its audit needs."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

import h5py
from pydantic import BaseModel

from rigd.episode import layout
from rigd.episode.ids import ID_PATTERN
from rigd.errors import RigdError
from rigd.gates.rules import Preset
from rigd_drivers.datasets import ColumnError
from rigd_drivers.datasets.episode import Choices, Episode, Source
from rigd_drivers.datasets.lerobot_info import INFO
from rigd_drivers.datasets.reader import find_episodes, guess_joint_unit, read_episode

PROBED_EPISODES = 8


class Options(BaseModel):
    preset: Preset | None = None  # By default a rigd episode's own limits, and else `standard`.
    choices: Choices = Choices()
    is_unit_guessed: bool = False
    illustrate: bool = False
    threads: int = 1  # For an episode's cameras.


class Origin(BaseModel):
    """The store in which a job's source is a key."""

    store: str
    endpoint: str | None
    credentials_file: Path | None = None


class Job(BaseModel):
    episode: int
    id: str
    source: Source | Path  # Another recorder's episode, or a file of ours.
    options: Options = Options()
    origin: Origin | None = None


def find_jobs(path: Path, options: Options, episodes: str | None = None) -> list[Job]:
    """`episodes` is a list such as `0-9,12`."""
    found: list[tuple[int, str, Source | Path]]
    if files := _own_files(path.absolute()):
        refuse_choices(options)
        found = [(position, file.stem, file) for position, file in enumerate(files)]
    else:
        sources = find_episodes(path)
        found = [(source.index, source.id, source) for source in sources]
        options = _with_unit(options, sources)
    return numbered(path, found, options, episodes)


def refuse_choices(options: Options) -> None:
    if options.choices != Choices():
        raise RigdError(
            "A rigd episode describes its own streams, and is judged whole. "
            "Leave out --camera, --state, --action, --fps and --units."
        )


def numbered(
    path: Path | str,
    found: Sequence[tuple[int, str, Source | Path]],
    options: Options,
    episodes: str | None,
) -> list[Job]:
    is_wanted = _selection(episodes)
    jobs = [
        Job(episode=index, id=name, source=source, options=options)
        for index, name, source in found
        if is_wanted(index)
    ]
    if not jobs:
        raise RigdError(
            f"{path} has no episode {episodes}. It has {found[0][0]} to {found[-1][0]}."
        )
    return jobs


def _selection(episodes: str | None) -> Callable[[int], bool]:
    if episodes is None:
        return lambda _: True
    spans = []
    for part in episodes.split(","):
        span = re.fullmatch(r"\s*(\d+)\s*(?:-\s*(\d+)\s*)?", part)
        if not span:
            raise RigdError(f"'{episodes}' is not a list of episodes. Write it like 0-9,12.")
        spans.append(range(int(span[1]), int(span[2] or span[1]) + 1))
    return lambda index: any(index in span for span in spans)


def _own_files(path: Path) -> list[Path]:
    if (path / INFO).is_file():
        return []
    files = [path] if path.is_file() else path.rglob("*.h5")
    own = (file for file in files if not file.name.startswith(".") and _is_ours(file))
    return sorted(own, key=lambda file: (file.name, file))


def _is_ours(file: Path) -> bool:
    if ID_PATTERN.fullmatch(file.stem):
        return True  # Even when it is too damaged to say so.
    try:
        with h5py.File(file, "r", locking=False) as opened:
            return bool(opened.attrs.get("format") == layout.FORMAT)
    except OSError:
        return False


def _with_unit(options: Options, sources: list[Source]) -> Options:
    """An idle arm's small values fit any unit, so one guess serves the whole dataset."""
    spread = sources[:: -(-len(sources) // PROBED_EPISODES)]
    guess = guess_joint_unit(_probe(spread, options.choices))
    if options.choices.unit or not guess:
        return options
    choices = options.choices.model_copy(update={"unit": guess})
    return options.model_copy(update={"choices": choices, "is_unit_guessed": True})


def _probe(sources: list[Source], choices: Choices) -> list[Episode]:
    """Columns that cannot be found are the user's to name, not a fault of each episode."""
    episodes, unfound = [], None
    for source in sources:
        try:
            episodes.append(replace(read_episode(source, choices, unopened={}), cameras=()))
        except ColumnError as error:
            unfound = error
        except Exception:  # Its own audit will say what is wrong with it.
            continue
    if unfound and not episodes:
        raise unfound
    return episodes
