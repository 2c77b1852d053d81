"""A dataset's episodes, one after another and then again, on one endless count of rows."""

import bisect
import functools
import itertools
import logging
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from rigd_drivers.datasets import DatasetError
from rigd_drivers.datasets.episode import Episode, Source
from rigd_drivers.datasets.reader import find_episodes, read_episode
from rigd_drivers.sim.events import EventLog
from rigd_drivers.sim.timeline import Timeline
from rigd_drivers.streams import JointStream

log = logging.getLogger(__name__)


class Place(NamedTuple):
    turn: int  # How many episodes have played before.
    episode: Episode
    row: int


class Playing(NamedTuple):
    episode: int  # The dataset's own index.
    start_ns: int
    stop_ns: int


class Playlist:
    """Episodes are read as they come up, so a large dataset starts at once."""

    def __init__(self, dataset: Path) -> None:
        self._unread = iter(find_episodes(dataset))
        self._sources: list[Source] = []
        self._starts = [0]
        self._episode = functools.lru_cache(maxsize=3)(self._read)
        self._problem = ""
        if not self._extend():
            raise DatasetError(f"No episode of {dataset} can be replayed. {self._problem}")

    @functools.cached_property
    def first(self) -> Episode:
        return self._episode(0)

    def locate(self, count: int) -> Place:
        while count >= self._starts[-1] and self._extend():
            pass
        laps, count = divmod(max(count, 0), self._starts[-1])
        position = bisect.bisect_right(self._starts, count) - 1
        turn = laps * len(self._sources) + position
        return Place(turn, self._episode(position), count - self._starts[position])

    def schedule(self, epoch_ns: int) -> Iterator[Playing]:
        count = 0
        for turn in itertools.count():
            stop = count + _rows(self.locate(count).episode)
            start_ns, stop_ns = (round(n * 1e9 / self.first.rate_hz) for n in (count, stop))
            index = self._sources[turn % len(self._sources)].index
            yield Playing(index, epoch_ns + start_ns, epoch_ns + stop_ns)
            count = stop

    def _extend(self) -> bool:
        """Add the next episode that can be played. Every process skips the same ones."""
        for source in self._unread:
            self._sources.append(source)
            try:
                self._starts.append(self._starts[-1] + _rows(self._episode(len(self._sources) - 1)))
                return True
            except DatasetError as error:
                self._sources.pop()
                self._problem = str(error)
                log.warning("Episode %s is not replayed. %s", source.id, error)
        return False

    def _read(self, position: int) -> Episode:
        episode = read_episode(self._sources[position])
        if position and (missing := _layout(self.first) - _layout(episode)):
            raise DatasetError(f"Its {min(missing)[0]} is missing, or unlike the first episode's.")
        return episode


def episode_times(dataset: Path, run_dir: Path) -> Iterator[Playing]:
    """When each episode plays on a running station, in station time, from its start and forever."""
    return Playlist(dataset).schedule(Timeline(EventLog(run_dir).events).epoch_ns)


def _rows(episode: Episode) -> int:
    return len(episode.channels[0].values)


def _layout(episode: Episode) -> set[tuple[str, ...]]:
    joints = [c.stream for c in episode.channels if isinstance(c.stream, JointStream)]
    return {(s.name, *s.names) for s in joints} | {(c.stream.name,) for c in episode.cameras}
