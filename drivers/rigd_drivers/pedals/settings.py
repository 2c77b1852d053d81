"""The `[pedals.NAME]` tables."""

import re
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import Field, field_validator, model_validator

from rigd_drivers.device import Settings
from rigd_drivers.pedals.keys import Chord
from rigd_drivers.pedals.presses import Action

Line = Literal["cts", "dsr", "dcd", "ri"]


class _InputSettings(Settings):
    device: str = Field(min_length=1)  # A path, or else the name that the kernel gives the device.
    keys: dict[str, Action] = Field(default_factory=dict)

    @field_validator("device")
    @classmethod
    def _is_stable(cls, device: str) -> str:
        if re.fullmatch(r"/dev/input/event\d+", device):
            raise ValueError(
                "event numbers change at a replug: use the link in /dev/input/by-id or "
                "/dev/input/by-path, or the name in /proc/bus/input/devices"
            )
        return device

    @field_validator("keys")
    @classmethod
    def _are_distinct_keys(cls, keys: dict[str, Action]) -> dict[str, Action]:
        spellings: dict[Chord, str] = {}
        for key in keys:
            if (first := spellings.setdefault(Chord.parse(key), key)) != key:
                raise ValueError(f"'{first}' and '{key}' are the same key: remove one")
        return keys


class UsbPedalSettings(_InputSettings):
    """A USB pedal. It is grabbed, and so types nothing. A key not in `keys` means "pedal"."""

    driver: Literal["pedal"] = "pedal"


class KeyboardSettings(_InputSettings):
    """Hotkeys on a keyboard, which goes on typing."""

    driver: Literal["keyboard"] = "keyboard"
    keys: dict[str, Action] = Field(min_length=1)

    @model_validator(mode="after")
    def _has_modifiers(self) -> Self:
        for key in self.keys:
            if not Chord.parse(key).is_hotkey:
                raise ValueError(
                    f"ordinary typing would press '{key}': hold ctrl, alt or meta with it, "
                    f"as in 'ctrl+alt+{key}'"
                )
        return self


class SerialSwitchSettings(Settings):
    """A switch from RTS or DTR to an input line. With no `keys`, every line means "pedal"."""

    driver: Literal["serial"] = "serial"
    device: Path
    keys: dict[Line, Action] = Field(default_factory=dict)
    normally_closed: bool = False

    @field_validator("device")
    @classmethod
    def _is_stable(cls, device: Path) -> Path:
        if re.fullmatch(r"/dev/tty(USB|ACM)\d+", str(device)):
            raise ValueError(
                "port numbers change at a replug: use the link in /dev/serial/by-id or "
                "/dev/serial/by-path"
            )
        return device


PedalSettings = Annotated[
    UsbPedalSettings | KeyboardSettings | SerialSwitchSettings, Field(discriminator="driver")
]
