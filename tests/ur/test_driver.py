import contextlib
from pathlib import Path

import numpy as np
import pytest

from rigd_drivers.device import DeviceError, Site
from rigd_drivers.ur import device as driver
from tests.conformance.opening import open_device
from tests.tap.rig import Listener
from tests.ur.emulator import CB3, E_SERIES, emulated_ur, outputs_at, packet, text_packet

SITE = Site(Path(), Path())


@pytest.fixture(autouse=True)
def _patient(monkeypatch):
    monkeypatch.setattr(driver, "SILENCE_S", 30)


@contextlib.contextmanager
def reading(settings):
    with contextlib.closing(open_device(settings, "main", SITE)) as device:
        arm = Listener(device)
        arm.until(arm.readings)
        yield arm


@pytest.mark.parametrize(("version", "rate_hz"), [(E_SERIES, 500), (CB3, 125)])
def test_every_packet_arrives_at_full_rate_and_nothing_is_written(version, rate_hz):
    with emulated_ur(version=version) as (settings, controller), reading(settings) as arm:
        arm.until(lambda: len(arm.readings()) > 60)
    assert controller.requests == [b"V", b"v", b"O", b"S"]
    state, target = arm.items[:2]
    assert (state.name, target.name) == settings.streams("main") == ("main_state", "main_target")
    assert (state.role, target.role, state.rate_hz) == ("state", None, rate_hz)
    states = arm.readings("main_state")
    assert [r.stamp.seq for r in states] == list(range(len(states)))
    assert set(np.diff([r.stamp.device_ns for r in states])) == {10**9 // rate_hz}
    for measured, aimed in zip(states, arm.readings("main_target"), strict=True):
        sent = outputs_at(measured.stamp.device_ns / 1e9)
        expected = [sent[key] for key in ("actual_q", "actual_qd", "actual_current", "target_q")]
        got = [measured.values, measured.velocity, measured.effort, aimed.values]
        np.testing.assert_allclose(got, expected, atol=1e-9)


def test_skipped_packets_leave_a_gap_of_their_number():
    with emulated_ur() as (settings, controller), reading(settings) as arm:
        controller.clock_shift_s = 7 * 0.002
        arm.until(lambda: arm.readings()[-1].stamp.seq >= len(arm.readings("main_state")))
    assert np.diff([r.stamp.seq for r in arm.readings("main_state")]).max() == 8


def test_a_reset_clock_is_reported_and_starts_the_streams_anew():
    with emulated_ur() as (settings, controller), reading(settings) as arm:
        controller.clock_shift_s = -1000
        arm.until(lambda: arm.troubles("clock_resets"))
    after = arm.items[arm.items.index(arm.troubles()[0]) + 1 :]
    assert [stream.name for stream in after[:2]] == ["main_state", "main_target"]
    assert after[2].stamp.seq == 0


def test_the_controllers_messages_are_passed_on_as_plain_text():
    with emulated_ur() as (settings, controller), reading(settings) as arm:
        controller.injected.append(text_packet(b"Low\x1b[2J battery \xff"))
        arm.until(arm.troubles)
    assert arm.troubles()[0].message.endswith("says: Low [2J battery \ufffd")


@pytest.mark.parametrize(
    ("garbage", "cause"),
    [(b"HTTP/1.1 400", "not RTDE"), (b"\0\0\0", "not RTDE"), (packet(b"U", b"\x01"), "not asked")],
)
def test_garbage_ends_the_connection_and_a_reopen_recovers(garbage, cause):
    with emulated_ur() as (settings, controller):
        with reading(settings) as arm, pytest.raises(DeviceError, match=f"127.0.0.1.*{cause}"):
            controller.injected.append(garbage)
            arm.until(lambda: False)
        with reading(settings) as arm:
            assert arm.readings()[0].stamp.seq == 0


def test_an_unplug_names_the_controller_until_it_returns():
    with emulated_ur() as (settings, controller):
        with reading(settings) as arm, pytest.raises(DeviceError, match="closed the connection"):
            controller.unplug()
            arm.until(lambda: False)
        with pytest.raises(DeviceError, match=r"127\.0\.0\.1.*RTDE service is enabled"):
            open_device(settings, "main", SITE)
        controller.plug()
        with reading(settings) as arm:
            assert arm.descriptions("main_state")


def test_a_hang_is_an_error_while_reading_and_while_opening(monkeypatch):
    with emulated_ur() as (settings, controller):
        with reading(settings) as arm, pytest.raises(DeviceError, match="has not answered"):
            monkeypatch.setattr(driver, "SILENCE_S", 0.1)
            controller.hang()
            arm.until(lambda: False)
        with pytest.raises(DeviceError, match="has not answered"):
            open_device(settings, "main", SITE)


@pytest.mark.parametrize(
    ("options", "cause"),
    [({"protocols": (1,)}, "too old"), ({"lacks": ["target_q"]}, "does not offer target_q")],
)
def test_a_controller_that_cannot_serve_us_says_why(options, cause):
    with emulated_ur(**options) as (settings, _), pytest.raises(DeviceError, match=cause):
        open_device(settings, "main", SITE)
