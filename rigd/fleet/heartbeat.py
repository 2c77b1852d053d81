"""Each station's latest word on its offload, in stations/, for the report and the metrics."""

from contextlib import suppress

from pydantic import AwareDatetime, ValidationError

from rigd.episode.meta import Stored
from rigd.store.store import Store


class Heartbeat(Stored):
    station: str
    at: AwareDatetime
    finished_at: AwareDatetime | None = None  # Of the last run that left nothing undone.
    waiting: int
    waiting_bytes: int
    oldest_waiting: str | None = None
    erasures_waiting: tuple[str, ...] = ()  # Those that would take something at the station.
    erasures_finished: tuple[str, ...] = ()  # Those of which the station has nothing left.


def heartbeats_in(store: Store) -> dict[str, Heartbeat]:
    """Each station's latest heartbeat, by its name."""
    found = sorted(heartbeats_by_key(store).values(), key=lambda beat: beat.at)
    return {beat.station: beat for beat in found}


def heartbeats_by_key(store: Store) -> dict[str, Heartbeat]:
    """The heartbeat of each store that offloads there, even if two stations have one name."""
    found = {}
    for key in store.documents("stations"):
        with suppress(ValidationError):
            found[key] = Heartbeat.model_validate_json(store.backend.read(key))
    return found
