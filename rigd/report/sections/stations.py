"""Whether every station is recording, uploading and judging."""

from collections.abc import Iterator, Mapping, Sequence
from datetime import UTC, datetime

from rigd.fleet.heartbeat import Heartbeat
from rigd.report.corpus import Corpus
from rigd.report.model import Action, Row, Section, counted, span_text

SILENT_HOURS = 24
RETIRED_HOURS = 14 * 24
BEHIND_HOURS = 24
MOST_UNKNOWN_SHARE = 0.25
FEWEST_TAKES = 20
LEAST_REFUSED_SHARE = 0.002
TAKES_FOR_A_REFUSAL = 300

STATIONS = """
    WITH skews AS (
        SELECT station, avg((camera.verdict = 'unknown')::INTEGER) AS unknown_share
        FROM (SELECT station, unnest(cameras) AS camera FROM details WHERE age_days < 7 AND saved)
        GROUP BY ALL
    )
    SELECT station, greatest(0, $1 - max(started_s)) / 3600 AS silent_hours,
        count(*) FILTER (age_days < 7 AND NOT discarded) AS week_takes,
        avg(refused::INTEGER) FILTER (age_days < 7 AND NOT discarded) AS refused_share,
        avg(refused::INTEGER) FILTER (age_days < 1 AND NOT discarded) AS last_day_refused_share,
        any_value(unknown_share) AS unknown_share
    FROM episodes LEFT JOIN skews USING (station) GROUP BY ALL
"""
LOOSENED = """
    WITH newest AS (SELECT station, max(started_s) AS newest_s FROM episodes GROUP BY ALL)
    SELECT station, change, count(*) AS episodes, min(day) AS first_day, max(day) AS last_day,
        max(started_s) > any_value(newest_s) - 3600 AS in_force
    FROM (SELECT station, day, started_s, unnest(loosened) AS change FROM details)
    JOIN newest USING (station)
    GROUP BY ALL ORDER BY in_force DESC, last_day DESC, station, change
"""
SHARES = ("refused_share", "last_day_refused_share", "unknown_share")
NO_EPISODES = {"silent_hours": None, "week_takes": 0, **dict.fromkeys(SHARES)}


def section(
    corpus: Corpus,
    beats: Mapping[str, Heartbeat],
    problems: Sequence[str],
    deletions: Sequence[str],
) -> Section:
    known = {row["station"]: row for row in corpus.rows(STATIONS, corpus.now.timestamp())}
    stations = [
        known.get(name, {"station": name, **NO_EPISODES}) | _upload(beats.get(name), corpus.now)
        for name in sorted(known.keys() | beats.keys())
    ]
    loosened = corpus.rows(LOOSENED)
    actions = [*_silences(stations), *_loosened_actions(loosened)]
    actions += [action for station in stations for action in _station_actions(station)]
    if problems:
        count = counted(len(problems), "file")
        actions.append(Action("unreadable", f"{count} cannot be counted.", problems[0]))
    actions += [Action("deleted", "This report lacks episodes.", note) for note in deletions]
    unreadable = [{"problem": problem} for problem in problems]
    return Section({"stations": stations, "loosened": loosened, "unreadable": unreadable}, actions)


def _upload(beat: Heartbeat | None, now: datetime) -> Row:
    if beat is None:
        return dict.fromkeys(("waiting", "waiting_gb", "behind_hours"))
    since = beat.finished_at or beat.at
    if beat.oldest_waiting:
        since = min(since, datetime.fromisoformat(beat.oldest_waiting[:15]).replace(tzinfo=UTC))
    return {
        "waiting": beat.waiting,
        "waiting_gb": round(beat.waiting_bytes / 1e9, 2),
        "behind_hours": round(max(0, (now - since).total_seconds()) / 3600, 1),
    }


def _silences(stations: list[Row]) -> Iterator[Action]:
    """Actions for stations that are silent while others record, so that a weekend is no alarm."""
    hours = {s["station"]: s["silent_hours"] for s in stations if s["silent_hours"] is not None}
    least = min(hours.values(), default=0)
    if least > SILENT_HOURS:
        problem = f"No station has recorded for {span_text(least)}."
        yield Action("idle", problem, "If that is not a day off, see `rigd status` on each.")
    for name, silent in hours.items():
        if SILENT_HOURS < silent - least < RETIRED_HOURS:
            problem = f"Nothing has come from {name} for {span_text(silent)}."
            yield Action("silent", problem, "Run `rigd status` there.", silent)


def _station_actions(station: Row) -> Iterator[Action]:
    name, takes, behind = station["station"], station["week_takes"], station["behind_hours"] or 0
    if behind > BEHIND_HOURS and (station["waiting"] or behind < RETIRED_HOURS):
        waiting = f", with {station['waiting_gb']:g} GB waiting" if station["waiting"] else ""
        problem = f"{name} is {span_text(behind)} behind on upload{waiting}."
        yield Action("upload", problem, "Run `rigd offload` there, and read its answer.", behind)
    if takes >= FEWEST_TAKES and (unknown := station["unknown_share"] or 0) > MOST_UNKNOWN_SHARE:
        problem = f"On {name}, {unknown:.0%} of this week's verdicts on skew are unknown."
        fix = "Its timing is not being checked. See why with `rigd show` on a flagged episode."
        yield Action("unknown", problem, fix, unknown)
    if refuses_too_few(station):
        refused = round(station["refused_share"] * takes)
        problem = f"{name} refused {refused or 'none'} of its {takes:,} takes this week."
        fix = "Few rigs are that clean. Cover a lens during a take, and see that it is refused."
        yield Action("no_refusals", problem, fix, takes)


def refuses_too_few(station: Row) -> bool:
    is_busy = station["week_takes"] >= TAKES_FOR_A_REFUSAL
    return bool(is_busy and station["refused_share"] < LEAST_REFUSED_SHARE)


def _loosened_actions(loosened: list[Row]) -> Iterator[Action]:
    grouped: dict[tuple[str, str], list[Row]] = {}
    for row in (row for row in loosened if row["in_force"]):
        kind = "gate_off" if row["change"].endswith("switched off") else "loosened"
        kind = "unmeasured" if row["change"].startswith(("check.", "latency of")) else kind
        grouped.setdefault((kind, row["station"]), []).append(row)
    for (kind, name), rows in grouped.items():
        row = max(rows, key=lambda row: row["episodes"])
        more = f", and {len(rows) - 1} more" if len(rows) > 1 else ""
        problem = f"{name} has been lenient since {row['first_day']} ({row['change']}{more})."
        fix = "If nobody meant that, mend its station file or task card, and run `rigd rejudge`."
        if kind == "unmeasured":
            fix = "If nobody meant that, let its shift check measure it again."
        yield Action(kind, problem, fix, row["episodes"])
