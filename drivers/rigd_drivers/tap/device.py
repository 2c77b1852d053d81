"""The tap as a device: always open, and silent while nobody publishes."""

import math
import time
import uuid
from collections.abc import Sequence
from pathlib import Path

import zmq

from rigd_drivers.device import DeviceError, Item
from rigd_drivers.tap import messages
from rigd_drivers.tap.listening import listen
from rigd_drivers.tap.receiver import Receiver, dropped
from rigd_drivers.tap.settings import IPC

TICK_NS = 50_000_000
MAX_MESSAGES_PER_READ = 1000
# Beyond this, ZeroMQ drops the connection instead of buffering the message for us to count.
MAX_BUFFERED_BYTES = 64 * 1024 * 1024


class Tap:
    def __init__(self, addresses: Sequence[str], group: str | None) -> None:
        self._receiver = Receiver(station_clock_name())
        self._next_tick_ns = 0
        self._paths = [Path(a.removeprefix(IPC)) for a in addresses if a.startswith(IPC)]
        self._context = zmq.Context()
        self._router = self._context.socket(zmq.ROUTER)
        self._router.setsockopt(zmq.MAXMSGSIZE, MAX_BUFFERED_BYTES)
        self._poller = zmq.Poller()
        self._poller.register(self._router, zmq.POLLIN)
        try:
            for address in addresses:
                listen(self._router, address, group)
        except DeviceError:
            self.close()
            raise

    def read(self, timeout_s: float) -> Sequence[Item]:
        deadline_ns = time.monotonic_ns() + round(timeout_s * 1e9)
        while True:
            wait_ns = min(deadline_ns, self._next_tick_ns) - time.monotonic_ns()
            items = self._receive() if self._poller.poll(max(0, math.ceil(wait_ns / 1e6))) else []
            now_ns = time.monotonic_ns()
            if now_ns >= self._next_tick_ns:
                items += self._tick(now_ns)
            if items or now_ns >= deadline_ns:
                return items

    def close(self) -> None:
        self._context.destroy(linger=0)

    def _receive(self) -> list[Item]:
        items: list[Item] = []
        for _ in range(MAX_MESSAGES_PER_READ):
            try:
                peer, *frames = self._router.recv_multipart(zmq.NOBLOCK)
            except zmq.Again:
                break
            if len(frames) == 1:
                items += self._receiver.receive(peer, frames[0], time.monotonic_ns())
            else:
                items.append(dropped(messages.BadMessage("it is not one frame from a DEALER")))
        return items

    def _tick(self, now_ns: int) -> list[Item]:
        self._next_tick_ns = now_ns + TICK_NS
        for path in self._paths:
            if not path.is_socket():
                raise DeviceError(f"The tap's socket {path} was deleted. rigd will make it again.")
        for peer in self._receiver.peers_to_ping():
            self._router.send_multipart([peer, messages.ping(time.monotonic_ns())], zmq.NOBLOCK)
        return self._receiver.tick(now_ns)


def station_clock_name() -> str:
    """A name for this process's clock: the boot's ID, unless a time namespace shifts it."""
    offsets = Path("/proc/self/timens_offsets")
    if offsets.exists() and offsets.read_text().split()[1:3] != ["0", "0"]:
        return uuid.uuid4().hex
    return Path("/proc/sys/kernel/random/boot_id").read_text().strip()
