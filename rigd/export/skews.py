"""Holds an export's episodes to their limits of skew, by their best estimates."""

from collections.abc import Collection, Mapping, Sequence

from rigd.export.omissions import Omission
from rigd.export.records import SkewRecord
from rigd.store.catalog import Catalog
from rigd.store.shift_runs import BestSkew, Timed, best_skews

Skews = Mapping[str, SkewRecord]  # By camera. One with no estimate is not among them.
RETIME = "`rigd retime` shows the runs, and with --apply corrects those that are steady."
IN_A_SNAPSHOT = "A snapshot keeps its corrections, so run that on its store, and make a new one."


def skews_of(catalog: Catalog, episodes: Sequence[Timed]) -> dict[str, Skews]:
    """The best estimates of these episodes, by ID."""
    return {
        key: {camera: record for camera, best in cameras.items() if (record := _record(best))}
        for key, cameras in best_skews(catalog, episodes).items()
    }


def beyond_limit(skews: Skews, cameras: Collection[str]) -> list[str]:
    """Those of these cameras that keep an episode out of a default export."""
    return sorted(name for name in cameras if name in skews and skews[name].is_beyond_limit)


def remedy(*, is_snapshot: bool) -> str:
    return f"{RETIME} {IN_A_SNAPSHOT}" if is_snapshot else RETIME


def skew_omission(cameras: Sequence[str], *, is_snapshot: bool) -> Omission:
    which = f"That is so for the {' and '.join(cameras)} camera{'s' * (len(cameras) > 1)}."
    return Omission("skew", f"{which} {remedy(is_snapshot=is_snapshot)}")


def _record(best: BestSkew) -> SkewRecord | None:
    if (estimate := best.estimate) is None:
        return None
    low_ms, high_ms = (round(end_ms, 3) for end_ms in estimate.interval_ms)
    return SkewRecord(
        skew_ms=round(estimate.ms, 3),
        interval_ms=(low_ms, high_ms),
        source=estimate.source,
        limit_ms=best.limit_ms,
        is_beyond_limit=best.is_beyond_limit,
    )
