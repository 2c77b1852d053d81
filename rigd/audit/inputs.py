"""Opens an episode, ours or another recorder's, as a recording whose pictures are not yet read."""

import shutil
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np

from rigd.audit.jobs import AuditOptions, InDataset, Job
from rigd.audit.opened import AuditInput, Origin
from rigd.config.station import digest
from rigd.episode.evidence import rules_of
from rigd.episode.reader import EpisodeFile
from rigd.gates.recording import Recording
from rigd.gates.rules import Rules
from rigd.store.reading import bring_up_to_date
from rigd.store.state import labelled
from rigd.store.store import Store
from rigd_calib.model import Calibration
from rigd_drivers.datasets import DatasetError
from rigd_drivers.datasets.episode import Reader
from rigd_drivers.datasets.reading import read_episode
from rigd_drivers.series import Series
from rigd_drivers.units import UNITS

NOTABLE_OVERHANG_NS = 2_000_000_000


@contextmanager
def open_input(job: Job) -> Iterator[AuditInput]:
    source, options = job.source, job.options
    if isinstance(source, InDataset):
        yield read_foreign(options.plugins.reader_in_worker(source.reader), source, options)
    elif isinstance(source, Path):
        with EpisodeFile(source) as episode:
            yield _own(episode, Store.holding(source), options)
    else:
        # It is fetched whole, since it is read twice: to verify it, and to decode it.
        with source.store.backend.open(source.key) as stream, tempfile.TemporaryFile() as copy:
            shutil.copyfileobj(stream, copy)
            with EpisodeFile(copy, source.store.address(source.key)) as episode:
                yield _own(episode, source.store, options)


def _own(episode: EpisodeFile, store: Store | None, options: AuditOptions) -> AuditInput:
    """One of rigd's own episodes, with its current labels and verdict."""
    state = bring_up_to_date(episode, store)
    episode.verify()
    recording = labelled(episode.recording, state.meta)
    return AuditInput(
        recording,
        Rules(options.preset) if options.preset else rules_of(episode.recorded),
        {n: episode.video(n) for n in episode.cameras if recording.streams[n].video_frames},
        state.meta["task"],
        stored=state.verdict,
        origin=_origin(episode, options),
    )


def _origin(episode: EpisodeFile, options: AuditOptions) -> Origin:
    meta, configuration = episode.recorded, episode.meta["configuration"]
    tables = configuration.get("cameras", {})
    return Origin(
        meta.station,
        f"{meta.station}/{meta.rig_revision}",
        digest([each.model_dump(mode="json") for each in meta.check]),
        configuration.get("check", {}).get("watch", True),
        Calibration.model_validate(episode.calibration) if episode.calibration else None,
        {name: table["arm"] for name, table in tables.items() if table.get("arm")},
        {} if options.arms else meta.learned,
    )


def read_foreign(reader: Reader, source: InDataset, options: AuditOptions) -> AuditInput:
    reading = replace(options.reading, units=options.reading.units or source.guessed_unit)
    episode = read_episode(reader, source.episode, reading)
    # Messages use the dataset's own names, though a station could not.
    streams = {
        name: replace(series, stream=series.stream.model_copy(update={"name": name}))
        for name, series in episode.streams.items()
    }
    start_ns, stop_ns, overhanging = _shared_span(streams, reader)
    notes = [*episode.notes, *source.episode.notes]
    if source.guessed_unit:
        meaning = UNITS[source.guessed_unit].meaning
        notes.append(f"The joints state no unit, and are taken for {meaning} (see --units).")
    if not episode.frames and not episode.unopened:
        notes.append("No camera was found, so only the joints are judged.")
    if overhanging:
        names = " and ".join(f"`{name}`" for name in overhanging)
        notes.append(f"Only the time that all streams share is judged. There is more of {names}.")
    return AuditInput(
        Recording(start_ns, stop_ns, streams, {}, {}),
        Rules(options.preset or "standard"),
        episode.frames,
        source.episode.task,
        tuple(notes),
        unopened=episode.unopened,
    )


def _shared_span(streams: Mapping[str, Series], reader: Reader) -> tuple[int, int, list[str]]:
    """The start and stop of the time that joints and cameras share, and those that go far beyond.

    Streams with stamps of their own begin and end a little apart, which is no gap.
    """
    spans = {
        name: (int(time_ns.min()), int(time_ns.max()) + _period_ns(series))
        for name, series in streams.items()
        if series.stream.kind != "signal" and len(time_ns := series.columns["time_ns"])
    }
    starts_ns, stops_ns = zip(*spans.values(), strict=True)
    start_ns, stop_ns = max(starts_ns), min(stops_ns)
    if stop_ns <= start_ns:
        raise DatasetError(
            f"The streams that the reader '{reader.name}' gave share no time. "
            "They must count it from the same instant."
        )
    longest_ns = stop_ns - start_ns + NOTABLE_OVERHANG_NS
    return start_ns, stop_ns, [n for n, (first, last) in spans.items() if last - first > longest_ns]


def _period_ns(series: Series) -> int:
    """By the stream's declared rate, or else by its rows."""
    if series.stream.rate_hz:
        return round(1e9 / series.stream.rate_hz)
    steps_ns = np.diff(series.columns["time_ns"])
    return round(np.median(steps_ns)) if len(steps_ns) else 1
