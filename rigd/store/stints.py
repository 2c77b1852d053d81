"""Reading from a shift's log who recorded when, and on which rig."""

import json
import math
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any


@dataclass(frozen=True)
class Stint:
    """A part of a shift in which neither the operator nor the rig changed."""

    started_s: float = 0  # Unix time.
    stopped_s: float = math.inf
    station: str | None = None
    operator: str = ""
    consent: str | None = None
    rig_revision: int | None = None
    calibration: str | None = None


def entries_with_stints(lines: Iterable[bytes]) -> Iterator[tuple[bytes, Any, Stint]]:
    """Each line, its entry or None for a torn one, and the stint as it stands after it."""
    stint = Stint()
    for line in lines:
        entry = None
        with suppress(ValueError, KeyError, TypeError):
            parsed = json.loads(line)
            stint, entry = _after(stint, parsed), parsed
        yield line, entry, stint


def stints_in(log: bytes) -> list[Stint]:
    """A shift's stints, oldest first. The last one does not stop if the shift never ended."""
    stints: list[Stint] = []
    for _, _, stint in entries_with_stints(log.splitlines()):
        if stints and stint != stints[-1]:
            last = stints.pop()
            if math.isinf(stint.stopped_s):
                stints.append(replace(last, stopped_s=stint.started_s))
        if stint.operator and stints[-1:] != [stint]:
            stints.append(stint)
    return stints


def _after(stint: Stint, entry: Any) -> Stint:
    at_s, event = datetime.fromisoformat(entry["at"]).timestamp(), entry["event"]
    if event == "started":
        stint = Stint(station=entry["station"])
    if event in ("started", "handed_over"):
        who = {"operator": entry["operator"], "consent": entry.get("consent")}
        stint = replace(stint, started_s=at_s, **who)
    if revision := entry.get("revision"):
        rig = {
            "rig_revision": revision["number"],
            "calibration": revision["rig"].get("calibration"),
        }
        stint = replace(stint, started_s=at_s, **rig)
    return replace(stint, stopped_s=at_s) if event == "ended" else stint
