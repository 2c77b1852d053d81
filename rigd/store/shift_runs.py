"""The runs of any store's shifts, and each episode's best estimate of its skew."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from functools import partial
from typing import Any

from rigd.episode.ids import day_of
from rigd.episode.reader import EpisodeFile
from rigd.store.amending import histories_of
from rigd.store.catalog import Catalog
from rigd.store.index.manifest import among
from rigd.store.judging import rejudged_rules
from rigd.store.selection import EpisodeRef
from rigd.store.take_skews import SKEWS, WindowReader, shift_news, take_skews, under
from rigd.timing.runs.run import Estimate, Run
from rigd.timing.runs.splitting import find_runs
from rigd.timing.runs.takes import TakeSkew

COLUMNS = ["id", "key", "station", "shift", "skews", "revision"]


@dataclass(frozen=True)
class CameraRun:
    station: str
    shift: str
    camera: str
    run: Run


@dataclass(frozen=True)
class BestSkew:
    """What is known of one camera's skew in one episode, after its correction."""

    estimate: Estimate | None  # Its run's, unless its own interval excludes that.
    limit_ms: float | None  # None where its owner lets no skew refuse it.
    run: Run

    @property
    def is_beyond_limit(self) -> bool:
        return bool(
            self.estimate and self.limit_ms is not None and abs(self.estimate.ms) > self.limit_ms
        )


def best_skews(catalog: Catalog, episodes: Sequence[EpisodeRef]) -> dict[str, dict[str, BestSkew]]:
    """The best estimates of these episodes, by ID and camera, with the corrections they carry.

    Every take of their shifts is evidence, also one that is refused, or not in the snapshot.
    """
    corrections = {episode.id: episode.corrections for episode in episodes}
    found: dict[str, dict[str, BestSkew]] = {episode.id: {} for episode in episodes}
    for each in runs_around(catalog, episodes):
        for take in (take for take in each.run.takes if take.id in found):
            correction_ms = corrections[take.id].get(each.camera, {}).get("skew_ms", 0)
            skew = each.run.best_skew(take)
            limit_ms = take.limit_ms if take.is_gated else None
            best = BestSkew(skew and skew.less(correction_ms), limit_ms, each.run)
            found[take.id][each.camera] = best
    return found


def runs_around(
    catalog: Catalog, episodes: Iterable[EpisodeRef], *, reads_windows: bool = False
) -> Iterator[CameraRun]:
    """All runs of the shifts that these episodes are in.

    The index has what it needs. With `reads_windows`, the files near a slip place it more closely.
    """
    days_of = defaultdict(set)
    for episode in episodes:
        days_of[episode.shift].add(day_of(episode.id))
    windows = WindowReader(catalog.store)
    for (station, shift), rows in _rows_by_shift(catalog, days_of).items():
        checks, is_over = shift_news(catalog.store, shift)
        for camera, takes in _takes_of(catalog, rows).items():
            windows_of = partial(windows, camera) if reads_windows else lambda _: ()
            for run in find_runs(takes, checks.get(camera), is_over, windows_of):
                yield CameraRun(station, shift, camera, run)


def _rows_by_shift(
    catalog: Catalog, days_of: Mapping[str, set[str]]
) -> dict[tuple[str, str], list[dict[str, Any]]]:
    """The rows of these shifts, by station and shift. A shift may reach into the next day."""
    near = {
        (date.fromisoformat(day) + timedelta(days=apart)).isoformat()
        for day in set().union(*days_of.values())
        for apart in (-1, 0, 1)
    }
    tables = [catalog.index.rows(day, COLUMNS) for day in catalog.index.days if day in near]
    tables.append(catalog.deleted_rows(COLUMNS))
    shifts = defaultdict(list)
    for table in tables:
        for row in among(table, days_of, "shift").to_pylist():
            shifts[row["station"], row["shift"]].append(row)
    return shifts


def _takes_of(catalog: Catalog, rows: Sequence[Mapping[str, Any]]) -> dict[str, list[TakeSkew]]:
    """Each camera's takes, oldest first, under their latest limits."""
    store, takes = catalog.store, defaultdict(list)
    histories = histories_of(store, (row["id"] for row in rows if row["revision"]))
    for row in sorted(rows, key=lambda row: row["id"]):
        skews = SKEWS.validate_json(row["skews"] or "{}")
        if row["skews"] is None and store.backend.exists(row["key"]):
            with EpisodeFile(store.backend.open(row["key"]), store.address(row["key"])) as episode:
                skews = take_skews(episode)
        rules = rejudged_rules(histories.get(row["id"], ()))
        for camera, take in skews.items():
            takes[camera].append(under(rules, camera, take))
    return takes
