"""A pty has no modem lines, so these stand in at the system call. The QEMU lane has a UART."""

import errno
import fcntl
import os
import struct
import termios
from contextlib import contextmanager
from unittest import mock

CTS, DSR = termios.TIOCM_CTS, termios.TIOCM_DSR


class Modem:
    """`closed` holds the lines that a switch joins to RTS."""

    def __init__(self, path, pty):
        self.path, self._pty = path, pty
        self.closed = self._driven = 0
        self.plug()

    def plug(self):
        self.path.symlink_to(self._pty)

    def unplug(self):
        self.path.unlink()

    def ioctl(self, _, request, argument):
        if not self.path.exists():
            raise OSError(errno.EIO, "")
        if request == termios.TIOCMBIS:
            self._driven |= struct.unpack("i", argument)[0]
        return struct.pack("i", self.closed if self._driven & termios.TIOCM_RTS else 0)


@contextmanager
def pty():
    master, slave = os.openpty()
    yield os.ttyname(slave)
    os.close(master)
    os.close(slave)


@contextmanager
def stand_in_modem(path):
    with pty() as port:
        modem = Modem(path, port)
        with mock.patch.object(fcntl, "ioctl", modem.ioctl):
            yield modem
