"""Asks the owner questions at a terminal, and for a press of the pedal."""

import sys
import termios

from rigd.daemon.logs import one_line
from rigd.setup.templates import commented
from rigd_drivers.device import DeviceError
from rigd_drivers.pedals.learn import wait_for_press
from rigd_drivers.pedals.settings import KeyboardSettings, UsbPedalSettings

PEDAL_PATIENCE_S = 15
NO_PEDAL = (
    "With no pedal, takes start and stop from the console or the command line. To add one:\n"
    "[pedals.foot]\n"
    'driver = "pedal"\n'
    'device = "/dev/input/by-id/usb-PCsensor_FootSwitch-event-kbd"'
)


class Dialogue:
    """Prints and asks. With no terminal, every question gets its default answer."""

    def __init__(self) -> None:
        self.is_live = sys.stdin is not None and sys.stdin.isatty()

    def say(self, text: str) -> None:
        print(one_line(text), flush=True)  # Devices choose their own names.

    def ask(self, question: str, default: str = "") -> str:
        if not self.is_live:
            return default
        try:
            return input(f"{one_line(question)} ").strip() or default
        except EOFError:
            self.is_live = False
            return default

    def forget_typing(self) -> None:
        """Drops unread input. A pedal is a keyboard, and types into the terminal."""
        termios.tcflush(sys.stdin, termios.TCIFLUSH)


def pedal_text(dialogue: Dialogue) -> str:
    """The station file's lines about the pedal."""
    settings = _learn_pedal(dialogue) if dialogue.is_live else None
    if settings is None:
        return commented(NO_PEDAL, {})
    table = {"driver": settings.driver} | settings.model_dump(exclude_defaults=True)
    return commented("It starts and stops takes.", {"pedals": {"foot": table}})


def _learn_pedal(dialogue: Dialogue) -> UsbPedalSettings | KeyboardSettings | None:
    dialogue.say(f"Press the pedal now. With no pedal, press Enter or wait {PEDAL_PATIENCE_S} s.")
    try:
        learned = wait_for_press(PEDAL_PATIENCE_S)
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
