"""Finds what there is to audit, and makes a job of each episode."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

import h5py

from rigd.audit.plugins import AuditPlugins
from rigd.audit.results import EpisodeAudit, EpisodeResult
from rigd.config.location import DEFAULT_FILE, find_store
from rigd.episode import layout
from rigd.episode.ids import ID_PATTERN
from rigd.errors import RigdError
from rigd.gates.rules import Preset
from rigd.jobs import CRASH, Runner, runner
from rigd.plugins import Plugin
from rigd.store.backends import is_remote
from rigd.store.store import Store
from rigd_calib.model import Kinematics
from rigd_drivers.datasets import DatasetError, OptionError
from rigd_drivers.datasets.columns import Floats
from rigd_drivers.datasets.episode import EpisodeSource, Reader, ReadOptions, camera_key
from rigd_drivers.datasets.lerobot_info import INFO
from rigd_drivers.datasets.reading import (
    NO_OPTIONS,
    find_dataset,
    guess_joint_unit,
    read_episode,
    unitless_joints,
)

PROBED_EPISODES = 8


@dataclass(frozen=True)
class AuditOptions:
    preset: Preset | None = None  # By default a rigd episode's own limits, and else `standard`.
    reader: str | None = None  # By default the one that finds episodes.
    reading: ReadOptions = NO_OPTIONS
    plugins: AuditPlugins = field(default_factory=AuditPlugins)
    with_figures: bool = False
    # By arm, or for every other arm under None: the model that the user named, or None for none.
    arms: Mapping[str | None, Kinematics | None] = field(default_factory=dict)


@dataclass(frozen=True)
class InDataset:
    """An episode of another recorder."""

    reader: str
    episode: EpisodeSource
    guessed_unit: str | None = None  # Of the joints that state none.


@dataclass(frozen=True)
class InStore:
    """An episode of ours in a bucket or a snapshot."""

    store: Store
    key: str


@dataclass(frozen=True)
class Job:
    """One episode to audit, with all that a worker needs for it."""

    episode: int
    id: str
    source: InDataset | InStore | Path  # A path is a file of ours.
    options: AuditOptions
    threads: int = 1  # For the episode's cameras.

    def damaged(self, why: str) -> EpisodeAudit:
        """The result for an episode that could not be judged at all."""
        known = self.source.episode.cameras if isinstance(self.source, InDataset) else ()
        cameras = map(camera_key, self.options.reading.camera or known)
        result = EpisodeResult(episode=self.episode, id=self.id, saved=False)
        return EpisodeAudit(result=result.with_damage(why, cameras))

    def unreadable(self, cause: str) -> EpisodeAudit:
        """The result after an error or a crash, whose cause may be the reader or the data."""
        by = f" by the reader '{self.source.reader}'" if isinstance(self.source, InDataset) else ""
        return self.damaged(f"It could not be read{by} ({cause}).")


def find_jobs(
    address: str | Path,
    options: AuditOptions,
    episodes: str | None = None,
    warn: Callable[[str], None] = lambda _: None,
) -> list[Job]:
    """A job for each of `episodes`, such as `0-9,12`. `warn` is told of each reader that failed."""
    is_wanted = _selection(episodes)
    if own := _own_episodes(str(address), options):
        if options.reader or options.reading != NO_OPTIONS:
            raise RigdError(
                "A rigd episode describes its own streams, and is judged whole. "
                "Leave out --reader, --camera, --state, --action, --fps and --units."
            )
        jobs = [Job(number, *named, options) for number, named in enumerate(own)]
    else:
        jobs = _dataset_jobs(Path(address), options, warn)
    if wanted := [job for job in jobs if is_wanted(job.episode)]:
        return wanted
    raise RigdError(
        f"{address} has no episode {episodes}. It has {jobs[0].episode} to {jobs[-1].episode}."
    )


def is_station_file_in_dataset(address: str) -> bool:
    """Whether this folder's station file came with the audited data, and so may name no code.

    It is the user's own if the data is episodes in that station's store.
    """
    if is_remote(address) or not DEFAULT_FILE.exists():
        return False
    here, path = Path.cwd(), Path(address).resolve()
    if (here / INFO).is_file():
        return True
    if not here.is_relative_to(path if path.is_dir() else path.parent):
        return False
    files = _own_files(path)
    return not files or Store(find_store(None)) not in map(Store.holding, files)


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


def _own_episodes(address: str, options: AuditOptions) -> list[tuple[str, InStore | Path]]:
    """The ID and the source of each rigd episode there, oldest first."""
    if not (is_remote(address) or Path(address).match("snapshots/*.json")):
        files = [] if options.reader else _own_files(Path(address).absolute())
        return [(file.stem, file) for file in files]
    from rigd.store.opening import open_catalog

    catalog = open_catalog(address)
    store = catalog.store
    # Not the index's rows, which leave a damaged file out.
    keys = [Path(key) for day in catalog.days() for key in store.keys(day)]
    keys = [key for key in keys if not catalog.snapshot or key.stem in catalog.snapshot.members]
    if not keys:
        raise RigdError(f"{address} has no episodes. Check its name.")
    return [(key.stem, InStore(store, str(key))) for key in sorted(keys, key=lambda k: k.name)]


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


def _dataset_jobs(path: Path, options: AuditOptions, warn: Callable[[str], None]) -> list[Job]:
    found = options.plugins.readers(options.reader)
    for problem in found.problems:
        warn(problem)
    with runner(crashed=lambda _: None) as run:  # Its worker starts only for another's reader.
        readers = [_finding_in_worker(each, run, options) for each in found.plugins.values()]
        dataset = find_dataset(path, readers, options.reading)
        for problem in dataset.problems:
            warn(problem)
        reader, episodes = dataset.reader.name, dataset.episodes
        unit = _probe(reader, episodes, options, map if found.plugins[reader].is_built_in else run)
    return [
        Job(number, source.id, InDataset(reader, source, unit), options)
        for number, source in episodes.items()
    ]


def _finding_in_worker(plugin: Plugin[Reader], run: Runner, options: AuditOptions) -> Reader:
    """The reader, with a `find` that cannot crash or freeze this process."""

    def find(path: Path, _: ReadOptions) -> list[EpisodeSource]:
        (sources,) = run(partial(_find, plugin.record.name, options), [path])
        if sources is None:
            raise DatasetError(f"The {plugin} failed in find ({CRASH}). Report this to its author.")
        return sources

    return plugin.record if plugin.is_built_in else replace(plugin.record, find=find)


def _find(reader: str, options: AuditOptions, path: Path) -> list[EpisodeSource] | None:
    return list(options.plugins.reader_in_worker(reader).find(path, options.reading))


def _probe(
    reader: str, episodes: Mapping[int, EpisodeSource], options: AuditOptions, run: Runner
) -> str | None:
    """Reads a few episodes, to guess the joints' unit and to check the user's options.

    An idle arm's small values fit any unit, so one guess serves the whole dataset.
    """
    sources, unfit = list(episodes.values()), None
    tables: list[Floats | None] = []  # None where the reader crashed.
    for source in sources[:: -(-len(sources) // PROBED_EPISODES)]:
        try:
            tables += run(partial(_unitless_joints, reader, options), [source])
        except OptionError as error:
            unfit = error
        except Exception:  # Its own audit will say what is wrong with it.
            continue
    if unfit and not tables:
        raise unfit
    return guess_joint_unit(table for table in tables if table is not None)


def _unitless_joints(name: str, options: AuditOptions, source: EpisodeSource) -> Floats:
    reader = options.plugins.reader_in_worker(name)
    return unitless_joints(read_episode(reader, source, options.reading))
