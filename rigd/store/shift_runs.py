"""The runs of any store's shifts, and each episode's best estimate of its skew."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any, Protocol

from rigd.episode.ids import day_of
from rigd.store.catalog import Catalog
from rigd.store.shift_takes import ShiftTakes
from rigd.store.take_skews import WindowReader, shift_news
from rigd.timing.runs.run import Estimate, Run
from rigd.timing.runs.splitting import find_runs
from rigd.timing.runs.takes import TakeSkew

Corrections = Mapping[str, Mapping[str, Any]]  # By camera, as JSON.


class Timed(Protocol):
    """An episode with the corrections that count for it, which a snapshot may have frozen."""

    @property
    def id(self) -> str: ...
    @property
    def shift(self) -> str: ...
    @property
    def corrections(self) -> Corrections: ...


@dataclass(frozen=True)
class BestSkew:
    """What is known of one camera's skew in one episode, after its correction."""

    estimate: Estimate | None  # Its run's, unless its own interval excludes that.
    limit_ms: float | None  # None where its owner lets no skew refuse it.

    @property
    def is_beyond_limit(self) -> bool:
        return bool(
            self.estimate and self.limit_ms is not None and abs(self.estimate.ms) > self.limit_ms
        )


@dataclass(frozen=True)
class CameraRun:
    station: str
    shift: str
    camera: str
    run: Run

    def best_skew(self, take: TakeSkew, corrections: Corrections) -> BestSkew:
        correction_ms = corrections.get(self.camera, {}).get("skew_ms", 0)
        skew = self.run.best_skew(take, correction_ms)
        return BestSkew(skew, take.limit_ms if take.is_gated else None)


def best_skews(catalog: Catalog, episodes: Collection[Timed]) -> dict[str, dict[str, BestSkew]]:
    """The best estimates of these episodes, by ID and camera, with the corrections they carry.

    Every take of their shifts is evidence, also one that is refused, or not in the snapshot.
    """
    by_id = {episode.id: episode for episode in episodes}
    found: dict[str, dict[str, BestSkew]] = {key: {} for key in by_id}
    for each in runs_around(catalog, episodes, reads_windows=True):
        for take in (take for take in each.run.takes if take.id in by_id):
            found[take.id][each.camera] = each.best_skew(take, by_id[take.id].corrections)
    return found


def runs_around(
    catalog: Catalog, episodes: Iterable[Timed], *, reads_windows: bool = False
) -> Iterator[CameraRun]:
    """All runs of the shifts that these episodes are in, a shift at a time.

    The index has what it needs. With `reads_windows`, the files near a slip place it more closely.
    """
    days_of = defaultdict(set)
    for episode in episodes:
        days_of[episode.shift].add(day_of(episode.id))
    shift_takes, windows = ShiftTakes(catalog, days_of), WindowReader(catalog.store)
    for shift in sorted(days_of, key=lambda shift: (min(days_of[shift]), shift)):
        checks, is_over = shift_news(catalog.store, shift)
        for (station, camera), takes in shift_takes.of(shift, days_of[shift]).items():
            windows_of = partial(windows, camera) if reads_windows else lambda _: ()
            for run in find_runs(takes, checks.get(camera), is_over, windows_of):
                yield CameraRun(station, shift, camera, run)
