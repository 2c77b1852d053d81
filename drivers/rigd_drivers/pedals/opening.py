"""Opens the pedal, keyboard or switch that a `[pedals.NAME]` table describes."""

from rigd_drivers.pedals.evdev import EvdevPedal
from rigd_drivers.pedals.keys import Chord
from rigd_drivers.pedals.presses import Pedal
from rigd_drivers.pedals.serial_switch import SerialSwitch
from rigd_drivers.pedals.settings import PedalSettings, SerialSwitchSettings, UsbPedalSettings


def open_pedal(settings: PedalSettings) -> Pedal:
    if isinstance(settings, SerialSwitchSettings):
        return SerialSwitch(
            settings.device, settings.keys, normally_closed=settings.normally_closed
        )
    chords = {Chord.parse(key): action for key, action in settings.keys.items()}
    return EvdevPedal(settings.device, chords, grab=isinstance(settings, UsbPedalSettings))
