"""An independent client must read from the emulator what the driver's tests expect of it."""

import json
import subprocess
import sys

import pytest

from tests.ur.emulator import CB3, E_SERIES, Controller, outputs_at

RTDE_PORT = 30004
# In a process of its own, since it keeps the GIL while it waits for the emulator.
CLIENT = """
import json, sys, rtde_receive
arm = rtde_receive.RTDEReceiveInterface("127.0.0.1", -1.0, sys.argv[1:])
rows = {}
while len(rows) < 100:
    time_s = arm.getTimestamp()
    row = [arm.getActualQ(), arm.getActualQd(), arm.getActualCurrent(), arm.getTargetQ()]
    if time_s == arm.getTimestamp():
        rows[time_s] = row
arm.disconnect()
print(json.dumps(list(rows.items())))
"""


@pytest.mark.parametrize("version", [E_SERIES, CB3])
def test_ur_rtde_reads_the_emulator(version):
    controller = Controller(version)
    controller.port = RTDE_PORT  # The only one that this client uses.
    controller.plug()
    try:
        command = [sys.executable, "-c", CLIENT, *outputs_at(0)]
        output = subprocess.check_output(command, text=True, timeout=120)
    finally:
        controller.unplug()
    rows = json.loads(output.splitlines()[-1])
    # Its getters can straddle two packets, so a few rows may be torn.
    exact = [row == list(outputs_at(time_s).values())[1:] for time_s, row in rows]
    assert sum(exact) >= 90
