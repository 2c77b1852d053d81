"""The page's sections on the work, the corpus and its wording."""

from collections import defaultdict
from collections.abc import Iterator

from rigd.pages.markup import join, tag, toned
from rigd.pages.plots import Dot, Line, plot
from rigd.report.model import Row, Tables
from rigd.report.page.parts import (
    NOTHING,
    TONES,
    bar,
    cell,
    grid,
    note,
    pair,
    plots,
    share_bar,
    topic,
    unbroken,
)
from rigd.report.sections import balance, likeness, wording, work

PLOTTED_TASKS = 3
PLOTTED_OPERATORS = 2
FEW_ROWS = 5


def work_section(tables: Tables, last_day: str) -> Iterator[str]:
    starts = tables["object_starts"]
    columns = {
        "Task": cell("task"),
        "Station": cell("station"),
        "At first, degrees": cell("first_scatter_deg", ".1f"),
        "Lately": cell("last_scatter_deg", ".1f"),
        "Ratio": cell("ratio", ".2f", lambda ratio: ratio < work.NARROWED_RATIO),
    }
    yield topic(
        "Where objects start",
        "The arm's pose at its first grasp, in a task's first and latest takes on a station. "
        f"It needs {2 * likeness.FEWEST_STARTS} takes.",
        plots(map(_scatter, starts[:PLOTTED_TASKS])),
        grid(starts, columns, FEW_ROWS),
    )
    columns = {
        "Operator": lambda row: tag("b", "All") if row["operator"] is None else row["operator"],
        "Reviewed": cell("reviewed", ","),
        "Agreed": cell("agreement", ".0%", lambda share: share < work.LEAST_AGREEMENT),
        "Kappa": cell("kappa", ".2f"),
        "Due": cell("due", ","),
        "No outcome": cell("unlabelled", ","),
    }
    review = sorted(
        tables["review"],
        key=lambda r: (r["operator"] is not None, r["agreement"] is None, r["agreement"]),
    )
    yield pair(
        topic("Smoothness", "", _smoothness(tables["smoothness"])),
        topic("Second review", "", grid(review, columns, FEW_ROWS + 2)),
    )
    columns = {"Episode": unbroken("id"), "Task": cell("task"), "Operator": cell("operator")}
    columns |= {"Seconds": cell("duration_s", ".1f"), "Usually": cell("usual_s", ".1f")}
    yield topic("Unusual lengths", "", grid(tables["duration_outliers"], columns, FEW_ROWS))
    columns = {"Episode": unbroken("id"), "Is like": unbroken("like"), "Task": cell("task")}
    alike = f"As long, and with every joint within {likeness.NEAR_DEG} degrees along the way."
    yield topic("Near-duplicates", alike, grid(tables["near_duplicates"], columns, FEW_ROWS))


def _scatter(row: Row) -> str:
    tones = {"first": "second", "last": "first"}
    dots = [
        Dot(point[0], sum(point[1:]), tone=tone)
        for key, tone in tones.items()
        for point in row[f"{key}_points"]
    ]
    legend = [Line("at first", (), tones["first"]), Line("lately", (), tones["last"])]
    caption = f"{row['task']} on {row['station']}"
    return plot(caption, "widest direction, degrees", "degrees", dots=dots, lines=legend)


def _smoothness(rows: list[Row]) -> str:
    curves = defaultdict(list)
    for row in rows:
        if row["operator"] is None or row["episodes"] >= work.FEWEST_EPISODES:
            curves[row["operator"]].append((row["hour"], row["relative_jerk"]))
    if not (everyone := curves.pop(None, None)):
        return note("None.")
    steepest = sorted(curves, key=lambda name: curves[name][0][1] - curves[name][-1][1])
    shown = steepest[:PLOTTED_OPERATORS] if len(curves) > 1 else []
    lines = [Line("everyone", everyone, "quiet")]
    lines += [Line(name, curves[name], tone) for name, tone in zip(shown, TONES, strict=False)]
    dots = [Dot(*point, tone="quiet") for point in everyone]
    caption = "Jerk against each task's usual, with those who tire most"
    return plot(caption, "hour of the shift", "ratio", lines=lines, dots=dots, y_span=(0.8, 1.2))


