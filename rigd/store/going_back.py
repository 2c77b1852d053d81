"""A station's latest takes, which it corrects and judges again as later ones add evidence."""

import logging
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import PurePosixPath

from rigd.episode.ids import day_of
from rigd.episode.meta import Latency
from rigd.episode.reader import EpisodeFile
from rigd.episode.records import LateIncident
from rigd.gates.plugin_gates import PluginGates
from rigd.gates.recording import Incident
from rigd.store.amending import Amendment, entries_for, histories_of
from rigd.store.corrections import CameraTiming
from rigd.store.judging import rejudged_rules
from rigd.store.log import Entry
from rigd.store.offload_log import deletions_in
from rigd.store.run_advice import UNSAID, advice
from rigd.store.state import timing_of, unjudged
from rigd.store.store import Store
from rigd.store.take_skews import WindowReader, if_readable, shift_news, take_skews, under
from rigd.timing.runs.run import Run
from rigd.timing.runs.splitting import find_runs
from rigd.timing.runs.takes import TakeSkew

log = logging.getLogger(__name__)

KEPT_TAKES = 80  # So the cost of a take does not grow with the shift.
CHANGED_TAKES = 60  # The older ones are only evidence, since their run is cut off.
AUTHOR = "rigd"


@dataclass(frozen=True)
class _Take:
    station: str
    shift: str
    boot_id: str
    span_ns: tuple[int, int]
    latencies: Mapping[str, Latency]
    incidents: Sequence[Incident]
    skews: Mapping[str, TakeSkew]


@dataclass(frozen=True)
class LatestRun:
    """A camera's latest run, with its newest take's recorded latency and logged timing."""

    run: Run
    latency: Latency
    timing: CameraTiming
    is_outdated: bool  # A check, or the end of the shift, has come since.

    @property
    def since_slip(self) -> list[str]:
        """The IDs of its takes, and of those before it that its step may have reached."""
        return sorted({*self.run.doubts, *(take.id for take in self.run.takes)})


