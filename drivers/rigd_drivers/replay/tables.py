"""The station file's tables that replay a dataset."""

from collections.abc import Collection
from pathlib import Path
from typing import Any

from rigd_drivers.datasets import DatasetError
from rigd_drivers.datasets.words import says, vocabulary
from rigd_drivers.replay.playlist import Playlist
from rigd_drivers.streams import CameraStream, JointStream

Tables = dict[str, dict[str, Any]]

ON_AN_ARM = vocabulary("wrist hand gripper")


def device_tables(dataset: Path) -> dict[str, Tables]:
    """The `cameras` and `arms` tables of a station file that replays this dataset."""
    playlist = Playlist(dataset)
    streams = [series.stream for series in playlist.first.streams.values()]
    shared = {"driver": "replay", "dataset": str(dataset.resolve())}
    arms: Tables = {}
    for joints in streams:
        if isinstance(joints, JointStream):
            arms.setdefault(joints.arm, {**shared, "roles": []})["roles"].append(joints.role)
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
