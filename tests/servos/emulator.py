"""A chain of servos behind a pty, for real drivers, SDKs and processes."""

import fcntl
import os
import select
import struct
import threading
import time
import tty
from contextlib import contextmanager, suppress

from rigd_drivers.servos.settings import ServoSettings
from tests.servos.arms import FOLLOWER, calibrated, save

IDLE_S = 0.01
TCGETS2 = 0x802C542A  # Unlike tcgetattr, it shows the baud rate however it was set.
TERMIOS2 = struct.Struct("40xI")


class Emulator:
    """`path` is a link to the pty, and comes and goes as a udev link does."""

    def __init__(self, chain, path):
        self.chain = chain
        self.servos = chain.servos
        self.path = path
        self._thread = None

    def __enter__(self):
        self.plug()
        return self

    def __exit__(self, *_):
        self.unplug()

    def plug(self):
        self._master, slave = os.openpty()
        tty.setraw(slave)
        os.set_blocking(self._master, False)
        name = os.ttyname(slave)
        os.close(slave)  # Or the driver would find the port in use.
        self.path.symlink_to(name)
        self._stop = threading.Event()
        self._thread = threading.Thread(target=self._serve, daemon=True)
        self._thread.start()

    def unplug(self):
        if self._thread:
            self.path.unlink()
            self._stop.set()
            self._thread.join()
            self._thread = None
            os.close(self._master)

    def hang(self):
        self.chain.powered = False

    def resume(self):
        self.chain.powered = True

    def _serve(self):
        while not self._stop.is_set():
            due_ns = self.chain.next_due_ns()
            wait_s = IDLE_S if due_ns is None else (due_ns - time.monotonic_ns()) / 1e9
            if select.select([self._master], [], [], min(max(wait_s, 0), IDLE_S))[0]:
                try:
                    data = os.read(self._master, 4096)
                except OSError:  # Nobody has the port open.
                    time.sleep(IDLE_S / 5)
                else:
                    line = fcntl.ioctl(self._master, TCGETS2, bytes(TERMIOS2.size))
                    (baud,) = TERMIOS2.unpack(line)
                    self.chain.feed(data, baud, time.monotonic_ns())
            if answer := self.chain.take_due(time.monotonic_ns()):
                with suppress(OSError):
                    os.write(self._master, answer)


@contextmanager
def emulated_arm(driver, folder, **settings):
    """Yields the settings of a calibrated six-joint arm, and its emulator."""
    file = save(FOLLOWER, folder / f"{driver}.json")
    with Emulator(calibrated(driver, FOLLOWER), folder / f"{driver}_port") as emulator:
        yield (
            ServoSettings(
                driver=driver, path=str(emulator.path), calibration=str(file), **settings
            ),
            emulator,
        )
