"""stations/NAME.json: how a station's offload stands, for the report and the metrics."""

from contextlib import suppress

from pydantic import AwareDatetime, ValidationError

from rigd.episode.meta import Stored
from rigd.fleet.places import Place, documents_in


class Heartbeat(Stored):
    station: str
    at: AwareDatetime
    finished_at: AwareDatetime | None = None  # Of the last run that left nothing undone.
    waiting: int
    waiting_bytes: int
    oldest_waiting: str | None = None
    erasures_waiting: tuple[str, ...] = ()  # Those that would take something at the station.


def heartbeats_in(place: Place) -> dict[str, Heartbeat]:
    """Each station's latest."""
    found = []
    for key in documents_in(place, "stations"):
        with suppress(ValidationError):
            found.append(Heartbeat.model_validate_json(place.read(key)))
    return {beat.station: beat for beat in sorted(found, key=lambda beat: beat.at)}
