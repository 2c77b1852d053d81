"""A UR controller's RTDE server on loopback. It is written from the protocol, not the driver."""

import contextlib
import math
import select
import socket
import struct
import threading
import time

from rigd_drivers.ur.device import UrSettings

E_SERIES, CB3 = (5, 17, 2, 0), (3, 15, 8, 106339)
BOOTED_FOR_S = 1000.0
WAIT_S = 0.005


def packet(kind, payload=b""):
    return (len(payload) + 3).to_bytes(2, "big") + kind + payload


def text_packet(message, source=b"RTDE", level=2):
    return packet(b"M", bytes([len(message), *message, len(source), *source, level]))


def outputs_at(time_s):
    """Every output differs from every other, so that a mix-up shows."""
    return {
        "timestamp": [time_s],
        "actual_q": [math.sin(time_s + joint) for joint in range(6)],
        "actual_qd": [math.cos(time_s + joint) for joint in range(6)],
        "actual_current": [2.0 + joint for joint in range(6)],
        "target_q": [math.sin(time_s + 0.03 + joint) for joint in range(6)],
    }


def data_packet(names, time_s, recipe=1):
    numbers = [number for name in names for number in outputs_at(time_s)[name]]
    return packet(b"U", struct.pack(f">B{len(numbers)}d", recipe, *numbers))


class Controller:
    """Serves one client at a time. `requests` holds the type of each packet that it was sent."""

    def __init__(self, version=E_SERIES, protocols=(1, 2), lacks=()):
        self.version, self.protocols, self.lacks = version, protocols, lacks
        self.top_rate_hz = 500 if version[0] >= 5 else 125
        self.port = 0
        self.requests = []
        self.hung = False
        self.clock_shift_s = 0.0
        self.injected = []  # Bytes to send before the next data packet.
        self._thread = None

    def plug(self):
        listener = socket.create_server(("127.0.0.1", self.port))
        self.port = listener.getsockname()[1]
        self._stop = threading.Event()
        self._thread = threading.Thread(target=self._accept, args=[listener], daemon=True)
        self._thread.start()

    def unplug(self):
        self._stop.set()
        self._thread.join()

    def hang(self):
        self.hung = True

    def resume(self):
        self.hung = False

    def _accept(self, listener):
        with listener:
            while not self._stop.is_set():
                if select.select([listener], [], [], WAIT_S)[0]:
                    with contextlib.suppress(OSError), listener.accept()[0] as client:
                        client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                        client.settimeout(10)
                        self._serve(client)

    def _serve(self, client):
        self._started_s, self._sent, unread = None, 0, b""
        while not self._stop.is_set():
            if select.select([client], [], [], WAIT_S)[0]:
                if not (data := client.recv(4096)):
                    return
                unread += data
            while not self.hung and len(unread) >= max(3, size := int.from_bytes(unread[:2])):
                kind, payload, unread = unread[2:3], unread[3:size], unread[size:]
                self.requests.append(kind)
                client.sendall(packet(kind, self._answer(kind, payload)))
            if self._started_s is not None:
                self._send_due(client)

    def _answer(self, kind, payload):
        if kind == b"V":
            return bytes([int.from_bytes(payload) in self.protocols])
        if kind == b"v":
            return struct.pack(">IIII", *self.version)
        if kind == b"O":
            (asked_hz,) = struct.unpack_from(">d", payload)
            self._period_s = math.floor(self.top_rate_hz / asked_hz) / self.top_rate_hz
            self._names = payload[8:].decode().strip(",").split(",")
            return b"\x01" + ",".join(map(self._type_of, self._names)).encode()
        if kind == b"S" and not self._period_s:
            return b"\x00"
        self._started_s = time.monotonic() if kind == b"S" else None
        return b"\x01"

    def _type_of(self, name):
        if name in self.lacks or name not in outputs_at(0):
            return "NOT_FOUND"
        return "DOUBLE" if name == "timestamp" else "VECTOR6D"

    def _send_due(self, client):
        while self._sent * self._period_s <= time.monotonic() - self._started_s:
            if not self.hung:
                time_s = BOOTED_FOR_S + self.clock_shift_s + self._sent * self._period_s
                extra = self.injected.pop() if self.injected else b""
                client.sendall(extra + data_packet(self._names, time_s))
            self._sent += 1


@contextlib.contextmanager
def emulated_ur(**options):
    """Gives the settings of a UR arm, and its controller."""
    controller = Controller(**options)
    controller.plug()
    try:
        yield UrSettings(address="127.0.0.1", port=controller.port), controller
    finally:
        controller.unplug()
