"""Publishes a gamepad's Cartesian command and a force sensor as signals.

    python3 signals.py /dev/input/js0 /dev/serial/by-id/YOUR_SENSOR

The sensor prints "fx,fy,fz" in newtons, one line for each sample; set its baud rate with stty.
A SpaceMouse or a VR controller differs only in how its values are read.
"""

import contextlib
import os
import struct
import sys
import threading
import time
from pathlib import Path

import rigd_tap

RATE_HZ = 100
MAX_SPEED_M_S = 0.25
JOYSTICK_EVENT = struct.Struct("IhBB")  # Milliseconds, value, type, number.
AXIS_EVENT, AXIS_END = 0x02, 32767


def publish_force(port: str) -> None:
    force = rigd_tap.Signal(
        "wrist_force", names=["fx", "fy", "fz"], units="N", arm="main", frame="flange"
    )
    with Path(port).open(errors="replace") as lines:
        for line in lines:
            with contextlib.suppress(ValueError):  # A line can be torn, above all the first.
                force.publish([float(word) for word in line.split(",")])


def publish_gamepad(device: str) -> None:
    command = rigd_tap.Signal(
        "hand_velocity",
        names=["vx", "vy", "vz"],
        units="m/s",
        role="command",
        arm="main",
        frame="base",
        rate_hz=RATE_HZ,
        loop={"max_speed_m_s": MAX_SPEED_M_S},
    )
    gamepad = os.open(device, os.O_RDONLY | os.O_NONBLOCK)
    axes = {}
    while True:
        with contextlib.suppress(BlockingIOError):
            events = os.read(gamepad, 64 * JOYSTICK_EVENT.size)
            for _, value, kind, number in JOYSTICK_EVENT.iter_unpack(events):
                if kind & AXIS_EVENT:
                    axes[number] = value / AXIS_END
        # The left stick moves the hand over the table, and the right stick lifts it.
        velocity = [-MAX_SPEED_M_S * axes.get(number, 0) for number in (1, 0, 4)]
        command.publish(velocity)  # Send it to your robot here too.
        time.sleep(1 / RATE_HZ)


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    threading.Thread(target=publish_force, args=[sys.argv[2]], daemon=True).start()
    publish_gamepad(sys.argv[1])
