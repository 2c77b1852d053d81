"""Reads datasets with rigd's own readers."""

from rigd_drivers.datasets.aloha import ALOHA
from rigd_drivers.datasets.episode import ReadOptions
from rigd_drivers.datasets.lerobot import LEROBOT
from rigd_drivers.datasets.reading import find_dataset, read_episode


def sources_in(path):
    return list(find_dataset(path, [ALOHA, LEROBOT]).episodes.values())


def episode_in(path, position=0, **options):
    dataset = find_dataset(path, [ALOHA, LEROBOT])
    source = list(dataset.episodes.values())[position]
    return read_episode(dataset.reader, source, ReadOptions(**options))


def positions(episode, stream="arm_state"):
    return episode.streams[stream].columns["position"]


def times_ns(episode, stream="arm_state"):
    return episode.streams[stream].columns["time_ns"]
