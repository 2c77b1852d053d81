"""Prints an audit's report in a terminal."""

from itertools import islice

from rich.console import Console
from rich.table import Table
from rich.text import Text

from rigd.audit.report import AuditReport

MOST_ROWS = 200
PIPED_WIDTH = 400
STYLES = {"good": "green", "warn": "yellow", "bad": "red", "quiet": "dim", "": ""}


def print_report(report: AuditReport, console: Console) -> None:
    total = report.counts.total()
    table = Table(box=None, pad_edge=False)
    for heading in report.headings():
        table.add_column(_text(heading), overflow="fold")
    results = (each.result for each in report.episodes())
    shown = (result for result in results if total <= MOST_ROWS or result.status != "saved")
    for result in islice(shown, MOST_ROWS):
        table.add_row(*(_text(*cell) for cell in report.cells(result)))
    table.columns[0].no_wrap = True  # An ID is for copying.
    if not console.is_terminal:
        console.width = PIPED_WIDTH
    console.print(table)
    console.print(_text("Skew and lag are in ms. A positive skew is a late stamp.", "quiet"))
    if table.row_count < total:
        left_out = f"{total - table.row_count} more episodes are in --json and --html."
        console.print(_text(left_out, "quiet"))
    for paragraph, tone in (report.notes, "quiet"), (report.conclusions(), ""):
        if sentences := list(paragraph):
            console.print()
        for sentence in sentences:
            console.print(_text(sentence, tone), soft_wrap=True)
    console.print()
    console.print(_text(report.headline, "good" if report.all_saved else "bad"))


def _text(text: str, tone: str = "") -> Text:
    """Styled text, in which a dataset's names cannot act as escape codes."""
    return Text("".join(c if c.isprintable() else " " for c in text), STYLES[tone])
