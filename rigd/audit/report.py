"""Gathers the episodes' answers. They wait in a temporary file, so that memory stays flat."""

import json
import statistics
from collections import Counter
from collections.abc import Iterator
from functools import cached_property
from typing import IO

from rigd.audit.answers import Answer
from rigd.audit.cameras import CameraTally, share
from rigd.audit.results import Audited, CameraResult, EpisodeResult
from rigd.gates.rules import GATE_NAMES

MOST_NOTES = 20


class Report:
    def __init__(self, spool: IO[bytes]) -> None:
        self.counts: Counter[str] = Counter()  # By `standing`.
        self.notes: dict[str, None] = {}
        self._spool = spool
        self._cameras: dict[str, CameraTally] = {}
        self._complaints: Counter[tuple[str, str, str | None]] = Counter()
        self._examples: dict[tuple[str, str, str | None], tuple[str, str]] = {}
        self._lags_ms: list[float] = []
        self._overturned = 0

    def add(self, answer: Answer) -> None:
        result = answer.audited.result
        self._spool.write(answer.audited.model_dump_json().encode() + b"\n")
        self.counts[standing(result)] += 1
        if len(self.notes) < MOST_NOTES:
            self.notes |= dict.fromkeys(result.notes)
        for name, windows in answer.windows.items():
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
        self._overturned += bool(result.stored and result.stored.saved != result.saved)

    def episodes(self) -> Iterator[Audited]:
        self._spool.seek(0)
        return map(Audited.model_validate_json, self._spool)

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
        total, order = self.counts.total(), ("damaged", *GATE_NAMES)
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

    def json(self) -> Iterator[str]:
        """One JSON value, in pieces."""
        yield '{"episodes": ['
        for position, audited in enumerate(self.episodes()):
            yield (", " if position else "") + json.dumps(audited.result.model_dump())
        rest = {
            "cameras": {name: pooled.model_dump() for name, pooled in self.cameras.items()},
            "conclusions": [self.headline, *self.conclusions()],
            "notes": list(self.notes),
        }
        yield "], " + json.dumps(rest).removeprefix("{") + "\n"


def standing(result: EpisodeResult) -> str:
    if result.damaged:
        return "damaged"
    return "refused" if not result.saved else "flagged" if result.complaints else "saved"
