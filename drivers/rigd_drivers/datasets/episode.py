"""An episode of another recorder, in rigd's terms, and where to find one."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, Protocol

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict

from rigd_drivers.streams import CameraStream, DepthStream, JointStream, SignalStream

Floats = NDArray[np.float64]
Times = NDArray[np.int64]
Form = Literal["grey", "rgb", "depth"]


class Choices(BaseModel):
    """What the user says where the dataset does not."""

    model_config = ConfigDict(frozen=True)

    state: tuple[str, ...] = ()  # Columns, side by side.
    action: tuple[str, ...] = ()
    cameras: tuple[str, ...] = ()  # All, if none is named.
    rate_hz: float | None = None
    unit: str | None = None  # Of the joints, as `rigd_drivers.units` names it.


class Clip(BaseModel):
    """An episode's part of a video file."""

    path: Path
    from_s: float | None = None  # None for the whole file.
    to_s: float | None = None


class Source(BaseModel):
    """All that is needed to read one episode. It is small, and travels as JSON."""

    format: Literal["lerobot-v2", "lerobot-v3", "aloha"]
    root: Path
    index: int  # The dataset's own, or else the position.
    id: str
    rows: Path
    clips: dict[str, Clip] = {}
    task: str = ""
    notes: tuple[str, ...] = ()  # What in the dataset's description was passed over or made good.


class FrameSource(Protocol):
    def describe(self) -> tuple[int, int, float | None]:
        """Width, height, and the file's own rate if it has one."""

    def frames(self, form: Form) -> Iterator[NDArray[Any]]:
        """Decode one picture at a time. Raise DatasetError at a damaged one."""


@dataclass(frozen=True)
class Column:
    values: Floats  # One row a frame.
    names: tuple[str, ...] | None = None


@dataclass(frozen=True)
class Table:
    """An episode as its format holds it."""

    rate_hz: float
    columns: dict[str, Column]
    stamps: dict[str, NDArray[Any]]  # Columns that may be times, in their own type.
    colour: dict[str, FrameSource]
    depth: dict[str, FrameSource]


@dataclass(frozen=True)
class Channels:
    stream: JointStream | SignalStream
    time_ns: Times
    values: Floats
    measured_time: bool


@dataclass(frozen=True)
class Camera:
    key: str  # The dataset's own name for it. `stream.name` is that made into a valid name.
    stream: CameraStream | DepthStream
    time_ns: Times
    measured_time: bool
    file_rate_hz: float | None
    footage: FrameSource  # Frame i belongs to `time_ns[i]`. A faulty set has more frames, or fewer.


@dataclass(frozen=True)
class Episode:
    """Times start near zero."""

    rate_hz: float
    channels: tuple[Channels, ...]  # Each arm's state and command, and what is neither.
    cameras: tuple[Camera, ...]  # Colour, then depth.
    state_columns: tuple[str, ...]
    action_columns: tuple[str, ...]
    implied_rate_hz: float | None  # By the state's steps against its recorded velocities.
