"""Turns a table of columns, as LeRobot and ALOHA keep an episode, into streams."""

import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from rigd_drivers.datasets import DatasetError, arms, columns
from rigd_drivers.datasets.columns import Floats, Table
from rigd_drivers.datasets.episode import (
    READER_OPTIONS,
    DatasetEpisode,
    EpisodeSource,
    Find,
    Reader,
    ReadOptions,
    camera_key,
    chosen_cameras,
)
from rigd_drivers.datasets.times import GRID_COLUMN, StreamTimes, implied_rate_hz
from rigd_drivers.series import Series
from rigd_drivers.streams import CameraStream, DepthStream, Hardware

LONGEST_NAME = 56  # Leaves room for a number that tells two alike names apart.
DEPTH_SCALE_M = 0.001
VIDEO_RATE_TOLERANCE = 0.05
IMPLIED_RATE_TOLERANCE = 0.1

ReadTable = Callable[[EpisodeSource], Table]


def table_reader(name: str, find: Find, read_table: ReadTable) -> Reader:
    """The reader of a format that keeps each episode as a table. Its times start near zero."""
    return Reader(name, find, partial(_read, read_table), options=READER_OPTIONS)


def _read(read_table: ReadTable, source: EpisodeSource, options: ReadOptions) -> DatasetEpisode:
    table = read_table(source)
    if options.fps:
        # That column was most likely computed from the rate that the user calls wrong.
        stamps = {key: column for key, column in table.stamps.items() if key != GRID_COLUMN}
        table = replace(table, rate_hz=options.fps, stamps=stamps)
    state_keys = columns.state_keys(table.columns, options.state)
    action_keys = columns.action_keys(table.columns, options.action)
    lengths = {key: len(table.columns[key].values) for key in state_keys + action_keys}
    if len(set(lengths.values())) > 1:
        counts = ", ".join(f"{key} has {rows}" for key, rows in lengths.items())
        raise DatasetError(f"The columns of {source.path} differ in their rows: {counts}.")
    state = columns.side_by_side(table.columns, state_keys)
    action = columns.side_by_side(table.columns, action_keys) if action_keys else None
    times = StreamTimes(table, len(state.values), map(camera_key, [*table.colour, *table.depth]))
    streams = {}
    with np.errstate(all="ignore"):  # Broken numbers are for the gates to report.
        for stream, values in arms.split(state, action, table.rate_hz):
            time_ns, measured = times.action() if stream.role == "command" else times.state()
            rows = {"time_ns": time_ns, "position" if stream.kind == "joints" else "values": values}
            named = stream.model_copy(update={"hardware": Hardware(model=table.robot_type)})
            streams[stream.name] = Series(named, rows, measured_time=measured)
        notes = [
            _columns_note(state_keys, action_keys, streams),
            *_time_notes(table, state.values, are_measured=times.state()[1]),
        ]
    return _with_cameras(DatasetEpisode(streams, notes=notes), table, times, options)


def _with_cameras(
    episode: DatasetEpisode, table: Table, times: StreamTimes, options: ReadOptions
) -> DatasetEpisode:
    streams, notes, taken = dict(episode.streams), list(episode.notes), set(episode.streams)
    frames, unopened, stored = {}, {}, table.colour | table.depth
    for feature in chosen_cameras(stored, options):
        key = camera_key(feature)
        time_ns, measured = times.camera(key)
        key = feature if key in streams or key in unopened else key
        name = _valid_name(key, taken)
        taken.add(name)
        try:
            width, height, video_hz = stored[feature].describe()
        except DatasetError as error:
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
        streams[key] = Series(stream, {"time_ns": time_ns}, measured_time=measured)
        frames[key] = stored[feature]
        if video_hz and abs(video_hz / table.rate_hz - 1) > VIDEO_RATE_TOLERANCE:
            notes.append(
                f"The {key} camera's video is at {video_hz:.4g} fps, not the "
                f"declared {table.rate_hz:g} (see --fps)."
            )
    return DatasetEpisode(streams, frames, notes=notes, unopened=unopened)


def _valid_name(key: str, taken: set[str]) -> str:
    name = re.sub(r"[^a-z0-9]+", "_", key.lower()).strip("_")
    name = (name if name[:1].isalpha() else f"camera_{name}".rstrip("_"))[:LONGEST_NAME]
    return f"{name}_{len(taken)}" if name in taken else name


def _columns_note(state_keys: list[str], action_keys: list[str], streams: dict[str, Series]) -> str:
    state, action = (
        " with ".join(f"`{key}`" for key in keys) for keys in (state_keys, action_keys)
    )
    described = (series.stream for series in streams.values())
    if any(stream.kind == "joints" and stream.role == "command" for stream in described):
        return f"The state is {state}, and the action is {action}."
    if action:
        return (
            f"The state is {state}. It does not follow {action} as a position, so lag is unknown."
        )
    return f"The state is {state}. No action was found, so lag is unknown (see --action)."


def _time_notes(table: Table, state: Floats, *, are_measured: bool) -> Iterator[str]:
    if are_measured:
        yield "The times are the dataset's measured ones."
        return
    yield (
        f"The times are only row numbers over the declared {table.rate_hz:g} fps, so gaps and "
        "drops cannot be seen, and milliseconds assume that rate."
    )
    real_hz = implied_rate_hz(table, state)
    if real_hz and abs(real_hz / table.rate_hz - 1) > IMPLIED_RATE_TOLERANCE:
        yield (
            f"The recorded velocities put the real rate near {real_hz:.0f} fps, not the "
            f"declared {table.rate_hz:g} (see --fps)."
        )
