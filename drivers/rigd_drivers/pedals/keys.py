"""Names for Linux's key codes. A name is the key's place on a US keyboard, in any layout."""

import difflib
import re
from collections.abc import Iterable
from dataclasses import dataclass

KEY_COUNT = 0x300

# Runs of consecutive codes, by their first.
_RUNS = {
    1: "esc 1 2 3 4 5 6 7 8 9 0 minus equal backspace tab q w e r t y u i o p leftbrace rightbrace "
    "enter leftctrl a s d f g h j k l semicolon apostrophe grave leftshift backslash z x c v b n m "
    "comma dot slash rightshift kpasterisk leftalt space capslock f1 f2 f3 f4 f5 f6 f7 f8 f9 f10 "
    "numlock scrolllock kp7 kp8 kp9 kpminus kp4 kp5 kp6 kpplus kp1 kp2 kp3 kp0 kpdot",
    87: "f11 f12",
    96: "kpenter rightctrl kpslash sysrq rightalt",
    102: "home up pageup left right end down pagedown insert delete",
    113: "mute volumedown volumeup",
    119: "pause",
    125: "leftmeta rightmeta",
    163: "nextsong playpause previoussong",
    183: "f13 f14 f15 f16 f17 f18 f19 f20 f21 f22 f23 f24",
    0x100: "btn_0 btn_1 btn_2 btn_3 btn_4 btn_5 btn_6 btn_7 btn_8 btn_9",
    0x110: "btn_left btn_right btn_middle btn_side btn_extra",
    0x120: "btn_trigger btn_thumb btn_thumb2 btn_top btn_top2 btn_pinkie",
}
NAMES = {code: name for first, run in _RUNS.items() for code, name in enumerate(run.split(), first)}
CODES = {name: code for code, name in NAMES.items()}

MODIFIERS = {
    CODES["leftctrl"]: "ctrl",
    CODES["rightctrl"]: "ctrl",
    CODES["leftalt"]: "alt",
    CODES["rightalt"]: "altgr",
    CODES["leftshift"]: "shift",
    CODES["rightshift"]: "shift",
    CODES["leftmeta"]: "meta",
    CODES["rightmeta"]: "meta",
}
_HOTKEY_MODIFIERS = {"ctrl", "alt", "meta"}  # Shift and AltGr are part of ordinary typing.
_ALIASES = {
    "control": "ctrl",
    "super": "meta",
    "win": "meta",
    "escape": "esc",
    "return": "enter",
    "del": "delete",
}


@dataclass(frozen=True)
class Chord:
    code: int
    modifiers: frozenset[str] = frozenset()

    @classmethod
    def parse(cls, text: str) -> "Chord":
        """Reads "b", "KEY_B", "ctrl+alt+b" or "code_48". Raises ValueError."""
        words = [word.strip().removeprefix("key_") for word in text.lower().split("+")]
        *modifiers, key = [_ALIASES.get(word, word) for word in words]
        for modifier in modifiers:
            if modifier not in MODIFIERS.values():
                raise ValueError(
                    f"'{modifier}' is not a modifier: use ctrl, alt, meta, shift or altgr"
                )
        return cls(_code(key), frozenset(modifiers))

    @classmethod
    def pressed(cls, code: int, held: Iterable[int]) -> "Chord":
        return cls(code, frozenset(MODIFIERS[key] for key in held if key in MODIFIERS))

    @property
    def is_hotkey(self) -> bool:
        return bool(self.modifiers & _HOTKEY_MODIFIERS)

    def __str__(self) -> str:
        return "+".join([*sorted(self.modifiers), NAMES.get(self.code, f"code_{self.code}")])


def _code(key: str) -> int:
    if key in CODES:
        return CODES[key]
    if (numbered := re.fullmatch("code_([0-9]+)", key)) and int(numbered[1]) < KEY_COUNT:
        return int(numbered[1])
    nearest = "".join(f"'{name}', or " for name in difflib.get_close_matches(key, CODES, n=1))
    raise ValueError(f"'{key}' is not a key: use {nearest}its number from evtest, as in 'code_48'")
