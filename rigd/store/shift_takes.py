"""Reads from the index what each take of a shift says of its cameras' latencies."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from contextlib import suppress
from datetime import date, timedelta
from functools import lru_cache
from typing import Any

from pydantic import TypeAdapter

from rigd.episode.durable import write_whole
from rigd.gates.rules import Rules
from rigd.store.amending import histories_of
from rigd.store.catalog import Catalog
from rigd.store.filters import Filters
from rigd.store.index.manifest import among
from rigd.store.judging import rejudged_rules
from rigd.store.take_skews import SKEWS, if_readable, packed_skews, under
from rigd.timing.runs.takes import TakeSkew

COLUMNS = ["id", "key", "sha256", "station", "shift", "skews", "revision"]
REMEMBERED_DAYS = 4  # A shift over midnight, and the day on each side.
KEPT_SKEWS = TypeAdapter(dict[str, str])  # The column `skews`, by the file's checksum.

Row = dict[str, Any]


class ShiftTakes:
    """The takes of some shifts, also those that were refused or that retention has deleted.

    It holds only a few days at a time, so ask for the shifts in order.
    """

    def __init__(self, catalog: Catalog, shifts: Collection[str]) -> None:
        self._catalog = (
            Catalog(catalog.store, None, catalog.progress) if catalog.snapshot else catalog
        )
        self._shifts = shifts
        self._day = lru_cache(REMEMBERED_DAYS)(self._read_day)

    def of(self, shift: str, days: Collection[str]) -> dict[tuple[str, str], list[TakeSkew]]:
        """A shift's takes by station and camera, oldest first, under their latest limits.

        It is followed from these of its days to every day next to one in which it has a take.
        """
        found: dict[str, list[Row]] = {}
        waiting = set(days)
        while waiting:
            day = min(waiting)
            found[day] = self._day(day).get(shift, [])
            waiting = (waiting | (_days_around(day) if found[day] else set())) - found.keys()
        takes = defaultdict(list)
        for row in sorted((row for rows in found.values() for row in rows), key=lambda r: r["id"]):
            for camera, take in SKEWS.validate_json(row["skews"] or "{}").items():
                takes[row["station"], camera].append(under(row["rules"], camera, take))
        return dict(sorted(takes.items()))

    def _read_day(self, day: str) -> dict[str, list[Row]]:
        """A day's rows by shift, each with the `rules` of its latest rejudgement."""
        catalog, shifts = self._catalog, defaultdict(list)
        that_day = Filters(day=(day,))
        tables = catalog.rows(COLUMNS, that_day), catalog.deleted_rows(COLUMNS, that_day)
        rows = [row for each in tables for row in among(each, self._shifts, "shift").to_pylist()]
        self._read_lacking(day, [row for row in rows if row["skews"] is None])
        rules = self._rules([row["id"] for row in rows if row["revision"]])
        for row in rows:
            shifts[row["shift"]].append(row | {"rules": rules.get(row["id"])})
        return shifts

    def _rules(self, ids: Sequence[str]) -> dict[str, Rules | None]:
        histories = histories_of(self._catalog.store, ids)
        return {key: rejudged_rules(history) for key, history in histories.items()}

    def _read_lacking(self, day: str, rows: Sequence[Row]) -> None:
        """Fill in the skews that a manifest of rigd 0.1 lacks, and keep them with the index."""
        path, kept = self._catalog.index.folder / f"{day}.skews.json", {}
        with suppress(OSError, ValueError):
            kept = KEPT_SKEWS.validate_json(path.read_bytes()) if rows else {}
        count, unread = len(kept), {r["key"]: r["sha256"] for r in rows if r["sha256"] not in kept}
        for key in self._catalog.progress([*unread], "Reading earlier episodes"):
            if skews := if_readable(self._catalog.store, key, packed_skews):
                kept[unread[key]] = skews
        for row in rows:
            row["skews"] = kept.get(row["sha256"])
        if len(kept) > count:
            with suppress(OSError):  # The disk may be full.
                write_whole(path, KEPT_SKEWS.dump_json(kept))


def _days_around(day: str) -> set[str]:
    return {(date.fromisoformat(day) + timedelta(days=apart)).isoformat() for apart in (-1, 1)}
