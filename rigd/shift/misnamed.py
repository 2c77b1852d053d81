"""Names in the station file or a card that fit nothing. A tap's are known only as it runs."""

from collections.abc import Iterator, Mapping

from rigd.config.station import Station
from rigd.errors import did_you_mean
from rigd.gates.rules import GateTables
from rigd_drivers.streams import JointStream, Stream


def misnamed(
    station: Station, card_gates: GateTables, streams: Mapping[str, Stream]
) -> Iterator[str]:
    if not streams.keys() >= set(station.required_streams):
        return
    for source, gates in (("The station file", station.gates), ("The task card", card_gates)):
        for gate, settings in gates.items():
            for name in sorted(settings.streams.keys() - streams.keys()):
                yield (
                    f"{source} has gates.{gate}.streams.{name}, but there is no such stream, so "
                    f"it changes nothing. {did_you_mean(name, streams)}"
                )
    arms = {stream.arm for stream in streams.values() if isinstance(stream, JointStream)}
    for name, camera in station.cameras.items():
        if arms and camera.arm and camera.arm not in arms:
            yield f"cameras.{name}.arm: No arm is '{camera.arm}'. {did_you_mean(camera.arm, arms)}"
