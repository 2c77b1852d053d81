"""The `Reader` plugin, and what it takes and gives. docs/plugins.md shows how to write one.

These classes are public, so a new field comes last and has a default.
"""

import re
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from pathlib import Path

from pydantic import BaseModel, ConfigDict, JsonValue

from rigd_drivers.datasets import OptionError
from rigd_drivers.frames import FrameSource
from rigd_drivers.series import Series

READER_OPTIONS = ("state", "action", "fps")  # rigd itself applies the others to every episode.
CAMERA_PREFIX = re.compile(r"^observations?\.((rgb_)?images?\.|rgb\.)?")


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    """What the user says about a dataset. Each field is named as its command-line option."""

    state: tuple[str, ...] = ()  # Columns, side by side.
    action: tuple[str, ...] = ()
    fps: float | None = None
    camera: tuple[str, ...] = ()  # All, if none is named.
    units: str | None = None  # Of joints that state none, as `rigd_drivers.units` names it.


class EpisodeSource(BaseModel):
    """Where one episode of a dataset lies. It is sent to the process that reads the episode."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    id: str  # Unique in the dataset.
    path: Path
    index: int | None = None  # The dataset's own number for it. By default its position.
    task: str = ""
    notes: tuple[str, ...] = ()  # What in the dataset's description was passed over or made good.
    cameras: tuple[str, ...] = ()  # Where known, so that even an unreadable episode lists them.
    details: JsonValue = None  # Whatever else its reader needs, such as a span of a long file.


@dataclass(frozen=True)
class DatasetEpisode:
    """One episode of another recorder. Its pictures are decoded only when they are asked for.

    Each stream has rows and a rate of its own, and all count `time_ns` from the same instant.
    """

    streams: Mapping[str, Series]  # By the dataset's own names, which may be any text.
    frames: Mapping[str, FrameSource] = field(default_factory=dict)  # Of cameras and depth.
    _: KW_ONLY
    notes: Sequence[str] = ()  # What the reader took for what.
    unopened: Mapping[str, str] = field(default_factory=dict)  # Cameras left out, each with why.


Find = Callable[[Path, ReadOptions], Iterable[EpisodeSource]]


@dataclass(frozen=True)
class Reader:
    """Reads one format of dataset. `find` gives no episodes for a path of another format."""

    name: str
    find: Find
    read: Callable[[EpisodeSource, ReadOptions], DatasetEpisode]
    _: KW_ONLY
    options: Collection[str] = ()  # Those of READER_OPTIONS that it obeys.
    time_limit_s: float = 30  # For one call or one frame. rigd's own readers have none.


def camera_key(feature: str) -> str:
    """A camera's name without a prefix such as `observation.images.`."""
    return CAMERA_PREFIX.sub("", feature) or feature


def chosen_cameras(cameras: Collection[str], options: ReadOptions) -> list[str]:
    """Those of the cameras that the user asked for."""
    keys = [camera_key(camera) for camera in cameras]
    for name in options.camera:
        if camera_key(name) not in keys:
            raise OptionError(f"There is no camera '{name}'. The cameras are: {', '.join(keys)}.")
    wanted = [camera_key(name) for name in options.camera] or keys
    return [camera for camera in cameras if camera_key(camera) in wanted]
