import threading
import time

import numpy as np
import pytest

from rigd.capture import reader as module
from rigd.capture.reader import DeviceLost, DeviceReader
from rigd_drivers.device import DeviceError
from rigd_drivers.samples import Frame, Stamp
from tests.daemon.station import eventually


@pytest.fixture(autouse=True)
def impatient(monkeypatch):
    for name in ("RETRY_S", "SILENCE_S", "FIRST_SAMPLE_S"):
        monkeypatch.setattr(module, name, 0.02)


class Scripted:
    """A device whose reads do these things in turn, and then find nothing."""

    def __init__(self, *script):
        self.script, self.closings = list(script), 0

    def read(self, timeout_s):
        step = self.script.pop(0) if self.script else lambda: time.sleep(0.01)
        if isinstance(step, Exception):
            raise step
        return (step() or []) if callable(step) else step

    def close(self):
        self.closings += 1


def frame(seq, size=1):
    return Frame("top", Stamp(0, seq), np.zeros(size, np.uint8), "i420")


@pytest.mark.parametrize(
    ("script", "cause"),
    [
        ([DeviceError("Unplugged.")], "Unplugged."),
        ([ValueError("oops")], "oops"),
        ([], "stopped sending top"),
    ],
)
def test_a_lost_device_is_closed_named_and_opened_again(script, cause):
    first = Scripted([frame(0)], *script)
    devices, items = [first, Scripted([frame(1)])], []
    reader = DeviceReader(lambda: devices.pop(0) if devices else Scripted(), ["top"])
    eventually(lambda: items.extend(reader.take(0.1)) or len(items) >= 3)
    reader.close()
    assert isinstance(items[1], DeviceLost) and cause in items[1].message
    assert (items[0].stamp.seq, items[2].stamp.seq, first.closings) == (0, 1, 1)


def test_a_call_that_never_returns_is_noticed(monkeypatch):
    monkeypatch.setattr(module, "CALL_STUCK_S", 0.05)
    release = threading.Event()
    reader = DeviceReader(lambda: Scripted(lambda: release.wait() and None), [])
    assert eventually(lambda: reader.is_stuck)
    release.set()
    reader.close()


def test_overload_drops_and_counts_instead_of_queueing_without_bound(monkeypatch):
    monkeypatch.setattr(module, "MAX_QUEUED_BYTES", 950)
    reader = DeviceReader(lambda: Scripted([frame(seq, 100) for seq in range(50)]), [])
    eventually(lambda: reader.overflowed == 40)
    assert [item.stamp.seq for item in reader.take(1)] == list(range(10))
    reader.close()
