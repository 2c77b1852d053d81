import time

import pytest

from rigd.capture.stats import SPAN_NS, TIMED_FRAMES, CpuEstimate
from rigd_drivers.streams import CameraStream

CAMERA = CameraStream(name="top", width=2, height=2, rate_hz=50)


class Burner:
    """Costs 2 ms of CPU a frame, which is a tenth of a core."""

    frames = 0

    def encode(self, _pixels):
        self.frames += 1
        until_s = time.thread_time() + 0.002
        while time.thread_time() < until_s:
            pass


def spend(estimate, cores_by_second, idle=lambda second: True):
    cpu_ns = 0
    for second, cores in enumerate([0, *cores_by_second]):
        cpu_ns += round(cores * SPAN_NS)
        estimate.tick(second * SPAN_NS, cpu_ns, is_idle=idle(second))


def test_a_take_needs_the_idle_work_and_the_encoding():
    encoder = Burner()
    estimate = CpuEstimate(lambda _: encoder)
    for _ in range(3 * TIMED_FRAMES):
        estimate.time_encoding(CAMERA, None)
    assert (encoder.frames, estimate.cores) == (TIMED_FRAMES, 0)
    spend(estimate, [0.9, 0.2, 0.2, 0.8, 0.2])
    assert estimate.cores == pytest.approx(0.3, abs=0.05)


def test_time_in_a_take_is_not_idle_work():
    estimate = CpuEstimate(Burner)
    spend(estimate, [0.2] * 5 + [0.9] * 20, idle=lambda second: second <= 5)
    assert estimate.cores == pytest.approx(0.2)
