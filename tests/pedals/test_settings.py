import re
from pathlib import Path

import pytest
from pydantic import TypeAdapter, ValidationError

from rigd_drivers.pedals.keys import CODES, Chord
from rigd_drivers.pedals.settings import PedalSettings

KERNEL_CODES = Path("/usr/include/linux/input-event-codes.h")


@pytest.mark.parametrize(
    ("table", "fix"),
    [
        ({"driver": "pedal", "device": "/dev/input/event3"}, "by-id"),
        ({"driver": "pedal", "keys": {"spce": "start"}}, "'space'"),
        ({"driver": "pedal", "keys": {"48": "start"}}, "code_48"),
        ({"driver": "pedal", "keys": {"a": "begin"}}, "'start'"),
        ({"driver": "pedal", "keys": {"b": "start", "KEY_B": "mark"}}, "the same key"),
        ({"driver": "keyboard", "keys": {"f9": "start"}}, r"ctrl\+alt\+f9"),
        ({"driver": "keyboard", "keys": {"shift+s": "start"}}, "ordinary typing"),
        ({"driver": "keyboard", "keys": {"ctl+s": "start"}}, "not a modifier"),
        ({"driver": "keyboard"}, "keys"),
        ({"driver": "serial", "device": "/dev/ttyUSB0"}, "by-id"),
    ],
)
def test_a_mistake_names_its_fix(table, fix):
    device = {} if table["driver"] == "serial" else {"device": "FootSwitch"}
    with pytest.raises(ValidationError, match=fix):
        TypeAdapter(PedalSettings).validate_python(device | table)


def test_every_chord_reads_back_from_its_name():
    for code in range(0x300):
        chord = Chord(code, frozenset({"ctrl", "meta"}))
        assert Chord.parse(str(chord)) == chord


@pytest.mark.skipif(not KERNEL_CODES.exists(), reason="needs the kernel's headers")
def test_key_names_agree_with_the_kernel():
    defined = re.findall(r"#define (?:KEY_|(?=BTN_))(\w+)\s+(\d\w*)", KERNEL_CODES.read_text())
    assert CODES.items() <= {(name.lower(), int(code, 0)) for name, code in defined}
