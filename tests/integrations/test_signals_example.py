import os
import struct
import sys

from tests.tap.rig import INTEGRATIONS, running


def test_a_gamepad_and_a_force_sensor_become_signals(tap, tmp_path):
    devices = [tmp_path / "js0", tmp_path / "sensor"]
    for path in devices:
        os.mkfifo(path)
    command = [sys.executable, INTEGRATIONS / "examples/signals.py", *devices]
    with (
        devices[0].open("r+b", buffering=0) as gamepad,
        devices[1].open("r+b", buffering=0) as sensor,
        running(command, os.environ["RIGD_TAP"]),
    ):
        gamepad.write(struct.pack("IhBB", 0, -32767, 0x82, 1) + struct.pack("IhBB", 0, 1, 0x01, 0))
        sensor.write(b"\xff.3\r\n0.5,-1,9.81\r\n")
        tap.until(lambda: tap.readings("wrist_force"))
        tap.until(lambda: any(r.values.any() for r in tap.readings("hand_velocity")))
    assert list(tap.readings("wrist_force")[0].values) == [0.5, -1, 9.81]
    assert list(tap.readings("hand_velocity")[-1].values) == [0.25, 0, 0]
    (hand,) = tap.descriptions("hand_velocity")
    assert (hand.kind, hand.role, hand.frame, hand.units[0]) == ("signal", "command", "base", "m/s")
