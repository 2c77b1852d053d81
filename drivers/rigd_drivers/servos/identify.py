"""Finds out which servos are on a free port. It only reads."""

from collections.abc import Iterable
from contextlib import closing
from dataclasses import dataclass

from rigd_drivers.servos.adapters import Adapter
from rigd_drivers.servos.bus import PROBED_IDS, Bus
from rigd_drivers.servos.dynamixel import DYNAMIXEL
from rigd_drivers.servos.family import Family
from rigd_drivers.servos.feetech import FEETECH
from rigd_drivers.servos.port import Port

FAMILIES = {family.name: family for family in (FEETECH, DYNAMIXEL)}
SIX_JOINT_IDS = [1, 2, 3, 4, 5, 6]
KOCH_FOLLOWER = 2 * ["XL430-W250"] + 4 * ["XL330-M288"]
KOCH_LEADER = 6 * ["XL330-M077"]


@dataclass(frozen=True)
class FoundArm:
    driver: str
    baud: int
    models: dict[int, str]  # By servo id.

    @property
    def kind(self) -> str | None:
        """The arm's likely type. Its servos alone cannot tell an SO leader from its follower."""
        names = list(self.models.values())
        if list(self.models) == SIX_JOINT_IDS:
            if self.driver == FEETECH.name:
                return "so101"
            if names in (KOCH_LEADER, KOCH_FOLLOWER):
                return "koch_leader" if names == KOCH_LEADER else "koch_follower"
        if len(names) in (7, 8) and all(name.startswith(("XL330", "XC330")) for name in names):
            return "gello"
        return None


NEW_ARM = FoundArm(FEETECH.name, 1_000_000, {})  # An SO-100 or SO-101, as it leaves the factory.


def identify_arm(adapter: Adapter) -> FoundArm | None:
    """Searches an adapter for servos. Raises DeviceError if it is in use or cannot be opened."""
    with closing(Port(adapter, next(iter(FEETECH.baud_codes)))) as port:
        return search(port, FAMILIES.values(), PROBED_IDS)


def search(port: Port, families: Iterable[Family], ids: Iterable[int]) -> FoundArm | None:
    """Try each baud rate, and leave the port at the first on which one of `ids` answers."""
    ranked = [(rank, each, baud) for each in families for rank, baud in enumerate(each.baud_codes)]
    for _, family, baud in sorted(ranked, key=lambda trial: trial[0]):  # The likeliest first.
        port.set_baud(baud)
        if numbers := Bus(port, family).probe(ids):
            known = {number: model.name for number, model in family.models.items()}
            names = {i: known.get(number, f"model {number}") for i, number in numbers.items()}
            return FoundArm(family.name, baud, names)
    return None
