"""The page's section on each camera's skew, by shift and run."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import groupby

from rigd.episode.ids import ID_PATTERN, time_of
from rigd.pages.markup import join, tag, toned
from rigd.pages.plots import Dot, Line, plot
from rigd.report.model import Row, Tables
from rigd.report.page.parts import NOTHING, cell, fold, grid, number, plots, topic
from rigd.report.sections.skews import MOST_TAKES

SOURCES = {"pooled": "{pooled} takes, pooled", "check": "a shift check", "person": "a person"}


def skew_section(tables: Tables, last_day: str) -> Iterator[str]:
    shifts: dict[tuple[str, str], Tables] = {
        (row["station"], row["shift"]): defaultdict(list) for row in tables["skew_runs"]
    }
    for row in tables["skew_takes"]:
        shifts[row["station"], row["shift"]][row["camera"]].append(row)
    folds: list[str] = []
    for (station, shift), cameras in shifts.items():
        if figures := [_plot(*each) for each in cameras.items() if _has_numbers(each[1])]:
            title = join([f"{station}, {_when(shift)}: ", _state(tables["skew_runs"], shift)])
            folds.append(fold(title, plots(figures), is_open=not folds))
    explanation = (
        "A dot is one take's own estimate, as it was recorded: green if it is corrected, and red "
        "if exports leave it out. The band is the limit."
    )
    if folds:
        yield topic("Shifts", explanation, *folds)
    columns = {
        "Station": cell("station"),
        "Camera": cell("camera"),
        "From": _first_time,
        "Takes": cell("takes", ","),
        "Began with": _beginning,
        "Skew as recorded, ms": _skew,
        "Corrected": cell("corrected", ","),
        "Beyond the limit": cell("beyond_limit", ",", bool),
        "Not corrected, since": cell("not_corrected"),
    }
    explanation = (
        "In a run, a camera had one latency. These are the runs of the newest shifts, up to about "
        f"{MOST_TAKES:,} takes. `--shift` or `--day` shows others."
    )
    yield topic("Runs", explanation, grid(tables["skew_runs"], columns))
    columns = {
        "Station": cell("station"),
        "Camera": cell("camera"),
        "From": _first_time,
        "Episodes": cell("episodes", ","),
        "Saved": cell("saved", ","),
        "Taken out, ms": _skew,
        "Measured by": lambda row: SOURCES[row["source"]].format_map(row),
        "ID": cell("id"),
    }
    explanation = "`rigd retime --list` says who made each, and why."
    yield topic("Corrections", explanation, grid(tables["corrections"], columns))


def _has_numbers(takes: Sequence[Row]) -> bool:
    return any(row["run_ms"] is not None for row in takes)


def _plot(camera: str, takes: Sequence[Row]) -> str:
    numbered = [row | {"number": number} for number, row in enumerate(takes, 1)]
    dots = [
        Dot(row["number"], row["own_ms"], tone=_tone(row), hint=f"{row['id']}: {row['own_ms']:g}")
        for row in numbered
        if row["own_ms"] is not None
    ]
    known = [row for row in numbered if row["run_ms"] is not None]
    corrected = [row for row in known if row["correction_ms"]]
    remaining = [row | {"run_ms": row["run_ms"] - row["correction_ms"]} for row in corrected]
    lines = [*_levels("its run", known, "quiet"), *_levels("after correction", remaining, "good")]
    limit_ms = takes[-1]["limit_ms"]
    band = (-limit_ms, limit_ms) if limit_ms else None
    return plot(f"Skew of {camera}", "take", "ms", dots=dots, lines=lines, band=band, y_span=(0,))


def _levels(label: str, takes: Sequence[Row], tone: str) -> Iterator[Line]:
    """A line for each run, as wide as its takes. The first is in the legend."""
    for index, (_, run) in enumerate(groupby(takes, lambda row: row["run"])):
        points = [(row["number"] + side, row["run_ms"]) for row in run for side in (-0.5, 0.5)]
        yield Line("" if index else label, points, tone)


def _tone(take: Row) -> str:
    return "bad" if take["beyond_limit"] else "good" if take["correction_ms"] else "first"


def _state(runs: Sequence[Row], shift: str) -> str:
    own = [row for row in runs if row["shift"] == shift]
    for words, tone, cameras in (
        ("beyond the limit", "bad", [row["camera"] for row in own if row["beyond_limit"]]),
        ("slipped", "warn", [row["camera"] for row in own if row["began"] != "check"]),
    ):
        if cameras:
            return toned(f"{', '.join(dict.fromkeys(cameras))} {words}", tone)
    return toned("no slip found", "quiet")


def _beginning(run: Row) -> str:
    if run["began"] == "check":
        return "a check or reopening"
    size = "" if run["slip_ms"] is None else f" of {run['slip_ms']:+.0f} ms"
    return toned(f"a {run['began']}{size}", "warn")


def _skew(row: Row) -> str:
    if row["skew_ms"] is None:
        return number(NOTHING)
    error = "" if row["half_width_ms"] is None else f" ±{row['half_width_ms']:.1f}"
    return number(f"{row['skew_ms']:+z.1f}{error}")


def _first_time(row: Row) -> str:
    return tag("span", _when(row["first_id"]), title=row["first_id"], class_="unbroken")


def _when(key: str) -> str:
    """The time in the ID of an episode or a shift."""
    return f"{time_of(key):%Y-%m-%d %H:%M}" if ID_PATTERN.fullmatch(key) else key
