"""Chooses the `[teleop]` or `[tap]` table for the servo arms on the serial adapters."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from rigd.setup.new_station.dialogue import Dialogue
from rigd.setup.templates import commented
from rigd.timing.arms.names import model_name
from rigd_drivers.device import DeviceError
from rigd_drivers.servos.adapters import Adapter, list_adapters
from rigd_drivers.servos.identify import NEW_ARM, FoundArm, identify_arm
from rigd_drivers.servos.settings import BusSettings
from rigd_drivers.streams import ROLES

DRIVABLE_PAIRS = (["so101", "so101"], ["koch_follower", "koch_leader"])
ARMS_OF_TWO_PAIRS = 4
SIDES = ("leader", "follower")
NEW_PAIR_COMMENT = (
    "For an SO-100 or SO-101 whose servos have no ids yet: check which board is the leader's,\n"
    "remove the marks below, and run `rigd teleop --calibrate`."
)
TAP_COMMENT = (
    "Your own loop publishes these through the tap: LeRobot, GELLO, ROS or a few lines of Python.\n"
    "See docs/teleop-loops.md."
)
NEW_MODEL, EXAMPLE_MODEL = "so101", "FILE.urdf"  # An SO-100 has the SO-101's links.
MODEL_COMMENT = (
    "A model of the arm lets rigd time its cameras more closely. docs/configuration.md lists them."
)
TELEOP_COMMENT = (
    "To drive this pair with rigd, set allow_motion, run `rigd teleop --calibrate` once, and then\n"
    "`rigd teleop`. To drive it with LeRobot instead, leave this, and see docs/teleop-loops.md."
)


class ArmPlan(NamedTuple):
    """The names of all arms, and the station file's lines about the servo arms."""

    names: tuple[str, ...]
    text: str


def plan_arms(
    adapters: Sequence[Adapter], dialogue: Dialogue, with_tables: Sequence[str] = ()
) -> ArmPlan:
    """Finds the servo arms. `with_tables` are arms that drivers discovered, and need no tap."""
    arms = _identify(adapters, dialogue)
    if with_tables and not arms:
        return ArmPlan(tuple(with_tables), "")
    if sorted(arm.kind or "" for arm in arms.values()) in DRIVABLE_PAIRS:
        return ArmPlan(("main", *with_tables), _pair_text(arms, adapters, dialogue))
    names = ("left", "right") if len(arms) >= ARMS_OF_TWO_PAIRS else ("main",)
    has_leader = len(arms) > 1 or any(arm.kind == "gello" for arm in arms.values())
    text = _tap_text(names, ROLES if has_leader else ("state",), _model(arms.values()))
    return ArmPlan((*names, *with_tables), text + _new_pair_offer(arms, adapters))


def _new_pair_offer(arms: Mapping[Adapter, FoundArm], adapters: Sequence[Adapter]) -> str:
    """A commented table for a pair of new arms, whose servos all have one id still."""
    if len(adapters) != len(SIDES) or any(arm.driver != NEW_ARM.driver for arm in arms.values()):
        return ""
    offer = commented("", _teleop_table(dict.fromkeys(adapters, NEW_ARM), adapters))
    return "\n" + commented(f"{NEW_PAIR_COMMENT}\n{offer}", {})


def _identify(adapters: Sequence[Adapter], dialogue: Dialogue) -> dict[Adapter, FoundArm]:
    arms = {}
    for adapter in adapters:
        try:
            arm = identify_arm(adapter)
        except DeviceError as error:
            dialogue.say(f"Skipped {adapter}. {error}")
            continue
        if arm:
            arms[adapter] = arm
            dialogue.say(f"Found {len(arm.models)} {arm.driver} servos on {adapter}.")
        else:
            dialogue.say(
                f"No servo answers on {adapter}. If it is an arm's, check the arm's power. "
                "New servos get their ids from `rigd teleop --calibrate`."
            )
    return arms


def _model(arms: Iterable[FoundArm]) -> str | None:
    """The shipped model of these arms, if they are all of one make."""
    models = {model_name(arm.kind or "") for arm in arms}
    return models.pop() if len(models) == 1 else None


def _tap_text(names: Sequence[str], roles: Sequence[str], model: str | None) -> str:
    required = [f"{name}_{role}" for name in names for role in roles]
    tap = commented(TAP_COMMENT, {"tap": {"required": required}})
    tables = {"arms": {name: {"driver": "tap", "model": model or EXAMPLE_MODEL} for name in names}}
    if model:
        return f"{tap}\n{commented(MODEL_COMMENT, tables)}"
    return f"{tap}\n" + commented(f"{MODEL_COMMENT}\n{commented('', tables)}", {})


def _pair_text(
    arms: Mapping[Adapter, FoundArm], adapters: Sequence[Adapter], dialogue: Dialogue
) -> str:
    """The `[teleop]` table, as a comment unless the leader is known.

    A swap would put torque on the arm in the operator's hand, so roles are never guessed.
    """
    known = next((a for a, arm in arms.items() if arm.kind == "koch_leader"), None)
    known = known or _ask_for_leader(arms, dialogue)
    table = _teleop_table(dict(sorted(arms.items(), key=lambda arm: arm[0] != known)), adapters)
    if known:
        return commented(TELEOP_COMMENT, table)
    offer = commented("", table)
    advice = (
        "Or let `rigd teleop` drive: check which arm is the leader, and remove the marks below."
    )
    tap = _tap_text(["main"], ROLES, _model(arms.values()))
    return "\n".join([tap, commented(f"{advice}\n{offer}", {})])


def _ask_for_leader(arms: Mapping[Adapter, FoundArm], dialogue: Dialogue) -> Adapter | None:
    if not dialogue.is_live:
        return None
    dialogue.ask("Unplug the USB cable of the leader, the arm that you hold, and press Enter.")
    present = list_adapters()
    missing = [adapter for adapter in arms if adapter not in present]
    if len(missing) != 1:
        dialogue.say("That did not single out one arm, so the file leaves the choice to you.")
        return None
    dialogue.ask("Plug it into the same socket again, and press Enter.")
    return missing[0]


def _teleop_table(pair: Mapping[Adapter, FoundArm], adapters: Sequence[Adapter]) -> dict[str, Any]:
    """The table for two arms, of which the first leads."""
    keys: dict[str, Any] = {"driver": next(iter(pair.values())).driver, "allow_motion": False}
    keys["model"] = _model(pair.values()) or NEW_MODEL
    for side, (adapter, arm) in zip(SIDES, pair.items(), strict=True):
        unique = adapter.serial and sum(other.serial == adapter.serial for other in adapters) == 1
        binding = {"serial": adapter.serial} if unique else {"usb_port": adapter.usb_port}
        bus = BusSettings.model_validate(binding | {"baud": arm.baud})
        keys[side] = bus.model_dump(exclude_defaults=True)
    return {"teleop": {"main": keys}}
