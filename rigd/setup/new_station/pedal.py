"""Learns the pedal from a press."""

from rigd.config.templates import commented
from rigd.setup.new_station.dialogue import Dialogue
from rigd_drivers.device import DeviceError
from rigd_drivers.pedals.learn import wait_for_press
from rigd_drivers.pedals.settings import KeyboardSettings, UsbPedalSettings

PATIENCE_S = 15
NO_PEDAL = (
    "With no pedal, takes start and stop from the console or the command line. To add one:\n"
    "[pedals.foot]\n"
    'driver = "pedal"\n'
    'device = "/dev/input/by-id/usb-PCsensor_FootSwitch-event-kbd"'
)


def pedal_text(dialogue: Dialogue) -> str:
    settings = _learn(dialogue) if dialogue.is_live else None
    if settings is None:
        return commented(NO_PEDAL, {})
    table = {"driver": settings.driver} | settings.model_dump(exclude_defaults=True)
    return commented("It starts and stops takes.", {"pedals": {"foot": table}})


def _learn(dialogue: Dialogue) -> UsbPedalSettings | KeyboardSettings | None:
    dialogue.say(f"Press the pedal now. With no pedal, press Enter or wait {PATIENCE_S} s.")
    try:
        learned = wait_for_press(PATIENCE_S)
    except DeviceError as error:
        dialogue.say(str(error))
        return None
    dialogue.forget_typing()
    if learned is None:
        return None
    if settings := learned.settings():
        dialogue.say(f"The pedal is {learned.name}.")
        return settings
    if "enter" in str(learned.chord):
        return None
    question = f"Is {learned.name} a pedal? It will not type while rigd runs. [y/N]"
    is_pedal = dialogue.ask(question).lower() in ("y", "yes")
    return UsbPedalSettings(device=learned.device) if is_pedal else None
