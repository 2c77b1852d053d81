"""Keeps one device open on its own thread, which only reads and queues."""

import logging
import queue
import threading
import time
from collections.abc import Callable, Collection
from dataclasses import dataclass

from rigd_drivers.device import Device, DeviceError, Item
from rigd_drivers.samples import Frame, Reading

log = logging.getLogger(__name__)

READ_TIMEOUT_S = 0.1
RETRY_S = 0.5
FIRST_SAMPLE_S = 10.0
SILENCE_S = 2.0
OPEN_STUCK_S = 30.0
CALL_STUCK_S = 3.0
MAX_QUEUED_BYTES = 96 << 20
READING_BYTES = 1 << 10


@dataclass(frozen=True)
class DeviceLost:
    """Queued in place of samples when the device fails. It is then opened again."""

    time_ns: int
    message: str


class DeviceReader:
    def __init__(self, open_device: Callable[[], Device], must_flow: Collection[str]) -> None:
        """Start reading. The device is reopened when a stream in `must_flow` falls silent."""
        self.overflowed = 0  # Samples that were dropped, since the queue was full.
        self._open_device = open_device
        self._must_flow = must_flow
        self._queue: queue.SimpleQueue[Item | DeviceLost] = queue.SimpleQueue()
        self._bytes_in = self._bytes_out = 0  # Each is written by one thread.
        self._stuck_at_s = time.monotonic() + OPEN_STUCK_S
        self._closing = threading.Event()
        self._reopening = threading.Event()
        self._thread = threading.Thread(target=self._run, name="device", daemon=True)
        self._thread.start()

    @property
    def is_stuck(self) -> bool:
        """Whether a call into the driver hangs. Only a new process cures that."""
        return time.monotonic() > self._stuck_at_s

    def take(self, timeout_s: float) -> list[Item | DeviceLost]:
        try:
            items = [self._queue.get(timeout=timeout_s)]
        except queue.Empty:
            return []
        items += [self._queue.get() for _ in range(self._queue.qsize())]
        self._bytes_out += sum(map(_size_bytes, items))
        return items

    def reopen(self) -> None:
        self._reopening.set()

    def close(self) -> bool:
        """Close the device. Returns False if its driver hangs instead."""
        self._closing.set()
        self._thread.join(CALL_STUCK_S)
        return not self._thread.is_alive()

    def _run(self) -> None:
        while not self._closing.is_set():
            try:
                self._stuck_at_s = time.monotonic() + OPEN_STUCK_S
                device = self._open_device()
                try:
                    self._read_until_closed(device)
                finally:
                    self._stuck_at_s = time.monotonic() + OPEN_STUCK_S
                    device.close()
            except DeviceError as error:
                self._queue.put(DeviceLost(time.monotonic_ns(), str(error)))
            except Exception as error:
                log.exception("The driver failed.")
                self._queue.put(DeviceLost(time.monotonic_ns(), f"Its driver failed: {error!r}."))
            self._closing.wait(RETRY_S)

    def _read_until_closed(self, device: Device) -> None:
        patience_s = dict.fromkeys(self._must_flow, FIRST_SAMPLE_S)
        self._reopening.clear()
        while not (self._closing.is_set() or self._reopening.is_set()):
            began_s = time.monotonic()
            self._stuck_at_s = began_s + CALL_STUCK_S
            items = device.read(READ_TIMEOUT_S)
            # Time in which this process did not run is not the device's silence.
            waited_s = min(time.monotonic() - began_s, 2 * READ_TIMEOUT_S)
            for stream in patience_s:
                patience_s[stream] -= waited_s
            for item in items:
                if isinstance(item, Frame | Reading) and item.stream in patience_s:
                    patience_s[item.stream] = SILENCE_S
                self._put(item)
            if silent := [stream for stream, left_s in patience_s.items() if left_s < 0]:
                raise DeviceError(
                    f"It stopped sending {', '.join(silent)}, so it is being reopened. "
                    "If this repeats, check its cable and power."
                )

    def _put(self, item: Item) -> None:
        is_full = self._bytes_in - self._bytes_out > MAX_QUEUED_BYTES
        if is_full and isinstance(item, Frame | Reading):
            self.overflowed += 1
        else:
            self._bytes_in += _size_bytes(item)
            self._queue.put(item)


def _size_bytes(item: Item | DeviceLost) -> int:
    return item.pixels.nbytes if isinstance(item, Frame) else READING_BYTES
