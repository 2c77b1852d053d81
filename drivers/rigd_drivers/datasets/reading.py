"""Finds and reads a dataset's episodes with the readers that it is given."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from rigd_drivers.datasets import DatasetError
from rigd_drivers.datasets.columns import Floats
from rigd_drivers.datasets.episode import (
    READER_OPTIONS,
    DatasetEpisode,
    EpisodeSource,
    Reader,
    ReadOptions,
    chosen_cameras,
)
from rigd_drivers.datasets.lerobot_info import INFO
from rigd_drivers.series import Series
from rigd_drivers.streams import JointStream
from rigd_drivers.units import guess_unit

NO_OPTIONS = ReadOptions()


@dataclass(frozen=True)
class Dataset:
    """A dataset's episodes by their numbers, and the reader that found them."""

    reader: Reader
    episodes: dict[int, EpisodeSource]
    problems: list[str]  # Why other readers could not look at it.


def find_dataset(
    path: Path, readers: Iterable[Reader], options: ReadOptions = NO_OPTIONS
) -> Dataset:
    """Ask every reader. Exactly one must find episodes, and one that fails stops no other."""
    path = path.absolute()
    if not path.exists():
        raise DatasetError(f"{path} does not exist.")
    claims, problems = [], []
    for reader in readers:
        try:
            if sources := list(reader.find(path, options)):
                claims.append((reader, sources))
        except DatasetError as error:
            problems.append(str(error))
    if not claims:
        is_explained = problems and (path / INFO).is_file()
        hints = [] if is_explained else [f"{path} holds no episodes. {_hint(path)}"]
        raise DatasetError(" ".join([*problems, *hints]))
    if len(claims) > 1:
        found = " and ".join(f"'{reader.name}' finds {len(own)}" for reader, own in claims)
        raise DatasetError(
            f"Several readers find episodes in {path}: {found}. Choose one with --reader."
        )
    reader, sources = claims[0]
    for option in READER_OPTIONS:
        if getattr(options, option) and option not in reader.options:
            raise DatasetError(f"The reader '{reader.name}' takes no --{option}. Leave it out.")
    return Dataset(reader, _by_number(sources), problems)


def read_episode(
    reader: Reader, source: EpisodeSource, options: ReadOptions = NO_OPTIONS
) -> DatasetEpisode:
    """Read one episode, with only the chosen cameras, and the user's unit for its joints."""
    episode = reader.read(source, options)
    cameras = [*episode.frames, *episode.unopened]
    unwanted = set(cameras) - set(chosen_cameras(cameras, options))
    return replace(
        episode,
        streams={
            name: _in_unit(series, options.units)
            for name, series in episode.streams.items()
            if name not in unwanted
        },
        frames={name: each for name, each in episode.frames.items() if name not in unwanted},
        unopened={name: why for name, why in episode.unopened.items() if name not in unwanted},
    )


def unitless_joints(episode: DatasetEpisode) -> Floats:
    """The finite positions, as [row, joint], of the joints that state no unit.

    They are the state's. A state of zeros says nothing of its unit, so then the command's.
    """
    for role in ("state", "command"):
        own = [
            each.columns["position"][:, _needs_unit(each.stream)]
            for each in episode.streams.values()
            if isinstance(each.stream, JointStream) and each.stream.role == role
        ]
        rows = min(map(len, own), default=0)  # Two arms may have different rates.
        thinned = [each[np.arange(rows) * len(each) // rows] for each in own]
        if own and (values := np.hstack(thinned)).any():
            return np.asarray(values[np.isfinite(values).all(axis=1)])
    return np.zeros((0, 0))


def guess_joint_unit(unitless: Iterable[Floats]) -> str | None:
    """One unit for several episodes' `unitless_joints`, or None if no joint needs one."""
    tables = [table for table in unitless if table.size]
    alike = [table for table in tables if table.shape[1] == tables[0].shape[1]]
    return guess_unit(np.vstack(alike)) if alike else None


def _by_number(sources: Sequence[EpisodeSource]) -> dict[int, EpisodeSource]:
    """By the dataset's own numbers if each episode has a different one, and else by position."""
    numbered = {source.index: source for source in sources if source.index is not None}
    return numbered if len(numbered) == len(sources) else dict(enumerate(sources))


def _needs_unit(stream: JointStream) -> list[bool]:
    units = zip(stream.names, stream.units, strict=True)
    return [not unit and name not in stream.grippers for name, unit in units]


def _in_unit(series: Series, unit: str | None) -> Series:
    if not unit or not isinstance(stream := series.stream, JointStream):
        return series
    stated = zip(_needs_unit(stream), stream.units, strict=True)
    units = tuple(unit if is_bare else own for is_bare, own in stated)
    return replace(series, stream=stream.model_copy(update={"units": units}))


def _hint(path: Path) -> str:
    if (path / INFO).is_file():
        return "Its data folder is empty or missing."
    above = (folder for folder in path.parents if (folder / INFO).is_file())
    below = (info.parents[1] for depth in ("*", "*/*") for info in path.glob(f"{depth}/{INFO}"))
    if near := next(above, None) or min(below, default=None):
        return f"Did you mean the dataset {near}?"
    return (
        f"Give a LeRobot dataset's folder (it has {INFO}), or ALOHA .hdf5 files. "
        "Another format needs a reader plugin."
    )
