"""The report's tables as CSV files."""

import csv
from pathlib import Path

from rigd.report.model import Report

FORMULA_STARTS = ("=", "+", "-", "@")


def write_csv(report: Report, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for name, rows in {"actions": report.actions, **report.tables}.items():
        keys = (
            [key for key, value in rows[0].items() if not isinstance(value, list)] if rows else []
        )
        # With a byte order mark, or a spreadsheet would guess another encoding.
        with (folder / f"{name}.csv").open(
            "w", encoding="utf-8-sig", errors="replace", newline=""
        ) as file:
            writer = csv.writer(file, quoting=csv.QUOTE_NONNUMERIC)
            writer.writerows(
                [keys, *([_inert(row[key]) for key in keys] for row in rows)] if rows else []
            )


def _inert(value: object) -> object:
    """A spreadsheet would run text that begins like a formula."""
    is_formula = isinstance(value, str) and value.lstrip().startswith(FORMULA_STARTS)
    return f"'{value}" if is_formula else value
