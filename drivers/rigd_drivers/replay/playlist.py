"""A dataset's episodes, one after another and then again, on one endless count of rows."""

import bisect
import functools
import itertools
import logging
from collections.abc import Callable, Collection, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from rigd_drivers.datasets import DatasetError
from rigd_drivers.datasets.aloha import ALOHA
from rigd_drivers.datasets.episode import DatasetEpisode
from rigd_drivers.datasets.lerobot import LEROBOT
from rigd_drivers.datasets.reading import find_dataset, read_episode
from rigd_drivers.datasets.words import says, vocabulary
from rigd_drivers.series import Series
from rigd_drivers.sim.events import EventLog, Timeline
from rigd_drivers.streams import CameraStream, JointStream

log = logging.getLogger(__name__)

READERS = LEROBOT, ALOHA  # In their episodes all streams have the same rows, at one rate.

Tables = dict[str, dict[str, Any]]

ON_AN_ARM = vocabulary("wrist hand gripper")


class PlaylistRow(NamedTuple):
    """A row of an episode, at one of the times that it plays."""

    turn: int  # How many episodes have played before.
    episode: DatasetEpisode
    row: int


class Playing(NamedTuple):
    """When an episode plays."""

    episode: int  # The dataset's own index.
    start_ns: int
    stop_ns: int


class Playlist:
    """Maps a count of rows to an episode. Each is read when it comes up, for a quick start."""

    def __init__(self, dataset: Path) -> None:
        self._dataset = find_dataset(dataset, READERS)
        self._unread = iter(self._dataset.episodes)
        self._indices: list[int] = []  # Of the episodes that play.
        self._starts = [0]
        self._episode = functools.lru_cache(maxsize=3)(self._read)
        self._problem = ""
        if not self._extend():
            raise DatasetError(f"No episode of {dataset} can be replayed. {self._problem}")
        self.rate_hz = _state(self.first).stream.rate_hz or 0

    @functools.cached_property
    def first(self) -> DatasetEpisode:
        return self._episode(0)

    def locate(self, count: int) -> PlaylistRow:
        while count >= self._starts[-1] and self._extend():
            pass
        laps, count = divmod(max(count, 0), self._starts[-1])
        position = bisect.bisect_right(self._starts, count) - 1
        turn = laps * len(self._indices) + position
        return PlaylistRow(turn, self._episode(position), count - self._starts[position])

    def schedule(self, epoch_ns: int) -> Iterator[Playing]:
        count = 0
        for turn in itertools.count():
            stop = count + _rows(self.locate(count).episode)
            start_ns, stop_ns = (round(n * 1e9 / self.rate_hz) for n in (count, stop))
            index = self._indices[turn % len(self._indices)]
            yield Playing(index, epoch_ns + start_ns, epoch_ns + stop_ns)
            count = stop

    def _extend(self) -> bool:
        """Add the next episode that can be played. Every process skips the same ones."""
        for index in self._unread:
            self._indices.append(index)
            try:
                self._starts.append(self._starts[-1] + _rows(self._episode(len(self._indices) - 1)))
                return True
            except DatasetError as error:
                self._indices.pop()
                self._problem = str(error)
                log.warning(
                    "Episode %s is not replayed. %s", self._dataset.episodes[index].id, error
                )
        return False

    def _read(self, position: int) -> DatasetEpisode:
        source = self._dataset.episodes[self._indices[position]]
        episode = read_episode(self._dataset.reader, source)
        if episode.unopened:
            raise DatasetError(" ".join(episode.unopened.values()))
        if position and (missing := _layout(self.first) - _layout(episode)):
            raise DatasetError(f"Its {min(missing)[0]} is missing, or unlike the first episode's.")
        return episode


def episode_times(dataset: Path, run_dir: Path) -> Iterator[Playing]:
    """When each episode plays on a running station, in station time, from its start and forever."""
    return Playlist(dataset).schedule(Timeline(EventLog(run_dir).events).epoch_ns)


def _state(episode: DatasetEpisode) -> Series:
    return next(iter(episode.streams.values()))


def _rows(episode: DatasetEpisode) -> int:
    return len(_state(episode).columns["time_ns"])


def _layout(episode: DatasetEpisode) -> set[tuple[str, ...]]:
    streams = [series.stream for series in episode.streams.values()]
    joints = {(s.name, *s.names) for s in streams if isinstance(s, JointStream)}
    return joints | {(episode.streams[key].stream.name,) for key in episode.frames}


def device_tables(
    dataset: Path, model_of: Callable[[JointStream], str | None] = lambda _: None
) -> dict[str, Tables]:
    """The `cameras` and `arms` tables of a station file that replays this dataset."""
    playlist = Playlist(dataset)
    streams = [series.stream for series in playlist.first.streams.values()]
    shared = {"driver": "replay", "dataset": str(dataset.resolve())}
    arms: Tables = {}
    for joints in streams:
        if isinstance(joints, JointStream):
            arms.setdefault(joints.arm, {**shared, "roles": []})["roles"].append(joints.role)
            if joints.role == "state" and (model := model_of(joints)):
                arms[joints.arm]["model"] = model
    cameras: Tables = {}
    for stream in streams:
        if isinstance(stream, CameraStream):
            size = {"width": stream.width // 2 * 2, "height": stream.height // 2 * 2}
            table = {**shared, **size, "fps": playlist.rate_hz, **_carrier(stream.name, arms)}
            if stream.name in arms:
                cameras[f"{stream.name}_camera"] = {**table, "source": stream.name}
            else:
                cameras[stream.name] = table
    if not cameras:
        raise DatasetError(f"{dataset} has no colour camera to replay. Choose a set with one.")
    return {"cameras": cameras, "arms": arms}


def _carrier(camera: str, arms: Collection[str]) -> dict[str, str]:
    """The `arm` key of a camera whose name says that an arm carries it."""
    fitting = [arm for arm in arms if len(arms) == 1 or says(camera, {arm})]
    return {"arm": fitting[0]} if fitting and says(camera, ON_AN_ARM) else {}