def corpus_section(tables: Tables, last_day: str) -> Iterator[str]:
    families = tables["families"]
    most_hours = max((max(row["hours"], row["cap_hours"]) for row in families), default=1)
    columns = {
        "Family": cell("family"),
        "Episodes": cell("episodes", ","),
        "Hours, against the cap": lambda row: bar(
            row["hours"] / most_hours,
            f"{row['hours']:,.1f} of {row['cap_hours']:g}",
            "bad" if row["hours"] > row["cap_hours"] else "first",
            row["cap_hours"] / most_hours,
        ),
        "Timesteps, against the target": _mixture,
    }
    yield topic("Task families", "Usable episodes only, here and below.", grid(families, columns))
    levels: dict[str, dict[str, list[Row]]] = defaultdict(lambda: defaultdict(list))
    for row in tables["coverage_levels"]:
        levels[row["card"]][row["factor"]].append(row)
    columns = {
        "Card": cell("card"),
        "Combinations": lambda row: bar(
            row["covered"] / row["combinations"], f"{row['covered']:,} of {row['combinations']:,}"
        ),
        "Episodes at each level": lambda row: join(map(_factor, levels[row["card"]].values())),
    }
    guessed = any(not row["plan_known"] for row in tables["coverage"])
    caution = "Without a task's card (`--cards`), a level that was never recorded is not missed."
    coverage = sorted(tables["coverage"], key=lambda row: row["covered"] / row["combinations"])
    yield topic("Variation plans", caution * guessed, grid(coverage, columns, FEW_ROWS))
    yield pair(*(_shares(tables[f"{k}_shares"], k, "name") for k in ("operator", "scene")))


def _mixture(row: Row) -> str:
    share, target = row["share"], row["target_share"]
    if target is None:
        return share_bar(row)
    tone = "bad" if abs(share - target) > balance.MIXTURE_TOLERANCE else "first"
    return bar(share, f"{share:.0%} (target {target:.0%})", tone, target)


def _factor(levels: list[Row]) -> str:
    counts = (
        tag("span", text if row["episodes"] else toned(text, "bad"), class_="level")
        for row in levels
        for text in [f"{row['level']} {row['episodes']:,}"]
    )
    return tag("div", toned(levels[0]["factor"], "quiet"), *counts)


def _shares(rows: list[Row], noun: str, key: str) -> str:
    columns = {noun.capitalize(): cell(key), "Share of episodes": share_bar}
    count = sum(row[key] is not None for row in rows)
    return topic(f"{noun.capitalize()}s: {count:,}", "", grid(rows, columns, FEW_ROWS))


def wording_section(tables: Tables, last_day: str) -> Iterator[str]:
    widest = max([2 * wording.MOST_OF_A_BLOCK, *(row["share"] for row in tables["wording_blocks"])])
    columns = {
        "From": unbroken("first_day"),
        "To": unbroken("last_day"),
        "Tasks": cell("tasks"),
        "Commonest template": lambda row: row["template"] or NOTHING,
        "Share": lambda row: bar(
            row["share"] / widest,
            f"{row['share']:.1%}",
            "bad" if row["over_limit"] else "first",
            wording.MOST_OF_A_BLOCK / widest,
        ),
    }
    rule = (
        f"No template should pass {wording.MOST_OF_A_BLOCK:.0%} of {wording.BLOCK:,} episodes of "
        "multi-task work. A template is an instruction without its variation's values."
    )
    yield note(rule)
    yield grid(tables["wording_blocks"], columns, FEW_ROWS)
    yield pair(
        _shares(tables["verbs"], "verb", "verb"),
        _shares(tables["spatial_phrases"], "spatial phrase", "phrase"),
    )
