"""What the page's sections are built from."""

import re
from collections.abc import Callable, Iterable, Sequence
from datetime import date, timedelta
from typing import Any

from rigd.pages.markup import Html, join, table, tag, toned
from rigd.pages.plots import Dot, Line, plot
from rigd.report.model import Row

Cell = Callable[[Row], str]
SHOWN_ROWS, MOST_ROWS = 10, 200
TONES = ("first", "second", "third", "fourth", "quiet", "warn")
NOTHING = toned("\N{EN DASH}", "quiet")


def cell(key: str, form: str = "", bad: Callable[[Any], object] = lambda _: False) -> Cell:
    """A column that shows one key in a format, in red where it is `bad`."""

    def of(row: Row) -> str:
        if row[key] is None:
            return number(NOTHING) if form else NOTHING
        text = format(row[key], form)
        text = toned(text, "bad") if bad(row[key]) else text
        return number(text) if form else text

    return of


def number(text: str) -> Html:
    """A number, set so that a column's digits line up."""
    return tag("span", text, class_="number")


def unbroken(key: str) -> Cell:
    return lambda row: NOTHING if row[key] is None else tag("span", row[key], class_="unbroken")


def bar(share: float, text: str, tone: str = "first", mark: float | None = None) -> Html:
    fill = tag("i", class_=tone, style=f"width:{min(share, 1):.1%}")
    tick = "" if mark is None else tag("u", style=f"left:{min(mark, 1):.1%}")
    return tag("span", tag("span", fill, tick), text, class_="bar")


def share_bar(row: Row) -> Html:
    return bar(row["share"], f"{row['share']:.1%}")


def grid(rows: Sequence[Row], columns: dict[str, Cell], shown: int = SHOWN_ROWS) -> Html:
    """A table, folded after its first rows if it is long."""
    if not rows:
        return note("None.")

    def part(some: Sequence[Row]) -> Html:
        return table(list(columns), ([of(row) for of in columns.values()] for row in some))

    if len(rows) <= shown + 2:
        return part(rows)
    beyond = note("The JSON and CSV have the rest.") if len(rows) > MOST_ROWS else ""
    rest = fold(f"{len(rows) - shown:,} more", part(rows[shown:MOST_ROWS]), beyond)
    return join([part(rows[:shown]), rest])


def fold(title: str, *content: str, is_open: bool = False) -> Html:
    return tag("details", tag("summary", title), *content, open="" if is_open else None)


def topic(title: str, explanation: str, *content: str) -> Html:
    return tag("div", tag("h3", title), note(explanation) if explanation else "", *content)


def note(text: str) -> Html:
    return tag("p", sentence(text), class_="quiet")


def sentence(text: str) -> Html:
    """Text in which what stands between backticks is set as code."""
    parts = re.split(r"`([^`]+)`", text)
    return join(tag("code", part) if index % 2 else part for index, part in enumerate(parts))


def plots(figures: Iterable[str]) -> Html:
    return tag("div", *figures, class_="plots")


def pair(*halves: str) -> Html:
    return tag("div", *halves, class_="pair")


def trend(
    caption: str, unit: str, series: dict[str, tuple[list[Row], str]], last_day: str, **axes: Any
) -> str:
    """A plot by day, with a line for each label's rows and key. Empty if no row has a value."""
    lines, dots = [], []
    for index, (label, (rows, key)) in enumerate(series.items()):
        known = [row for row in rows if row[key] is not None]
        ages = [
            (date.fromisoformat(row["day"]) - date.fromisoformat(last_day)).days for row in known
        ]
        points = [(age, row[key]) for age, row in zip(ages, known, strict=True)]
        if points:
            lines.append(Line(label, points, tone := TONES[index % len(TONES)]))
            dots.append(Dot(*points[-1], tone=tone, hint=f"{known[-1]['day']}: {points[-1][1]:g}"))
    if not lines:
        return ""

    def day_text(age: float) -> str:
        day = date.fromisoformat(last_day) + timedelta(age)
        return f"{day.day} {day:%b}"

    return plot(caption, "", unit, lines=lines, dots=dots, x_span=(-1, 0), x_text=day_text, **axes)
