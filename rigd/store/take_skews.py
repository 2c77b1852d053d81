"""Reads from an episode what its own windows say of each camera's latency."""

import math
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple, TypeVar

from pydantic import TypeAdapter

from rigd.episode.evidence import rules_of
from rigd.episode.meta import CheckResult, Latency
from rigd.episode.reader import EpisodeFile
from rigd.errors import RigdError
from rigd.gates.rules import Rules
from rigd.store.backends.backend import UnreachableError
from rigd.store.stints import entries_with_stints
from rigd.store.store import Store
from rigd.timing.runs.takes import Check, TakeSkew, own_skew
from rigd.timing.window import Window, within

SKEWS = TypeAdapter(dict[str, TakeSkew])  # By camera.
REMEMBERED_TAKES = 8  # More than those that place one step.
NO_LATENCY = Latency(latency_ms=0, source="off")
T = TypeVar("T")


class ShiftNews(NamedTuple):
    """The evidence on a shift's last takes that came after them."""

    checks: dict[str, Check]  # Each camera's latest.
    is_over: bool


def take_skews(episode: EpisodeFile) -> dict[str, TakeSkew]:
    """Each colour camera's skew as it was recorded, under the limits that it was recorded with."""
    meta, windows, skews = episode.recorded, own_windows(episode), {}
    rules = rules_of(meta)
    checks = {each.subject: each for each in meta.check if each.part == "latency"}
    reopened = [i.time_ns for i in meta.incidents if i.kind == "reopened"]
    for camera in episode.cameras:
        latency = meta.latencies.get(camera, NO_LATENCY)
        own, may_be_leader = own_skew(windows[camera])
        skews[camera] = TakeSkew(
            id=meta.id,
            start_s=meta.started_at.timestamp(),
            duration_s=(meta.stop_ns - meta.start_ns) / 1e9,
            start_ns=meta.start_ns,
            applied_ms=latency.latency_ms,
            limit_ms=rules.limit("skew", camera),
            is_gated=rules.effect("skew", camera) == "refuse",
            own=replace(own, change=own.change or episode.recording.skews.get(camera, own).change),
            may_be_leader=may_be_leader,
            check=_check_of(checks.get(camera)),
            opened_ns=max(reopened, default=latency.opened_ns),
        )
    return skews


def packed_skews(episode: EpisodeFile) -> str:
    """An episode's `skews` in the index."""
    return SKEWS.dump_json(take_skews(episode), exclude_defaults=True).decode()


def if_readable(store: Store, key: str | None, read: Callable[[EpisodeFile], T]) -> T | None:
    """What `read` finds in an episode. A file that is gone or damaged is no evidence."""
    if key is None:
        return None
    try:
        with EpisodeFile(store.backend.open(key), key) as episode, episode.damage_reported():
            return read(episode)
    except UnreachableError:
        raise
    except (RigdError, OSError):
        return None


def under(rules: Rules | None, camera: str, take: TakeSkew) -> TakeSkew:
    """A take under the limits that it was judged again by, if it was."""
    if rules is None:
        return take
    is_gated = rules.effect("skew", camera) == "refuse"
    return replace(take, limit_ms=rules.limit("skew", camera), is_gated=is_gated)


def own_windows(episode: EpisodeFile) -> defaultdict[str, list[Window]]:
    """Each camera's windows, without those from before the take."""
    meta, windows = episode.recorded, defaultdict(list)
    for window in within(episode.windows(), meta.start_ns, meta.stop_ns):
        windows[window.camera].append(window)
    return windows


class WindowReader:
    """Reads one camera's windows in a take, and remembers the last few takes'."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._windows = lru_cache(REMEMBERED_TAKES)(self._read)

    def __call__(self, camera: str, take: TakeSkew) -> list[Window]:
        return self._windows(take.id).get(camera, [])

    def _read(self, take_id: str) -> dict[str, list[Window]]:
        return if_readable(self._store, self._store.key_of(take_id), own_windows) or {}


def shift_news(store: Store, shift: str) -> ShiftNews:
    """Reads a shift's log. A store may lack it."""
    checks, is_over = {}, False
    with suppress(FileNotFoundError):
        log = store.backend.read(f"shifts/{shift}.jsonl")
        for _, entry, stint in entries_with_stints(log.splitlines()):
            is_over = stint.stopped_s < math.inf
            with suppress(ValueError, KeyError):
                result = CheckResult.model_validate(entry["result"] if entry else None)
                if result.part == "latency" and result.subject and (check := _check_of(result)):
                    checks[result.subject] = check
    return ShiftNews(checks, is_over)


def _check_of(result: CheckResult | None) -> Check | None:
    """The latency that a part of the shift check measured, if it did."""
    if result is None or result.verdict != "pass" or result.checked_at is None:
        return None
    latency = Latency.model_validate({**result.figures, "source": "measured"})
    low_ms, high_ms = latency.interval_ms or (0, 0)
    return Check(result.checked_at.timestamp(), latency.latency_ms, (high_ms - low_ms) / 2)
