"""Drift in the rigs' cameras and motion, and the rigs' revisions."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from statistics import median

from rigd.episode.ids import ID_PATTERN
from rigd.report.corpus import Corpus
from rigd.report.model import Action, Row, Section
from rigd.shift.shift_log import Revised, Started, entries_in
from rigd.store.backends import StoreBackend
from rigd.store.index.manifest import CAMERA_FIGURES

TREND_DAYS = 30
FEWEST_EARLIER_DAYS = 3
FEWEST_EPISODES = 5
DEVIATIONS = 4
MAD_TO_DEVIATION = 1.4826
EXPLAINED_REVISIONS = 50

CAMERA_DAYS = f"""
    SELECT station, camera.name AS camera, day, count(*) AS episodes,
        {", ".join(f"median(camera.{name}) AS {name}" for name in CAMERA_FIGURES)}
    FROM (SELECT station, day, unnest(cameras) AS camera FROM details WHERE age_days < {TREND_DAYS})
    GROUP BY ALL ORDER BY 1, 2, 3
"""
# Against each task's own median, so that a change of task is no drift.
ACTION_DAYS = f"""
    WITH recent AS (FROM episodes WHERE saved AND age_days < {TREND_DAYS}),
    usual AS (
        SELECT station, job, median(speed_deg_s) AS speed, median(spread_deg) AS spread
        FROM recent GROUP BY ALL
    )
    SELECT station, day, count(*) AS episodes,
        median(speed_deg_s / nullif(speed, 0)) AS relative_speed,
        median(spread_deg / nullif(spread, 0)) AS relative_range
    FROM recent JOIN usual USING (station, job) GROUP BY ALL ORDER BY 1, 2
"""
REVISIONS = """
    SELECT station, rig_revision, min(day) AS first_day, max(day) AS last_day,
        count(*) AS episodes, max_by(calibration, started_s) AS calibration,
        min_by(shift, started_s) AS shift
    FROM details GROUP BY ALL ORDER BY first_day DESC, station, rig_revision DESC
"""


@dataclass(frozen=True)
class DriftFigure:
    """A figure that is watched for drift, and the least change in it that is reported."""

    title: str
    kind: str
    unit: str = ""
    least: float = 0
    least_share: float = 0


DRIFT_FIGURES = {
    "skew_ms": DriftFigure("skew", "timing_drift", " ms", least=3),
    "latency_ms": DriftFigure("latency", "timing_drift", " ms", least=8),
    "reprojection_px": DriftFigure("reprojection error", "picture_drift", " px", least=0.15),
    "brightness": DriftFigure("brightness", "picture_drift", least_share=0.15),
    "contrast": DriftFigure("contrast", "picture_drift", least_share=0.2),
    "sharpness": DriftFigure("sharpness", "picture_drift", least_share=0.15),
    "relative_speed": DriftFigure("relative speed", "action_drift", least=0.25),
    "relative_range": DriftFigure("relative range of motion", "action_drift", least=0.25),
}
FIXES = {
    "timing_drift": "Check its cable, port and exposure, and run `rigd shift check latency`.",
    "picture_drift": "Look at its lens, its mount and the room's light.",
    "action_drift": "Watch a few of its takes in `rigd review`.",
}


def section(corpus: Corpus, backend: StoreBackend) -> Section:
    cameras, motion = corpus.rows(CAMERA_DAYS), corpus.rows(ACTION_DAYS)
    series = defaultdict(list)
    for row in (row for row in (*cameras, *motion) if row["episodes"] >= FEWEST_EPISODES):
        series[row["station"], row.get("camera")].append(row)
    drifts = [drift for days in series.values() for drift in _drifts(days)]
    revisions = [
        row | _explanation(backend, row, position < EXPLAINED_REVISIONS)
        for position, row in enumerate(corpus.rows(REVISIONS))
    ]
    tables = {"camera_days": cameras, "action_days": motion}
    return Section(tables | {"drift": drifts, "revisions": revisions}, list(map(_action, drifts)))


def has_enough_days(camera_days: list[Row]) -> bool:
    """Whether a camera has enough days for a drift to be found."""
    return sum(day["episodes"] >= FEWEST_EPISODES for day in camera_days) > FEWEST_EARLIER_DAYS


def _drifts(days: list[Row]) -> Iterator[Row]:
    """The figures whose last day is far from the earlier half, which a slow drift has spared."""
    last = days[-1]
    for figure in (name for name in DRIFT_FIGURES if last.get(name) is not None):
        earlier = [day[figure] for day in days[:-1] if day[figure] is not None]
        if len(earlier) < FEWEST_EARLIER_DAYS:
            continue
        earlier = earlier[: max(FEWEST_EARLIER_DAYS, len(earlier) // 2)]
        usual, watched = median(earlier), DRIFT_FIGURES[figure]
        deviation = MAD_TO_DEVIATION * median(abs(value - usual) for value in earlier)
        allowed = max(DEVIATIONS * deviation, watched.least, watched.least_share * abs(usual))
        if abs(last[figure] - usual) > allowed:
            where = {key: last.get(key) for key in ("station", "camera", "day")}
            yield where | {"figure": figure, "usual": round(usual, 4), "latest": last[figure]}


def _action(drift: Row) -> Action:
    watched = DRIFT_FIGURES[drift["figure"]]
    subject = " on ".join(filter(None, (drift["camera"], drift["station"])))
    usual, latest = (
        f"{drift[key]:z.{1 if watched.unit == ' ms' else 2}f}" for key in ("usual", "latest")
    )
    problem = f"The {watched.title} of {subject} has gone from {usual} to {latest}{watched.unit}."
    scale = watched.least or watched.least_share * abs(drift["usual"]) or 1
    size = abs(drift["latest"] - drift["usual"]) / scale
    return Action(watched.kind, problem, FIXES[watched.kind], size)


def _explanation(backend: StoreBackend, revision: Row, should_read: bool) -> Row:
    """What changed in a rig revision and why, from the log of its first shift."""
    found: Row = {"changes": None, "reason": None}
    if should_read and ID_PATTERN.fullmatch(revision["shift"]):
        with suppress(FileNotFoundError):
            for entry in entries_in([backend.read(f"shifts/{revision['shift']}.jsonl")]):
                told = entry.revision if isinstance(entry, Started | Revised) else None
                if told and told.number == revision["rig_revision"]:
                    found = {"changes": "; ".join(told.changes), "reason": told.reason}
    return found
