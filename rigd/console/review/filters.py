"""Choosing episodes by a query's parameters."""

from collections.abc import Callable, Mapping, Sequence

from rigd.console.messages import Json
from rigd.errors import RigdError, did_you_mean

# Each parameter, with the values that it finds an episode by.
FILTERS: dict[str, Callable[[Json], list[str]]] = {
    "verdict": lambda row: (
        ["saved", *(["flagged"] if row["flags"] else [])] if row["saved"] else ["refused"]
    ),
    "outcome": lambda row: [row["outcome"] or "none"],
    "operator": lambda row: [row["operator"]],
    "task": lambda row: [row["card"] or row["task"]],
    "day": lambda row: [row["started_at"][:10]],
}
CHOICES = {"verdict": ("saved", "flagged", "refused"), "outcome": ("success", "failure", "none")}
SEARCHED = ("id", "task", "notes", "reason", "failure_class", "station", "shift")


def select(rows: Sequence[Json], query: Mapping[str, str]) -> list[Json]:
    wanted = {name: value for name, value in query.items() if value}
    words = wanted.pop("text", "").casefold().split()
    for name, value in wanted.items():
        if name not in FILTERS:
            raise RigdError(
                f"There is no filter '{name}'. {did_you_mean(name, [*FILTERS, 'text'])}"
            )
        if value not in CHOICES.get(name, [value]):
            raise RigdError(f"There is no {name} '{value}'. {did_you_mean(value, CHOICES[name])}")
    return [
        row
        for row in rows
        if all(value in FILTERS[name](row) for name, value in wanted.items())
        and all(word in _text(row) for word in words)
    ]


def open_choices(rows: Sequence[Json]) -> dict[str, list[str]]:
    """The operators, tasks and days that there are."""
    return {
        name: sorted({value for row in rows for value in values_of(row) if value})
        for name, values_of in FILTERS.items()
        if name not in CHOICES
    }


def _text(row: Json) -> str:
    return " ".join([*(row[key] or "" for key in SEARCHED), *row["flags"]]).casefold()
