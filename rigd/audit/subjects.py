"""Opens an episode, ours or another recorder's, as a recording whose pictures are still unseen."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

import av
from av.container import InputContainer
from numpy.typing import NDArray

from rigd.audit.jobs import Options
from rigd.episode import layout
from rigd.episode.evidence import read_recording, rules_of
from rigd.episode.reader import open_file
from rigd.episode.seal import is_intact
from rigd.episode.video import DatasetFile
from rigd.errors import RigdError
from rigd.gates.recording import Recording
from rigd.gates.rules import Rules
from rigd.gates.verdict import Verdict
from rigd.store.reading import open_episode
from rigd_drivers.datasets.episode import Episode, Form, Source
from rigd_drivers.datasets.footage import Video, has_inter_frames, pixels
from rigd_drivers.datasets.reader import read_episode
from rigd_drivers.series import Series
from rigd_drivers.units import UNITS

RATE_TOLERANCE = 0.05
IMPLIED_RATE_TOLERANCE = 0.1


@dataclass(frozen=True)
class Film:
    frames: Callable[[], Iterator[NDArray[Any]]]  # Grey, or depth.
    inter_coded: bool


@dataclass(frozen=True)
class Subject:
    recording: Recording
    rules: Rules
    films: dict[str, Film]  # By stream.
    task: str
    notes: tuple[str, ...] = ()
    stored: Verdict | None = None
    unopened: dict[str, str] = field(default_factory=dict)  # Cameras, each with why.


def open_subject(source: Source | Path, options: Options) -> Subject:
    return _own(source, options) if isinstance(source, Path) else _foreign(source, options)


def _own(path: Path, options: Options) -> Subject:
    with open_episode(path) as episode:
        labels, stored, cameras = episode.meta, episode.verdict, list(episode.cameras)
    with path.open("rb") as sealed:
        if not is_intact(sealed):
            raise RigdError(f"{path} no longer matches its checksum. Use another copy.")
    with open_file(path) as file:
        meta, recording = read_recording(file)
    session = recording.session and replace(recording.session, outcome=labels["outcome"])
    filmed = [name for name in cameras if recording.streams[name].video_frames]
    return Subject(
        replace(recording, session=session),
        Rules(options.preset) if options.preset else rules_of(meta),
        {name: _own_film(path, name) for name in filmed},
        labels["task"],
        stored=Verdict.model_validate(stored),
    )


def _own_film(path: Path, camera: str) -> Film:
    def frames() -> Iterator[NDArray[Any]]:
        with _own_video(path, camera) as container:
            container.streams.video[0].codec_context.thread_count = 1
            for frame in container.decode(video=0):
                yield pixels(frame, "grey")

    with _own_video(path, camera) as container:
        return Film(frames, has_inter_frames(container))


@contextmanager
def _own_video(path: Path, camera: str) -> Iterator[InputContainer]:
    with open_file(path) as file:
        video = DatasetFile(file[layout.GROUPS["camera"]][camera]["video"])
        with av.open(video, "r", format="mp4") as container:
            yield container


def _foreign(source: Source, options: Options) -> Subject:
    unopened: dict[str, str] = {}
    episode = read_episode(source, options.choices, unopened=unopened)
    streams: dict[str, Series] = {}
    films: dict[str, Film] = {}
    for each in episode.channels:
        key = "position" if each.stream.kind == "joints" else "values"
        columns = {"time_ns": each.time_ns, key: each.values}
        streams[each.stream.name] = Series(each.stream, columns, measured_time=each.measured_time)
    for camera in episode.cameras:
        # Messages use the dataset's own name, though a station could not.
        stream = camera.stream.model_copy(update={"name": camera.key})
        times = {"time_ns": camera.time_ns}
        streams[camera.key] = Series(stream, times, measured_time=camera.measured_time)
        form: Form = "depth" if stream.kind == "depth" else "grey"
        inter_coded = isinstance(camera.footage, Video) and camera.footage.is_inter_coded()
        films[camera.key] = Film(partial(camera.footage.frames, form), inter_coded)
    # Streams with stamps of their own begin and end a little apart, which is no gap.
    start_ns = max(int(series.columns["time_ns"].min()) for series in streams.values())
    last_ns = min(int(series.columns["time_ns"].max()) for series in streams.values())
    recording = Recording(start_ns, last_ns + round(1e9 / episode.rate_hz), streams, {}, {})
    rules, notes = Rules(options.preset or "standard"), (*_notes(episode), *source.notes)
    if options.is_unit_guessed and (unit := options.choices.unit):
        meaning = UNITS[unit].meaning
        notes += (f"The joints state no unit, and are taken for {meaning} (see --units).",)
    if not films and not unopened:
        notes += ("No camera was found, so only the joints are judged.",)
    return Subject(recording, rules, films, source.task, notes, unopened=unopened)


def _notes(episode: Episode) -> Iterator[str]:
    declared_hz = episode.rate_hz
    state, action = (
        " with ".join(f"`{key}`" for key in keys)
        for keys in (episode.state_columns, episode.action_columns)
    )
    commanded = any(
        each.stream.role == "command" for each in episode.channels if each.stream.kind == "joints"
    )
    if commanded:
        yield f"The state is {state}, and the action is {action}."
    elif action:
        yield f"The state is {state}. It does not follow {action} as a position, so lag is unknown."
    else:
        yield f"The state is {state}. No action was found, so lag is unknown (see --action)."
    if episode.channels[0].measured_time:
        yield "The times are the dataset's measured ones."
    else:
        yield (
            f"The times are only row numbers over the declared {declared_hz:g} fps, so gaps and "
            "drops cannot be seen, and milliseconds assume that rate."
        )
        real_hz = episode.implied_rate_hz
        if real_hz and abs(real_hz / declared_hz - 1) > IMPLIED_RATE_TOLERANCE:
            yield (
                f"The recorded velocities put the real rate near {real_hz:.0f} fps, not the "
                f"declared {declared_hz:g} (see --fps)."
            )
    for camera in episode.cameras:
        if camera.file_rate_hz and abs(camera.file_rate_hz / declared_hz - 1) > RATE_TOLERANCE:
            yield (
                f"The {camera.key} camera's video is at {camera.file_rate_hz:.4g} fps, not the "
                f"declared {declared_hz:g} (see --fps)."
            )
