"""Reading the shifts' logs."""

from collections.abc import Iterable, Iterator
from contextlib import suppress

from pydantic import ValidationError

from rigd.shift.ledger import ENTRY, Entry


def entries_in(logs: Iterable[bytes]) -> Iterator[Entry]:
    for log in logs:
        for line in log.splitlines():
            with suppress(ValidationError):  # Torn by a crash, or an event of a later release.
                yield ENTRY.validate_json(line)
