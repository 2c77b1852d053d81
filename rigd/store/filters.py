"""Which episodes a user means. The values of one filter are alternatives; all filters must hold."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from functools import reduce
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from rigd.errors import RigdError, did_you_mean
from rigd.gates.catalog import GATES

OUTCOMES = ("success", "failure", "none")
TASK_COLUMNS = ("task", "card", "family")
NAME_COLUMNS = ("operator", "station", "shift")


@dataclass(frozen=True)
class Filters:
    task: Sequence[str] = ()
    operator: Sequence[str] = ()
    station: Sequence[str] = ()
    shift: Sequence[str] = ()
    since: datetime | None = None
    before: datetime | None = None
    outcome: Sequence[str] = ()
    flag: Sequence[str] = ()
    without_flag: Sequence[str] = ()

    def __post_init__(self) -> None:
        for outcome in {*self.outcome} - {*OUTCOMES}:
            raise RigdError(f"There is no outcome '{outcome}'. {did_you_mean(outcome, OUTCOMES)}")
        for gate in {*self.flag, *self.without_flag} - {*GATES, "any"}:
            raise RigdError(f"There is no gate '{gate}'. {did_you_mean(gate, [*GATES, 'any'])}")
        if self.since and self.before and self.since >= self.before:
            raise RigdError("--since is later than --until. Swap them.")

    @property
    def columns(self) -> list[str]:
        """Those that `apply` needs."""
        return [
            *(TASK_COLUMNS if self.task else ()),
            *(name for name in (*NAME_COLUMNS, "outcome") if getattr(self, name)),
            *(["started_s"] if self.since or self.before else ()),
            *(["flags"] if self.flag or self.without_flag else ()),
        ]

    def reaches(self, day: str) -> bool:
        after_start = self.since is None or day >= self.since.date().isoformat()
        return after_start and (self.before is None or day <= self.before.date().isoformat())

    def apply(self, rows: pa.Table) -> pa.Table:
        if not self.columns:
            return rows
        return rows.filter(reduce(pc.and_kleene, self._masks(rows)))

    def _masks(self, rows: pa.Table) -> Iterator[Any]:
        def like(columns: Sequence[str], texts: Sequence[str]) -> Any:
            pattern = "|".join(map(_pattern, texts))
            each = (
                pc.match_substring_regex(rows[name], f"(?s)^({pattern})$", ignore_case=True)
                for name in columns
            )
            return reduce(pc.or_kleene, each)

        if self.task:
            yield like(TASK_COLUMNS, self.task)
        yield from (like([name], texts) for name in NAME_COLUMNS if (texts := getattr(self, name)))
        if self.since:
            yield pc.greater_equal(rows["started_s"], self.since.timestamp())
        if self.before:
            yield pc.less(rows["started_s"], self.before.timestamp())
        if self.outcome:
            yield pc.is_in(pc.fill_null(rows["outcome"], "none"), pa.array(self.outcome))
        for gates, wanted in ((self.flag, True), (self.without_flag, False)):
            if gates:
                pattern = "." if "any" in gates else rf"\b({'|'.join(gates)})\b"
                flagged = pc.match_substring_regex(pc.binary_join(rows["flags"], " "), pattern)
                yield pc.equal(flagged, wanted)


def _pattern(text: str) -> str:
    """Only `*` is special."""
    return "".join(".*" if letter == "*" else f"\\x{{{ord(letter):x}}}" for letter in text.strip())


def moment(text: str | None, option: str, *, end: bool = False) -> datetime | None:
    """In UTC. With `end`, a day stands for its end."""
    if text is None:
        return None
    try:
        if ago := re.fullmatch(r"(\d+) ?([hd])", text.strip()):
            return datetime.now(UTC) - timedelta(hours=int(ago[1]) * {"h": 1, "d": 24}[ago[2]])
        at = datetime.fromisoformat(text.strip())
        if _is_day(text.strip()):
            return at.replace(tzinfo=UTC) + timedelta(days=end)
        if at.tzinfo is None:
            raise RigdError(
                f"{option}: '{text}' has no time zone. Write {at.isoformat()}Z for UTC, or give "
                f"the offset, as in {at.astimezone().isoformat()} for this machine's zone."
            )
        return at.astimezone(UTC)
    except (ValueError, OverflowError):
        raise RigdError(
            f"{option}: '{text}' is not a time. Write 2026-03-02, 2026-03-02T14:30Z, 12h or 7d."
        ) from None


def _is_day(text: str) -> bool:
    try:
        date.fromisoformat(text)
    except ValueError:
        return False
    return True
