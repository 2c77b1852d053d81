"""Learns which device is the pedal from a press of it."""

import re
import select
import time
from contextlib import ExitStack, closing
from dataclasses import dataclass
from pathlib import Path

from rigd_drivers.device import DeviceError
from rigd_drivers.pedals import input_node
from rigd_drivers.pedals.input_node import InputNode, attribute, event_nodes
from rigd_drivers.pedals.keys import MODIFIERS, Chord
from rigd_drivers.pedals.settings import KeyboardSettings, UsbPedalSettings

# PCsensor's pedals, some of which call themselves only a keyboard.
PEDAL_IDS = {"0c45:7403", "0c45:7404", "413d:2107", "1a86:e026", "3553:b001"}
PEDAL_NAME = re.compile("foot|pedal", re.IGNORECASE)
TOUCH_CODES = range(0x140, 0x150)  # What a finger on a touchpad sends.


@dataclass(frozen=True)
class LearnedPress:
    """A key that was pressed, and the device that it is on."""

    device: str  # For the table's `device`.
    name: str
    chord: Chord
    is_pedal: bool  # By its name or USB ID. Pedals declare every key, as keyboards do.

    def settings(self) -> UsbPedalSettings | KeyboardSettings | None:
        """The station file's table for the device, or None if it may not be a pedal.

        A keyboard that is grabbed as a pedal cannot type.
        """
        if self.is_pedal:
            return UsbPedalSettings(device=self.device)
        if self.chord.is_hotkey:
            return KeyboardSettings(device=self.device, keys={str(self.chord): "pedal"})
        return None


def wait_for_press(timeout_s: float) -> LearnedPress | None:
    """The next key pressed on any input device. Raises DeviceError if none of them can be read."""
    deadline_s = time.monotonic() + timeout_s
    with ExitStack() as stack:
        held: dict[InputNode, set[int]] = {node: set() for node in _open_all(stack)}
        while held and (left_s := deadline_s - time.monotonic()) > 0:
            for node in select.select(list(held), [], [], left_s)[0]:
                try:
                    if chord := _next_chord(node, held[node]):
                        return _learned(node.path, chord)
                except DeviceError:
                    del held[node]
    return None


def _open_all(stack: ExitStack) -> list[InputNode]:
    nodes = []
    failure = DeviceError("There are no input devices. Plug the pedal in.")
    for path in event_nodes():
        try:
            nodes.append(stack.enter_context(closing(InputNode(path))))
        except DeviceError as error:
            failure = error
    if not nodes:
        raise failure
    return nodes


def _next_chord(node: InputNode, modifiers: set[int]) -> Chord | None:
    for _, kind, code, value in node.read():
        if kind != input_node.EV_KEY or code in TOUCH_CODES:
            continue
        if value == input_node.RELEASED:
            modifiers.discard(code)
        elif code in MODIFIERS:
            modifiers.add(code)
        elif value == input_node.PRESSED:
            return Chord.pressed(code, modifiers)
    return None


def _learned(node: Path, chord: Chord) -> LearnedPress:
    name = attribute(node, "name")
    usb_id = f"{attribute(node, 'id/vendor')}:{attribute(node, 'id/product')}"
    is_pedal = usb_id in PEDAL_IDS or PEDAL_NAME.search(name) is not None
    return LearnedPress(_stable_device(node, name), name, chord, is_pedal)


def _stable_device(node: Path, name: str) -> str:
    """A name for the device that survives a replug. Twins with no serial differ only by port."""
    has_twin = sum(attribute(other, "name") == name for other in event_nodes()) > 1
    for folder in ("by-path",) if has_twin else ("by-id", "by-path"):
        for link in sorted((node.parent / folder).glob("*")):
            if link.resolve() == node.resolve():
                return str(link)
    return name
