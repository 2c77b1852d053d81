"""Each camera's skew by shift and run, with its slips and corrections."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from rigd.report.corpus import Corpus
from rigd.report.model import Action, Row, Section, counted
from rigd.store.catalog import Catalog
from rigd.store.run_advice import WHY_NOT
from rigd.store.shift_runs import CameraRun, runs_around
from rigd.timing.runs.run import Run

MOST_TAKES = 5000  # Of the newest shifts. Finding their runs is slower than all else.
PLOTTED_SHIFTS = 8
MANY_SLIPS = 2

NEWEST_SHIFTS = f"""
    WITH shifts AS (
        SELECT shift, count(*) AS takes, max(started_s) AS last_s FROM indexed
        WHERE shift IN (SELECT shift FROM details) GROUP BY ALL
    ), newest AS (
        FROM shifts QUALIFY sum(takes) OVER (ORDER BY last_s DESC, shift) - takes < {MOST_TAKES}
    )
    SELECT id, shift, corrections, reviewable FROM details JOIN newest USING (shift)
"""
CORRECTED = """
    SELECT station, corrections, count(*) AS episodes, count(*) FILTER (saved) AS saved,
        min(id) AS first_id, max(id) AS last_id
    FROM details WHERE corrections != '{}' GROUP BY ALL ORDER BY first_id
"""


@dataclass(frozen=True)
class _Selected:
    id: str
    shift: str
    corrections: dict[str, dict[str, Any]]
    reviewable: bool  # Saved, and neither recalled nor excluded.


def section(corpus: Corpus, catalog: Catalog) -> Section:
    selected = {
        row["id"]: _Selected(**row | {"corrections": json.loads(row["corrections"] or "{}")})
        for row in corpus.rows(NEWEST_SHIFTS)
    }
    runs, takes, before = [], [], None
    for each in runs_around(catalog, selected.values(), reads_windows=True):
        if own := list(_take_rows(each, selected)):
            runs.append(_run_row(each, before, own))
            takes += own
        before = each
    runs.sort(key=lambda row: row["shift"], reverse=True)
    eventful = {row["shift"] for row in runs if row["began"] != "check" or row["beyond_limit"]}
    shifts = sorted(dict.fromkeys(row["shift"] for row in runs), key=lambda s: s not in eventful)
    tables = {
        "skew_runs": runs,
        "skew_takes": [row for row in takes if row["shift"] in shifts[:PLOTTED_SHIFTS]],
        "corrections": _corrections(corpus),
    }
    return Section(tables, list(_actions(runs)))


def _take_rows(each: CameraRun, selected: Mapping[str, _Selected]) -> Iterator[Row]:
    for take in (take for take in each.run.takes if take.id in selected):
        episode = selected[take.id]
        pooled, best = each.run.skew(take), each.best_skew(take, episode.corrections)
        yield {
            "station": each.station,
            "shift": each.shift,
            "camera": each.camera,
            "id": take.id,
            "run": each.run.takes[0].id,
            "own_ms": _rounded(take.own.skew_ms if take.is_measured else None),
            "run_ms": _rounded(pooled.ms if pooled else None),
            "correction_ms": episode.corrections.get(each.camera, {}).get("skew_ms"),
            "best_ms": _rounded(best.estimate.ms if best.estimate else None),
            "limit_ms": best.limit_ms,
            "beyond_limit": episode.reviewable and best.is_beyond_limit,
        }


def _run_row(each: CameraRun, before: CameraRun | None, takes: Sequence[Row]) -> Row:
    run, take = each.run, each.run.telling_take
    skew, beyond = run.skew(take), sum(row["beyond_limit"] for row in takes)
    is_next = before and (before.shift, before.camera) == (each.shift, each.camera)
    return {key: takes[0][key] for key in ("station", "shift", "camera", "limit_ms")} | {
        "first_id": run.takes[0].id,
        "last_id": run.takes[-1].id,
        "takes": len(run.takes),
        "pooled": len(run.pooled),
        "began": "drift" if run.drift else "slip" if run.after_slip else "check",
        "slip_ms": _slip_ms(before.run if before and is_next else None, run),
        "latency_ms": _rounded(take.applied_ms + skew.ms if skew else None),
        "skew_ms": _rounded(skew.ms if skew else None),
        "half_width_ms": _rounded(skew.half_width_ms if skew else None),
        "corrected": sum(row["correction_ms"] is not None for row in takes),
        "beyond_limit": beyond,
        "not_corrected": WHY_NOT[why] if beyond and (why := run.obstacle(take)) else None,
    }


def _slip_ms(before: Run | None, run: Run) -> float | None:
    """How far the latency stepped. At a shift's start, that is from the check's."""
    if not (run.after_slip and run.latency) or run.drift:
        return None
    was_ms = before.latency.ms if before and before.latency else run.takes[0].applied_ms
    return _rounded(run.latency.ms - was_ms)


def _corrections(corpus: Corpus) -> list[Row]:
    """Every correction that a selected episode has, newest first."""
    found: dict[tuple[str, str], Row] = {}
    for row in corpus.rows(CORRECTED):
        for camera, made in json.loads(row["corrections"]).items():
            low_ms, high_ms = made["interval_ms"] or (0, 0)
            new: Row = {key: made[key] for key in ("id", "skew_ms", "source")} | {
                "station": row["station"],
                "camera": camera,
                "half_width_ms": _rounded(made["interval_ms"] and (high_ms - low_ms) / 2),
                "pooled": made["episodes"],
                "first_id": row["first_id"],
            }
            old = found.get((row["station"], made["id"]), new)
            sums = {key: old.get(key, 0) + row[key] for key in ("episodes", "saved")}
            last_id = max(old.get("last_id", ""), row["last_id"])
            found[row["station"], made["id"]] = old | sums | {"last_id": last_id}
    return list(found.values())[::-1]


def _actions(runs: Sequence[Row]) -> Iterator[Action]:
    slips, skewed = Counter[str](), defaultdict[str, list[Row]](list)
    for row in runs:
        subject = f"{row['camera']} on {row['station']}"
        slips[subject] += row["began"] != "check"
        skewed[subject] += [row] if row["beyond_limit"] else []
    for subject, rows in skewed.items():
        if count := sum(row["beyond_limit"] for row in rows):
            problem = (
                f"The skew of {subject} is beyond its limit in {counted(count, 'saved episode')}, "
                "which exports leave out."
            )
            fix = f"See what can be corrected: `rigd retime --shift {rows[0]['shift']}`."
            yield Action("skewed", problem, fix, count)
        if slips[subject] >= MANY_SLIPS:
            problem = f"The latency of {subject} has slipped {slips[subject]} times."
            yield Action("slips", problem, "Check its cable, port and exposure.", slips[subject])


def _rounded(ms: float | None) -> float | None:
    return None if ms is None else round(ms, 2)
