"""Coverage-guided fuzzing of the RTDE parser. The first argument is the corpus's folder."""

import struct
import sys
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["rigd_drivers.ur.rtde"]):
    from rigd_drivers.ur import rtde

from tests.ur.emulator import data_packet, packet, text_packet
from tests.ur.parsing import check_any_bytes

SESSION = [
    packet(b"v", struct.pack(">4I", 5, 17, 2, 0)),
    packet(b"O", b"\x01" + ",".join(rtde.OUTPUTS.values()).encode()),
    text_packet(b"hello"),
    data_packet(rtde.OUTPUTS, 12.5),
]

if __name__ == "__main__":
    Path(sys.argv[1], "session").write_bytes(b"\x07" + b"".join(SESSION))
    atheris.Setup(sys.argv, lambda data: check_any_bytes(data[1:], 1 + sum(data[:1])))
    atheris.Fuzz()
