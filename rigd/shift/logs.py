"""Reading the shifts' logs."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from pydantic import ValidationError

from rigd.shift.shift_log import ENTRY, Entry

REMEMBERED_SHIFTS = 10


def entries_in(logs: Iterable[bytes]) -> Iterator[Entry]:
    for log in logs:
        for line in log.splitlines():
            with suppress(ValidationError):  # Torn by a crash, or an event of a later release.
                yield ENTRY.validate_json(line)


def entries_to_resume(logs: Sequence[Path]) -> list[Entry]:
    """The entries that a new daemon needs: the latest shifts', and earlier ones with a consent."""
    earlier, latest = logs[:-REMEMBERED_SHIFTS], logs[-REMEMBERED_SHIFTS:]
    lines = (line for log in earlier for line in log.read_bytes().splitlines())
    consents = entries_in(line for line in lines if b'"consent"' in line)
    return [*consents, *entries_in(log.read_bytes() for log in latest)]
