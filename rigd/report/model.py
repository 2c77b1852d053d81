"""What a report is made of. docs/report.md describes its JSON."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

Row = dict[str, Any]
FIRST_ACTIONS = 3

# How much each kind of action is worth, gravest first: lost data, bad data, lost time, balance.
KINDS = (
    *("upload", "unreadable", "silent", "gate_off", "refusals", "timing_drift", "unknown"),
    *("loosened", "duplicates", "narrowing", "picture_drift", "no_refusals", "cap", "agreement"),
    *("cards", "mixture", "unlabelled", "coverage", "action_drift", "wording", "fatigue"),
    *("unmeasured", "backlog", "share", "outliers", "idle", "deleted"),
)


@dataclass(frozen=True)
class Action:
    kind: str
    problem: str
    fix: str
    size: float = 0  # Orders those of one kind.


@dataclass(frozen=True)
class Section:
    tables: dict[str, list[Row]]
    actions: list[Action]


@dataclass(frozen=True)
class Targets:
    cap_hours: Mapping[str, float] = field(default_factory=dict)  # By family.
    mixture: Mapping[str, float] = field(default_factory=dict)  # Weights, by family.
    plans: Mapping[str, Mapping[str, Sequence[str]]] = field(default_factory=dict)  # By card.
    problems: Sequence[str] = ()  # With the files that these come from.


@dataclass(frozen=True)
class Report:
    source: str
    at: datetime
    totals: Row
    sections: dict[str, Section]

    @property
    def actions(self) -> list[Row]:
        """One of each kind before a second of any, so that one fault cannot fill the top."""
        found = [(name, a) for name, section in self.sections.items() for a in section.actions]
        found.sort(key=lambda pair: (KINDS.index(pair[1].kind), -pair[1].size, pair[1].problem))
        rows = [
            {"kind": action.kind, "section": name, "problem": action.problem, "fix": action.fix}
            for name, action in found
        ]
        repeats = [i > 0 and row["kind"] == rows[i - 1]["kind"] for i, row in enumerate(rows)]
        return [rows[i] for i in sorted(range(len(rows)), key=repeats.__getitem__)]

    @property
    def tables(self) -> dict[str, list[Row]]:
        return {name: rows for s in self.sections.values() for name, rows in s.tables.items()}

    def as_json(self) -> Row:
        head = {"source": self.source, "at": self.at.isoformat(timespec="seconds")}
        return head | {"totals": self.totals, "actions": self.actions, "tables": self.tables}


def span_text(hours: float) -> str:
    return f"{hours:.0f} hours" if hours < 48 else f"{hours / 24:.0f} days"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
