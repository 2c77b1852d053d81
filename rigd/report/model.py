"""What a report is made of, and its JSON and CSV forms. docs/report.md describes them."""

import csv
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any

Row = dict[str, Any]
Tables = dict[str, list[Row]]
FIRST_ACTIONS = 3
FORMULA_STARTS = ("=", "+", "-", "@")

# The kinds of action, gravest first: lost data, bad data, lost time, balance.
KINDS = (
    *("upload", "unreadable", "silent", "gate_off", "refusals", "skewed", "timing_drift"),
    *("slips", "unknown", "loosened"),
    *("duplicates", "narrowing", "picture_drift", "no_refusals", "cap", "agreement"),
    *("cards", "mixture", "unlabelled", "coverage", "action_drift", "wording", "fatigue"),
    *("unmeasured", "backlog", "share", "outliers", "idle", "deleted"),
)


@dataclass(frozen=True)
class Action:
    """Something that the reader should act on."""

    kind: str
    problem: str
    fix: str
    size: float = 0  # Orders those of one kind.


@dataclass(frozen=True)
class Section:
    """One part of the report: its tables, and the actions that they call for."""

    tables: Tables
    actions: list[Action]


@dataclass(frozen=True)
class Report:
    source: str
    at: datetime
    totals: Row
    sections: dict[str, Section]

    @property
    def actions(self) -> list[Row]:
        """All actions, gravest first, but with one of each kind before a second of any."""
        found = [(name, a) for name, section in self.sections.items() for a in section.actions]
        found.sort(key=lambda pair: (KINDS.index(pair[1].kind), -pair[1].size, pair[1].problem))
        rows = [
            {"kind": action.kind, "section": name, "problem": action.problem, "fix": action.fix}
            for name, action in found
        ]
        repeats = [i > 0 and row["kind"] == rows[i - 1]["kind"] for i, row in enumerate(rows)]
        return [rows[i] for i in sorted(range(len(rows)), key=repeats.__getitem__)]

    @property
    def tables(self) -> Tables:
        return {name: rows for s in self.sections.values() for name, rows in s.tables.items()}

    def as_json(self) -> Row:
        head = {"source": self.source, "at": self.at.isoformat(timespec="seconds")}
        return head | {"totals": self.totals, "actions": self.actions, "tables": self.tables}

    def write_csv(self, folder: Path) -> None:
        """Writes a file for the actions, and one for each table."""
        folder.mkdir(parents=True, exist_ok=True)
        for name, rows in {"actions": self.actions, **self.tables}.items():
            keys = [key for row in rows[:1] for key in row if not isinstance(row[key], list)]
            lines = [[_inert(row[key]) for key in keys] for row in rows]
            path = folder / f"{name}.csv"
            # With a byte order mark, or a spreadsheet would guess another encoding.
            with path.open("w", encoding="utf-8-sig", errors="replace", newline="") as file:
                writer = csv.writer(file, quoting=csv.QUOTE_NONNUMERIC)
                writer.writerows([keys, *lines] if rows else [])


def _inert(value: object) -> object:
    """The value, with a quote before text that a spreadsheet would run as a formula."""
    is_formula = isinstance(value, str) and value.lstrip().startswith(FORMULA_STARTS)
    return f"'{value}" if is_formula else value


def span_text(hours: float) -> str:
    return f"{hours:.0f} hours" if hours < 48 else f"{hours / 24:.0f} days"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
