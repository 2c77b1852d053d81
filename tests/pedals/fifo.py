"""A FIFO that stands for a pedal's evdev node."""

import os
import struct

KEY_A, KEY_B, KEY_C, LEFT_CTRL = 30, 48, 46, 29


def packed(kind, code, value, time_ns=0):
    return struct.pack("llHHi", time_ns // 10**9, time_ns % 10**9 // 1000, kind, code, value)


def key_event(code, value, time_ns=0):
    return packed(1, code, value, time_ns) + packed(0, 0, 0, time_ns)


class FifoPedal:
    """Events with no time, or one that is not recent on the station clock, count on arrival."""

    def __init__(self, path):
        self.path = path
        self.plug()

    def plug(self):
        os.mkfifo(self.path)
        self._file = self.path.open("r+b", buffering=0)

    def unplug(self):
        self.path.unlink()
        self.close()

    def close(self):
        self._file.close()

    def write(self, data):
        self._file.write(data)

    def down(self, code=KEY_B, time_ns=0):
        self.write(key_event(code, 1, time_ns))

    def up(self, code=KEY_B, time_ns=0):
        self.write(key_event(code, 0, time_ns))
