"""The page's sections on the fleet, its yield and its rigs."""

from collections import Counter, defaultdict
from collections.abc import Iterator

from rigd.pages.markup import join, toned
from rigd.report.model import Row, Tables, span_text
from rigd.report.page.parts import (
    NOTHING,
    Cell,
    bar,
    cell,
    fold,
    grid,
    number,
    plots,
    topic,
    trend,
    unbroken,
)
from rigd.report.sections import rigs, stations, yields

MOST_STATIONS = 40
GATES_NAMED = 2
PLOTTED_DAYS = 60


def _is_high(refused_share: float) -> bool:
    return refused_share > yields.MOST_REFUSED_SHARE


REFUSED = cell("refused_share", ".1%", _is_high)


def fleet_section(tables: Tables, last_day: str) -> Iterator[str]:
    columns = {
        "Station": cell("station"),
        "Last episode": lambda row: _ago(row["silent_hours"], stations.SILENT_HOURS),
        "Uploaded up to": lambda row: _ago(row["behind_hours"], stations.BEHIND_HOURS),
        "Waiting, GB": cell("waiting_gb", ",.1f"),
        "Takes, week": cell("week_takes", ","),
        "Refused, last day": cell("last_day_refused_share", ".1%", _is_high),
        "Refused, week": lambda row: (
            number(toned(f"{row['refused_share']:.1%}", "warn"))
            if stations.refuses_too_few(row)
            else REFUSED(row)
        ),
        "Skew unknown": cell(
            "unknown_share", ".0%", lambda share: share > stations.MOST_UNKNOWN_SHARE
        ),
    }
    yield grid(tables["stations"], columns, MOST_STATIONS)
    columns = {
        "Station": cell("station"),
        "Change": cell("change"),
        "Episodes": cell("episodes", ","),
        "From": unbroken("first_day"),
        "To": lambda row: toned("now", "warn") if row["in_force"] else row["last_day"],
    }
    title, against = "Gates switched off or loosened", "Against each station's preset."
    yield topic(title, against, grid(tables["loosened"], columns))
    if tables["unreadable"]:
        yield topic("Unreadable files", "", grid(tables["unreadable"], {"File": cell("problem")}))


def _ago(hours: float | None, limit_hours: float) -> str:
    if hours is None:
        return NOTHING
    text = "under 2 hours ago" if hours < 2 else f"{span_text(hours)} ago"
    return toned(text, "bad") if hours > limit_hours else text


def yield_section(tables: Tables, last_day: str) -> Iterator[str]:
    days = tables["days"][-PLOTTED_DAYS:]
    losses = {name: (days, name) for name in ("refused", "discarded", "failures", "excluded")}
    yield plots(
        trend(caption, unit, series, last_day, y_span=(0,))
        for caption, unit, series in (
            ("Usable hours a day", "hours", {"": (days, "usable_hours")}),
            ("Usable episodes an hour of work", "episodes", {"": (days, "usable_per_hour")}),
            ("Lost takes a day", "takes", losses),
        )
    )
    gates: dict[tuple[str, str], Counter[str]] = defaultdict(Counter)
    for row in tables["refusals"]:
        gates[row["by"], row["name"]][row["gate"]] = row["refused"]
    for group in (group for group in yields.GROUPS if tables[f"yield_by_{group}"]):
        rows = [row | {"gates": gates[group, row["name"]]} for row in tables[f"yield_by_{group}"]]
        title = group.replace("_", " ")
        yield topic(f"By {title}", "", grid(rows, _yield_columns(title, rows)))


def _yield_columns(title: str, rows: list[Row]) -> dict[str, Cell]:
    best = max(row["usable_per_hour"] or 0 for row in rows) or 1
    return {
        title.capitalize(): cell("name"),
        "Usable": cell("usable", ","),
        "Hours": cell("usable_hours", ",.1f"),
        "Usable an hour": lambda row: bar(
            (rate := row["usable_per_hour"] or 0) / best, f"{rate:.0f}"
        ),
        "Failures": cell("failures", ","),
        "Discarded": cell("discarded", ","),
        "Excluded": cell("excluded", ","),
        "Refused": REFUSED,
        "Mostly for": lambda row: _commonest(row["gates"]),
    }


def _commonest(gates: Counter[str]) -> str:
    named = gates.most_common(GATES_NAMED)
    others = gates.total() - sum(count for _, count in named)
    text = ", ".join(f"{gate}\N{NO-BREAK SPACE}{count:,}" for gate, count in named)
    return join([text, toned(f" +{others:,}", "quiet") if others else ""])


def rigs_section(tables: Tables, last_day: str) -> Iterator[str]:
    cameras: dict[str, dict[str, list[Row]]] = defaultdict(lambda: defaultdict(list))
    for row in tables["camera_days"]:
        cameras[row["station"]][row["camera"]].append(row)
    folds, drifting = list[str](), {row["station"] for row in tables["drift"]}
    for station, own in sorted(cameras.items(), key=lambda each: each[0] not in drifting):
        drifts = [row["figure"] for row in tables["drift"] if row["station"] == station]
        titles = ", ".join(dict.fromkeys(rigs.DRIFT_FIGURES[figure].title for figure in drifts))
        calm = (
            "no drift found"
            if any(map(rigs.has_enough_days, own.values()))
            else "too few days to tell"
        )
        state = toned(f"drift in {titles}", "warn") if drifts else toned(calm, "quiet")
        motion = [row for row in tables["action_days"] if row["station"] == station]
        figures = plots(_rig_plots(own, motion, last_day))
        is_open = not folds and (len(cameras) == 1 or station in drifting)
        folds.append(fold(join([station, ": ", state]), figures, is_open=is_open))
    yield topic("Trends", f"Daily medians of the last {rigs.TREND_DAYS} days.", *folds)
    columns = {
        "Station": cell("station"),
        "Revision": cell("rig_revision"),
        "From": unbroken("first_day"),
        "Episodes": cell("episodes", ","),
        "Calibration": unbroken("calibration"),
        "What changed": cell("changes"),
        "Why": cell("reason"),
    }
    yield topic("Rig revisions", "", grid(tables["revisions"], columns))


def _rig_plots(cameras: Tables, motion: list[Row], last_day: str) -> Iterator[str]:
    for key, caption, unit, y_span in (
        ("skew_ms", "Skew", "ms", (-5, 5)),
        ("latency_ms", "Latency", "ms", (0,)),
        ("reprojection_px", "Reprojection in the shift check", "px", (0, 0.5)),
        ("moved_mm", "Movement since calibration", "mm", (0, 2)),
        ("brightness", "Brightness", "grey level", (0,)),
        ("contrast", "Contrast", "grey levels", (0,)),
        ("sharpness", "Sharpness", "ratio", (0,)),
    ):
        series = {name: (rows, key) for name, rows in cameras.items()}
        yield trend(caption, unit, series, last_day, y_span=y_span)
    series = {"speed": (motion, "relative_speed"), "range": (motion, "relative_range")}
    yield trend("Motion, against each task's usual", "ratio", series, last_day, y_span=(0.7, 1.3))
