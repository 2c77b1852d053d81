"""The read-only device behind `[arms.NAME]`."""

import math
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from itertools import count

from rigd_drivers.device import Item, Site
from rigd_drivers.samples import Reading, Stamp, Trouble
from rigd_drivers.servos.arm import Poll, ServoArm, open_bus
from rigd_drivers.servos.bus import RETURN_DELAY_NS, MissedReply
from rigd_drivers.servos.calibration import from_offsets, read_calibration
from rigd_drivers.servos.settings import ServoSettings, resolve
from rigd_drivers.streams import JointStream

MISMATCH_FIX = "Name this arm's own file in `calibration`, or calibrate again."


class ServoDevice:
    def __init__(self, name: str, settings: ServoSettings, site: Site) -> None:
        if settings.calibration:
            path = resolve(settings.calibration, site.config_dir)
            calibration = read_calibration(path, settings.driver, settings.gripper)
        else:
            calibration = from_offsets(settings)
        with ExitStack() as on_failure:
            bus = open_bus(settings, settings.driver, site.config_dir)
            on_failure.callback(bus.port.close)
            self._arm = ServoArm(bus, calibration, MISMATCH_FIX)
            on_failure.pop_all()
        rate_hz = min(settings.rate_hz, _top_rate_hz(self._arm))
        self._stream = _describe(self._arm, name, settings, rate_hz)
        self._described = False
        self._period_ns = round(1e9 / rate_hz)
        self._due_ns = time.monotonic_ns()
        self._seq = count()

    def read(self, timeout_s: float) -> Sequence[Item]:
        wait_s = (self._due_ns - time.monotonic_ns()) / 1e9
        time.sleep(max(min(wait_s, timeout_s), 0))
        if wait_s > timeout_s:
            return []
        try:
            poll = self._arm.poll()
        except MissedReply as miss:  # The poll stays due, so the next call is its retry.
            return [Trouble(self._stream.name, "retries", str(miss))]
        self._due_ns = next_due_ns(self._due_ns, poll.request_ns, self._period_ns)
        return list(self._items(poll))

    def close(self) -> None:
        self._arm.bus.port.close()

    def _items(self, poll: Poll) -> Iterator[Item]:
        name = self._stream.name
        if poll.restarted or not self._described:
            self._described = True
            yield self._stream
        for counter, message in poll.notices.items():
            yield Trouble(name, counter, message)
        stamp = Stamp(poll.host_ns, next(self._seq), poll.device_ns, request_ns=poll.request_ns)
        yield Reading(name, stamp, poll.position, poll.velocity, poll.effort)


def next_due_ns(due_ns: int, started_ns: int, period_ns: int) -> int:
    """When the next poll is due. The rate holds through jitter, and a stall causes no burst."""
    return (due_ns if started_ns - due_ns < period_ns else started_ns) + period_ns


def _top_rate_hz(arm: ServoArm) -> int:
    usb_ns = (arm.bus.port.adapter.latency_timer_ms() or 1) * 1_000_000
    poll_ns = arm.poll_time_ns() + len(arm.servos) * RETURN_DELAY_NS + usb_ns
    return max(math.floor(1e9 / poll_ns), 1)


def _describe(arm: ServoArm, name: str, settings: ServoSettings, rate_hz: float) -> JointStream:
    stream = arm.describe(settings.arm or name, settings.role, rate_hz)
    if rate_hz == settings.rate_hz:
        return stream
    warning = (
        f"At {settings.baud} baud, {arm.bus.port.adapter.path} gives {rate_hz:g} readings a "
        f"second, not {settings.rate_hz:g}. Raise the servos' baud rate with the maker's tool, "
        "or lower `rate_hz`."
    )
    return stream.model_copy(update={"warnings": (*stream.warnings, warning)})
