"""USB pedals and keyboard hotkeys."""

import select
import time
from collections.abc import Mapping

from rigd_drivers.pedals import input_node
from rigd_drivers.pedals.input_node import InputEvent, InputNode, find_node
from rigd_drivers.pedals.keys import MODIFIERS, Chord
from rigd_drivers.pedals.presses import Action, Pedal, Press


class EvdevPedal(Pedal):
    def __init__(self, device: str, chords: Mapping[Chord, Action], *, grab: bool) -> None:
        super().__init__()
        self._chords = chords
        self._grabbed = grab
        self._node = InputNode(find_node(device))
        if grab:
            self._node.grab()
        self._held = self._node.held_keys()
        self._overflowed = False

    def close(self) -> None:
        self._node.close()

    def _wait(self, timeout_s: float) -> None:
        poller = select.poll()
        poller.register(self._node, select.POLLIN)
        poller.poll(max(0, timeout_s) * 1000)

    def _read_edges(self) -> list[Press]:
        presses: list[Press] = []
        for event in self._node.read():
            if (event.type, event.code) == (input_node.EV_SYN, input_node.SYN_DROPPED):
                self._overflowed = True
            elif not self._overflowed:
                presses += self._on_event(event)
            elif (event.type, event.code) == (input_node.EV_SYN, input_node.SYN_REPORT):
                self._overflowed = False
                presses += self._catch_up()
                if not self._node.is_fifo:
                    break  # The rest is older than the state that the kernel has just given.
        return presses

    def _on_event(self, event: InputEvent) -> list[Press]:
        if event.type != input_node.EV_KEY or event.value == input_node.REPEATED:
            return []
        return self._on_key(event.code, event.value == input_node.PRESSED, event.time_ns)

    def _catch_up(self) -> list[Press]:
        """After the kernel has dropped events, ask it which keys are down."""
        held, now_ns = self._node.held_keys(), time.monotonic_ns()
        changed = sorted(held ^ self._held, key=lambda code: code not in MODIFIERS)
        return [press for code in changed for press in self._on_key(code, code in held, now_ns)]

    def _on_key(self, code: int, down: bool, time_ns: int) -> list[Press]:
        if not down:
            self._held.discard(code)
            self._debouncer.up(code, time_ns)
            return []
        action = self._action(Chord.pressed(code, self._held))
        self._held.add(code)
        return self._debouncer.down(code, action, time_ns) if action else []

    def _action(self, chord: Chord) -> Action | None:
        if chord in self._chords or not self._grabbed:
            return self._chords.get(chord)
        # A pedal that is programmed with a chord sends its modifiers first.
        default: Action | None = None if self._chords and chord.code in MODIFIERS else "pedal"
        return self._chords.get(Chord(chord.code), default)
