"""The way in: find a dataset's episodes, and read one."""

import re
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from rigd_drivers.datasets import (
    ColumnError,
    DatasetError,
    aloha,
    arms,
    columns,
    lerobot,
    lerobot_index,
)
from rigd_drivers.datasets.episode import (
    Camera,
    Channels,
    Choices,
    Episode,
    Floats,
    FrameSource,
    Source,
    Table,
)
from rigd_drivers.datasets.lerobot_info import INFO
from rigd_drivers.datasets.times import Clocks, implied_rate_hz
from rigd_drivers.streams import CameraStream, DepthStream, JointStream
from rigd_drivers.units import guess_unit

CAMERA_PREFIX = re.compile(r"^observations?\.((rgb_)?images?\.|rgb\.)?")
LONGEST_NAME = 56  # Leaves room for a number that tells two alike names apart.
DEPTH_SCALE_M = 0.001


def find_episodes(path: Path) -> list[Source]:
    """In a LeRobot dataset's folder, a folder of ALOHA files, or one such file."""
    path = path.absolute()
    if not path.exists():
        raise DatasetError(f"{path} does not exist.")
    if (path / INFO).is_file():
        sources = lerobot_index.find(path)
    elif path.is_dir() or path.suffix in aloha.SUFFIXES:
        sources = aloha.find(path)
    else:
        sources = []
    if not sources:
        raise DatasetError(f"{path} holds no episodes. {_hint(path)}")
    return sources


def read_episode(
    source: Source, choices: Choices | None = None, *, unopened: dict[str, str] | None = None
) -> Episode:
    """Read the joints now. Pictures are decoded only when they are asked for.

    Given `unopened`, a camera that cannot be opened is left out, and entered there with why.
    """
    choices = choices or Choices()
    table = aloha.read(source) if source.format == "aloha" else lerobot.read(source)
    if choices.rate_hz:
        table = _at_rate(table, choices.rate_hz)
    state_keys = columns.state_keys(table.columns, choices.state)
    action_keys = columns.action_keys(table.columns, choices.action)
    lengths = {key: len(table.columns[key].values) for key in state_keys + action_keys}
    if len(set(lengths.values())) > 1:
        counts = ", ".join(f"{key} has {rows}" for key, rows in lengths.items())
        raise DatasetError(f"The columns of {source.rows} differ in their rows: {counts}.")
    state = columns.side_by_side(table.columns, state_keys)
    action = columns.side_by_side(table.columns, action_keys) if action_keys else None
    clocks = Clocks(table, len(state.values), map(camera_key, [*table.colour, *table.depth]))
    channels = []
    with np.errstate(all="ignore"):  # Broken numbers are for the gates to report.
        for stream, values in arms.split(state, action, table.rate_hz):
            if choices.unit and isinstance(stream, JointStream):
                stream = _in_unit(stream, choices.unit)
            time_ns, measured = clocks.action() if stream.role == "command" else clocks.state()
            channels.append(Channels(stream, time_ns, values, measured))
        implied_hz = implied_rate_hz(table, state.values)
    taken = {each.stream.name for each in channels}
    cameras = _cameras(table, choices, clocks, taken, unopened)
    return Episode(
        table.rate_hz, tuple(channels), cameras, tuple(state_keys), tuple(action_keys), implied_hz
    )


def guess_joint_unit(episodes: Iterable[Episode]) -> str | None:
    """One unit for all the arms of these episodes, or None if none has a joint that needs one."""
    tables = [table for episode in episodes if (table := _unitless_joints(episode)).size]
    alike = [table for table in tables if table.shape[1] == tables[0].shape[1]]
    return guess_unit(np.vstack(alike)) if alike else None


def _unitless_joints(episode: Episode) -> Floats:
    """Of the state. A dead state says nothing of its unit, so then of the command."""
    for role in ("state", "command"):
        own = [
            each.values[:, _needs_unit(each.stream)]
            for each in episode.channels
            if isinstance(each.stream, JointStream) and each.stream.role == role
        ]
        if own and (values := np.hstack(own)).any():
            return values[np.isfinite(values).all(axis=1)]
    return np.zeros((0, 0))


def _needs_unit(stream: JointStream) -> list[bool]:
    units = zip(stream.names, stream.units, strict=True)
    return [not unit and name not in stream.grippers for name, unit in units]


def _in_unit(stream: JointStream, unit: str) -> JointStream:
    units = zip(_needs_unit(stream), stream.units, strict=True)
    return stream.model_copy(update={"units": tuple(unit if bare else own for bare, own in units)})


def camera_key(feature: str) -> str:
    return CAMERA_PREFIX.sub("", feature) or feature


def _at_rate(table: Table, rate_hz: float) -> Table:
    """`timestamp` was most likely computed from the rate that the user calls wrong."""
    stamps = {key: column for key, column in table.stamps.items() if key != "timestamp"}
    return Table(rate_hz, table.columns, stamps, table.colour, table.depth)


def _chosen(footage: dict[str, FrameSource], names: tuple[str, ...]) -> dict[str, FrameSource]:
    keys = [camera_key(feature) for feature in footage]
    for name in names:
        if camera_key(name) not in keys:
            raise ColumnError(f"There is no camera '{name}'. The cameras are: {', '.join(keys)}.")
    wanted = [camera_key(name) for name in names] or keys
    return {feature: each for feature, each in footage.items() if camera_key(feature) in wanted}


def _cameras(
    table: Table, choices: Choices, clocks: Clocks, taken: set[str], unopened: dict[str, str] | None
) -> tuple[Camera, ...]:
    cameras: list[Camera] = []
    keys = set(taken)
    for feature, footage in _chosen(table.colour | table.depth, choices.cameras).items():
        key = camera_key(feature)
        time_ns, measured = clocks.camera(key)
        key = feature if key in keys else key
        keys.add(key)
        name = _valid_name(key, taken)
        taken.add(name)
        try:
            width, height, file_rate_hz = footage.describe()
        except DatasetError as error:
            if unopened is None:
                raise
            unopened[key] = str(error)
            continue
        stream: CameraStream | DepthStream
        if feature in table.depth:
            of = name.removesuffix("_depth")
            stream = DepthStream(
                name=name, camera=of, width=width, height=height, scale_m=DEPTH_SCALE_M
            )
        else:
            stream = CameraStream(name=name, width=width, height=height)
        stream = stream.model_copy(update={"rate_hz": table.rate_hz})
        cameras.append(Camera(key, stream, time_ns, measured, file_rate_hz, footage))
    return tuple(cameras)


def _valid_name(key: str, taken: set[str]) -> str:
    name = re.sub(r"[^a-z0-9]+", "_", key.lower()).strip("_")
    name = (name if name[:1].isalpha() else f"camera_{name}".rstrip("_"))[:LONGEST_NAME]
    return f"{name}_{len(taken)}" if name in taken else name


def _hint(path: Path) -> str:
    if (path / INFO).is_file():
        return "Its data folder is empty or missing."
    above = (folder for folder in path.parents if (folder / INFO).is_file())
    below = (info.parents[1] for depth in ("*", "*/*") for info in path.glob(f"{depth}/{INFO}"))
    if near := next(above, None) or min(below, default=None):
        return f"Did you mean the dataset {near}?"
    return f"Give a LeRobot dataset's folder (it has {INFO}), or ALOHA .hdf5 files."