class RecentTakes:
    """The latest takes of one shift. All that it decides is in the log, so a kill loses nothing."""

    def __init__(self, store: Store, station: str, gates: PluginGates) -> None:
        self._store, self._station, self._gates = store, station, gates
        self._takes: dict[str, _Take] = {}  # Oldest first.
        self._is_loaded = False
        self._windows = WindowReader(store)
        self._histories: dict[str, list[Entry]] = {}
        self._log_versions: object = None
        self._reviewed: object = None  # The evidence of the last review.
        self._latest: dict[str, LatestRun] = {}

    def add(self, take_id: str) -> None:
        """Count a take that was just filed. The first of a new shift ends the one before."""
        self._load()
        take, newest = self._read(take_id), max(self._takes, default="")
        if take and newest and take.shift != self._takes[newest].shift:
            if take_id < newest:
                return
            self.review(is_over=True)
            self._takes = {}
        if take:
            self._takes = dict(sorted((self._takes | {take_id: take}).items())[-KEPT_TAKES:])

    def review(
        self, late: Sequence[LateIncident] = (), *, is_over: bool = False
    ) -> dict[str, LatestRun]:
        """Write what the takes and their shift's log now show. Returns each camera's latest run."""
        self._load()
        if not self._takes:
            return {}
        histories = self._current_histories()
        news = shift_news(self._store, self._takes[max(self._takes)].shift)
        checks, is_over = news.checks, is_over or news.is_over
        evidence = [*self._takes], self._log_versions, checks, is_over, [*late]
        if evidence == self._reviewed:
            return self._latest
        said = {take_id: timing_of(history) for take_id, history in histories.items()}
        amendments: defaultdict[str, Amendment] = defaultdict(Amendment)
        changeable, latest = list(self._takes)[-CHANGED_TAKES:], {}
        for camera, takes in self._watched().items():
            words = {take.id: said[take.id].get(camera, UNSAID) for take in takes}
            runs = find_runs(takes, checks.get(camera), is_over, partial(self._windows, camera))
            for run in runs:
                for take_id, timing in advice(camera, run, words).items():
                    if take_id in changeable:
                        amendments[take_id].timing[camera] = words[take_id] = timing
            latency = self._takes[takes[-1].id].latencies[camera]
            is_outdated = is_over or checks.get(camera, takes[-1].check) != takes[-1].check
            latest[camera] = LatestRun(runs[-1], latency, words[takes[-1].id], is_outdated)
        for take_id, incident in self._unrecorded(late):
            amendments[take_id].incidents.append(incident)
        self._write(amendments, histories)
        self._reviewed = evidence
        self._latest = latest
        return latest

    def history(self, take_id: str) -> Sequence[Entry]:
        return self._current_histories().get(take_id, ())

    def _write(self, new: Mapping[str, Amendment], histories: Mapping[str, list[Entry]]) -> None:
        """Write amendments, and say again those that lack a verdict, if they can now have one."""
        again = {
            take_id: Amendment(words)
            for take_id, history in histories.items()
            if (words := {c: t for c, t in timing_of(unjudged(history)).items() if not t.by_hand})
        }
        for entry, problem in entries_for(
            self._store, {**again, **new}, histories, self._gates, AUTHOR
        ):
            if entry.revision or entry.episode in new:
                self._store.append([entry])
                if problem:
                    log.error("Take %s was not judged again: %s", entry.episode, problem)

    def _watched(self) -> dict[str, list[TakeSkew]]:
        """Each camera's takes, but for those whose owner has switched off its latency or gate."""
        watched: dict[str, list[TakeSkew]] = defaultdict(list)
        for take_id, take in self._takes.items():
            rules = rejudged_rules(self._histories[take_id])
            for camera, latency in take.latencies.items():
                if latency.source != "off" and camera in take.skews:
                    skew = under(rules, camera, take.skews[camera])
                    watched[camera] += [skew] if skew.is_gated else []
        return {camera: takes for camera, takes in watched.items() if takes}

    def _unrecorded(self, late: Sequence[LateIncident]) -> Iterator[tuple[str, Incident]]:
        """Each take that a late incident reached, unless it has one of that kind already."""
        for take_id, take in self._takes.items():
            known = [*take.incidents, *(i for e in self._histories[take_id] for i in e.incidents)]
            kinds = {(incident.stream, incident.kind) for incident in known}
            for each in late:
                incident, (start_ns, stop_ns) = each.incident, take.span_ns
                is_reached = incident.time_ns < stop_ns and start_ns < each.until_ns
                is_new = (incident.stream, incident.kind) not in kinds
                if is_reached and is_new and each.boot_id == take.boot_id:
                    yield take_id, incident

    def _current_histories(self) -> dict[str, list[Entry]]:
        """The takes' entries. The logs are read again only when they have changed."""
        days = sorted({day_of(take_id) for take_id in self._takes})
        versions = [self._store.logs(f"labels/{day}") for day in days]
        if versions != self._log_versions or (
            any(versions) and self._takes.keys() - self._histories
        ):
            self._histories = histories_of(self._store, self._takes)
        self._histories = {key: self._histories.get(key, []) for key in self._takes}
        self._log_versions = versions
        return self._histories

    def _load(self) -> None:
        """Read the station's last shift, once, so that what a killed process began is finished."""
        if self._is_loaded:
            return
        self._is_loaded = True
        keys = (key for day in self._store.days()[-2:] for key in self._store.keys(day))
        found: dict[str, _Take] = {}
        for take_id in sorted((PurePosixPath(key).stem for key in keys), reverse=True)[:KEPT_TAKES]:
            if take := self._read(take_id):
                if any(take.shift != other.shift for other in found.values()):
                    break
                found[take_id] = take
        deleted = (key for copies in deletions_in(self._store.root).values() for key in copies)
        last_gone = max([*deleted, *self._store.erased()], default="")
        for take_id, take in reversed(found.items()):
            # What is left of a shift is no ground to take back what all of it showed.
            self._takes[take_id] = replace(take, skews={}) if last_gone > take.shift else take

    def _read(self, take_id: str) -> _Take | None:
        """One of this station's takes. None if its file is gone or damaged."""
        take = if_readable(self._store, self._store.key_of(take_id), _take_of)
        return take if take and take.station == self._station else None


def _take_of(episode: EpisodeFile) -> _Take:
    """One of rigd 0.1 has no skews, so that an upgrade alone never changes what was stored."""
    meta = episode.recorded
    skews = take_skews(episode) if "timed_by" in meta.model_fields_set else {}
    span_ns = meta.start_ns, meta.stop_ns
    return _Take(
        meta.station, meta.shift, meta.boot_id, span_ns, meta.latencies, meta.incidents, skews
    )
