"""Gathers and prints the episodes' results. They wait in a file, so that memory stays flat."""

import json
import statistics
from collections import Counter
from collections.abc import Iterator
from functools import cached_property
from itertools import islice
from typing import IO

from rich.console import Console
from rich.table import Table
from rich.text import Text

from rigd.audit.cameras import CameraTally, share
from rigd.audit.estimators import Estimators
from rigd.audit.results import CameraResult, EpisodeAudit, EpisodeResult
from rigd.gates.gate import built_in_gates

Cell = tuple[str, str]  # Text and tone.

MOST_NOTES = 20
MOST_ROWS = 200
PIPED_WIDTH = 400
STYLES = {"good": "green", "warn": "yellow", "bad": "red", "quiet": "dim", "": ""}
TONES = {
    **dict.fromkeys(("saved", "pass"), "good"),
    **dict.fromkeys(("flagged", "unknown"), "warn"),
    **dict.fromkeys(("refused", "damaged", "fail"), "bad"),
}


class AuditReport:
    """The totals and conclusions of an audit, and its table for the terminal and the page."""

    def __init__(self, spool: IO[bytes]) -> None:
        self.counts: Counter[str] = Counter()  # By status.
        self.notes: dict[str, None] = {}
        self.estimators = Estimators()
        self._spool = spool
        self._cameras: dict[str, CameraTally] = {}
        self._complaints: Counter[tuple[str, str, str | None]] = Counter()
        self._examples: dict[tuple[str, str, str | None], tuple[str, str]] = {}
        self._lags_ms: list[float] = []
        self._overturned = 0
        self._has_stored = False

    def add(self, audit: EpisodeAudit) -> None:
        result = audit.result
        self._spool.write(audit.model_dump_json().encode() + b"\n")
        self.counts[result.status] += 1
        if len(self.notes) < MOST_NOTES:
            self.notes |= dict.fromkeys(result.notes)
        self.estimators.add(audit)
        for name, windows in audit.windows.items():
            self._cameras.setdefault(name, CameraTally(name)).add(result.cameras[name], windows)
        for finding in result.complaints:
            if finding.name != "skew":  # The cameras' tallies tell that.
                stream = None if finding.name == "camera_skew" else finding.stream
                gate = "damaged" if finding.message == result.damaged else finding.name
                key = finding.effect, gate, stream
                self._complaints[key] += 1
                self._examples.setdefault(key, (result.id, finding.message))
        if result.lag_ms is not None:
            self._lags_ms.append(result.lag_ms)
        self._has_stored |= bool(result.stored)
        self._overturned += bool(result.stored and result.stored.saved != result.saved)

    def episodes(self) -> Iterator[EpisodeAudit]:
        self._spool.seek(0)
        return map(EpisodeAudit.model_validate_json, self._spool)

    @property
    def all_saved(self) -> bool:
        return not self.counts["refused"] and not self.counts["damaged"]

    @cached_property
    def cameras(self) -> dict[str, CameraResult]:
        return {name: tally.pooled() for name, tally in self._cameras.items()}

    @property
    def headline(self) -> str:
        saved, flagged = self.counts["saved"] + self.counts["flagged"], self.counts["flagged"]
        flags = f", {flagged} with flags" if flagged else ""
        return f"rigd would save {share(saved, self.counts.total())}{flags}."

    def conclusions(self) -> Iterator[str]:
        for name, tally in self._cameras.items():
            yield from tally.conclusions(self.cameras[name])
        total = self.counts.total()
        order = ["damaged", *built_in_gates(), *(gate for _, gate, _ in self._complaints)]
        for key in sorted(self._complaints, key=lambda k: (k[0] != "refuse", order.index(k[1]))):
            (effect, gate, _), count = key, self._complaints[key]
            episode, message = self._examples[key]
            what = "Damage spoils" if gate == "damaged" else f"`{gate}` {effect}s"
            example = f"In episode {episode}: " if total > 1 else ""
            yield f"{what} {share(count, total)}. {example}{message}"
        if self._lags_ms:
            yield f"The state trails the command by {statistics.median(self._lags_ms):.0f} ms."
        if self._overturned:
            yield f"This audit differs from the stored verdict in {share(self._overturned, total)}."

    def headings(self) -> list[str]:
        stored = ["stored"] if self._has_stored else []
        return ["episode", "verdict", *stored, *self.cameras, "lag", "gates"]

    def cells(self, result: EpisodeResult) -> list[Cell]:
        """An episode's row of the table."""
        verdicts: list[str] = [result.status]
        if self._has_stored:
            stored = result.stored
            verdicts.append("" if not stored else "saved" if stored.saved else "refused")
        gates = dict.fromkeys(finding.name for finding in result.complaints)
        return [
            (result.id, ""),
            *((verdict, TONES.get(verdict, "")) for verdict in verdicts),
            *(_skew_cell(result.cameras.get(name)) for name in self.cameras),
            ("" if result.lag_ms is None else f"{result.lag_ms:.0f}", ""),
            (", ".join(gates), ""),
        ]

    def json(self) -> Iterator[str]:
        """One JSON value, in pieces."""
        yield '{"episodes": ['
        for position, audit in enumerate(self.episodes()):
            yield (", " if position else "") + json.dumps(audit.result.model_dump())
        rest = {
            "cameras": {name: pooled.model_dump() for name, pooled in self.cameras.items()},
            "learned": self.estimators.json(),
            "conclusions": [self.headline, *self.conclusions()],
            "notes": list(self.notes),
        }
        yield "], " + json.dumps(rest).removeprefix("{") + "\n"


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
    timing = report.estimators.paragraphs()
    for paragraph, tone in (report.notes, "quiet"), (timing, "quiet"), (report.conclusions(), ""):
        if sentences := list(paragraph):
            console.print()
        for sentence in sentences:
            console.print(_text(sentence, tone), soft_wrap=True)
    console.print()
    console.print(_text(report.headline, "good" if report.all_saved else "bad"))


def _text(text: str, tone: str = "") -> Text:
    """Styled text, in which a dataset's names cannot act as escape codes."""
    return Text("".join(c if c.isprintable() else " " for c in text), STYLES[tone])


def _skew_cell(camera: CameraResult | None) -> Cell:
    if camera is None:
        return "", ""
    if camera.change:
        return f"{camera.change.kind} {camera.change.size_ms or 0:+.0f}", "bad"
    if camera.skew_ms is None or camera.interval_ms is None:
        return (camera.reason or "").replace("_", " "), "quiet"
    low_ms, high_ms = (end or 0 for end in camera.interval_ms)
    return f"{camera.skew_ms:+.1f} ±{(high_ms - low_ms) / 2:.1f}", TONES[camera.verdict]
