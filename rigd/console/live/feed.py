"""The newest message of each camera on one topic, for as long as a page keeps asking.

Pages pull, and only the newest is kept, so a slow page skips pictures and never falls behind.
"""

import asyncio
import time
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import zmq
import zmq.asyncio

from rigd.daemon.topics import Subscriber
from rigd.shift.published import CornersMessage, PreviewMessage

LINGER_S = 1.0  # After a page last asked.
SILENCE_S = 3.0  # Then it connects anew, since the store's folder may have been replaced.
GATHER_S = 0.035  # Cameras that run freely expose up to a frame apart.
POLL_MS = 250
HEARTBEAT_MS = 500
LEASE_MS = 3000


def lease_subscriptions() -> None:
    """Turns heartbeats on, so that workers stop making pictures for this process if it freezes."""
    context: zmq.Context[zmq.Socket[bytes]] = zmq.Context.instance()
    context.setsockopt(zmq.HEARTBEAT_IVL, HEARTBEAT_MS)
    context.setsockopt(zmq.HEARTBEAT_TIMEOUT, LEASE_MS)
    context.setsockopt(zmq.HEARTBEAT_TTL, LEASE_MS)


@dataclass(frozen=True)
class Received:
    message: PreviewMessage | CornersMessage
    at_us: int  # On the station clock.


class Feed:
    def __init__(self, run_dir: Path, devices: Iterable[str], topic: str) -> None:
        self._latest: dict[str, Received] = {}
        self._arrived = asyncio.Event()
        self._asked_s = self._heard_s = time.monotonic()
        subscriber = Subscriber(run_dir, devices, topic)
        self._listening = asyncio.create_task(self._listen(subscriber))
        # A task that is cancelled before it starts runs none of its own code.
        self._listening.add_done_callback(lambda _: subscriber.close())

    @property
    def has_ended(self) -> bool:
        return self._listening.done()

    def received_after(self, after_us: int) -> dict[str, Received]:
        """Each camera's newest message, if it came after that time."""
        self._asked_s = time.monotonic()
        return {name: new for name, new in self._latest.items() if new.at_us > after_us}

    async def wait(self, after_us: int, patience_s: float) -> None:
        """Waits for every camera's next message. A page draws them more cheaply together."""
        deadline_s = time.monotonic() + patience_s
        while len(news := self.received_after(after_us)) < max(1, len(self._latest)):
            ends_s = [deadline_s, *(new.at_us / 1e6 + GATHER_S for new in news.values())]
            self._arrived.clear()
            try:
                await asyncio.wait_for(self._arrived.wait(), min(ends_s) - time.monotonic())
            except TimeoutError:
                return

    async def _listen(self, subscriber: Subscriber) -> None:
        poller = zmq.asyncio.Poller()
        poller.register(subscriber.socket, zmq.POLLIN)
        while time.monotonic() < min(self._asked_s + LINGER_S, self._heard_s + SILENCE_S):
            await poller.poll(POLL_MS)
            for message in subscriber.receive():
                self._heard_s = time.monotonic()
                if message["type"] == "preview" or message["type"] == "corners":
                    self._latest[message["stream"]] = Received(message, time.monotonic_ns() // 1000)
                    self._arrived.set()
            await asyncio.sleep(0)
