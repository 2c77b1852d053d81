import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rigd.timing.clock import StreamClock
from rigd_drivers.samples import Stamp
from tests.timing.clock_scenarios import Scenario, step, stream

MS = 1_000_000
MICROSECOND_WRAP_NS = 2**32 * 1000
SERVO_WRAP_NS = 32_768 * MS


@pytest.mark.parametrize("drift_ppm", [-200, 0, 200])
@pytest.mark.parametrize("jitter_ms", [0.1, 5, 20])
def test_error_is_under_half_a_millisecond_after_30_s(drift_ppm, jitter_ms):
    for seed in range(5):
        result = Scenario(drift_ppm=drift_ppm, jitter_ms=jitter_ms, seed=seed).run()
        assert result.worst_ms(after_s=30) < 0.5
        assert result.honest_share > 0.9
        assert result.ordered and not result.resets_s


def test_a_kilohertz_stream_stays_in_order_while_the_fit_moves():
    result = Scenario(rate_hz=1000, seconds=12, jitter_ms=2).run()
    assert result.ordered and result.worst_ms(after_s=10) < 0.5


def test_drift_that_changes_with_temperature():
    result = Scenario(seconds=600, clock_offset_s=lambda t: 0.002 * np.sin(t / 200)).run()
    assert result.worst_ms(after_s=30) < 0.5


def test_an_oscillator_that_is_one_percent_off():
    result = Scenario(drift_ppm=-10_000, jitter_ms=1).run()
    assert result.worst_ms(after_s=5) < 0.5 and not result.resets_s


def test_a_loaded_host_that_delivers_in_bursts():
    result = Scenario(jitter_ms=1, extra_delay_s=lambda t: np.maximum(0.25 - t % 0.37, 0)).run()
    assert result.worst_claim_ms(after_s=2) < 3
    assert result.worst_ms(after_s=2) < 1 and not result.resets_s


def test_a_queue_that_was_full_at_the_start():
    result = Scenario(jitter_ms=1, extra_delay_s=lambda t: np.maximum(1.5 - t, 0)).run()
    assert result.worst_claim_ms(after_s=3) < 3
    assert result.worst_ms(after_s=2) < 1 and result.ordered and not result.resets_s


def test_ten_seconds_of_backlog_are_not_a_reset():
    result = Scenario(
        jitter_ms=2, extra_delay_s=lambda t: np.interp(t, [30, 37, 40], [0, 2, 0])
    ).run()
    assert result.worst_ms(after_s=30) < 0.5 and not result.resets_s
    assert result.worst_claim_ms(after_s=30) < 3


def test_the_71_minute_wrap():
    result = Scenario(wrap_ns=MICROSECOND_WRAP_NS, start_s=4294.967 - 35).run()
    assert result.worst_ms(after_s=30) < 0.5 and not result.resets_s
    assert result.device_ns[-1] > MICROSECOND_WRAP_NS


def test_a_servo_tick_inside_round_trips():
    result = servo(seconds=70).run()
    assert result.worst_ms(after_s=30) < 0.6  # Half a tick is lost to rounding.
    assert result.worst_claim_ms(after_s=0) < 3
    assert result.ordered and not result.resets_s


def test_a_silence_longer_than_the_wrap():
    result = servo(seconds=90, delivered=lambda t: (t < 10) | (t > 80)).run()
    assert result.worst_ms(after_s=80) < 2 and not result.resets_s
    assert np.ptp(result.device_ns) / 1e9 == pytest.approx(90, abs=0.1)


@pytest.mark.parametrize("size_s", [-9, -0.05, 0.05, 9])
def test_a_servo_that_restarts(size_s):
    result = servo(seconds=12, clock_offset_s=step(10, size_s)).run()
    assert result.resets_s == [pytest.approx(10, abs=0.02)] and result.worst_ms(after_s=1) < 2


def servo(**changes):
    bus = {"rate_hz": 97, "constant_ms": 0.5, "jitter_ms": 2, "tick_ns": MS}
    return Scenario(polled=True, wrap_ns=SERVO_WRAP_NS, **bus, **changes)


@pytest.mark.parametrize(
    "size_s",
    [-1244.5, 3600, -3600, 0.1],
    ids=["device reset", "suspend", "wall clock set back", "wall clock set forward"],
)
@pytest.mark.parametrize("wrap_ns", [None, MICROSECOND_WRAP_NS])
def test_a_jump_is_reported_once_and_survived(size_s, wrap_ns):
    result = Scenario(clock_offset_s=step(10, size_s), wrap_ns=wrap_ns).run()
    assert result.resets_s == [pytest.approx(10, abs=0.04)]
    assert result.worst_ms(after_s=40) < 0.5 and result.ordered


def test_a_small_step_back_shows_and_is_then_followed():
    result = Scenario(clock_offset_s=step(10, -0.2)).run()
    assert np.diff(result.time_ns).min() < -150 * MS
    assert result.resets_s == [pytest.approx(13, abs=0.2)]
    assert result.worst_ms(after_s=43) < 0.5 and result.honest_share > 0.9


def test_a_clock_that_stood_still_during_a_silence():
    result = Scenario(clock_offset_s=step(12, -4), delivered=lambda t: (t < 10) | (t > 14)).run()
    assert len(result.resets_s) == 1 and result.worst_ms(after_s=25) < 2


def test_one_stamp_that_goes_backwards_shows_and_does_no_harm():
    result = Scenario(clock_offset_s=lambda t: -0.1 * np.isclose(t, 20)).run()
    assert np.count_nonzero(np.diff(result.time_ns) < 0) == 1
    assert result.worst_ms(after_s=30) < 0.5 and not result.resets_s


def test_a_stuck_clock_shows():
    clock = StreamClock(stream(clock_source="device"))
    times = {clock.map(Stamp(host_ns=i * MS, seq=i, device_ns=5)).time_ns for i in range(50)}
    assert len(times) == 1


def test_memory_is_bounded():
    clock = StreamClock(stream(clock_source="device"))
    tracemalloc.start()
    for i in range(2000):
        clock.map(Stamp(host_ns=i * 200 * MS + i % 7, seq=i, device_ns=i * 200 * MS))
    held_bytes, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert held_bytes < 30_000


@pytest.mark.parametrize(
    ("source", "time_ns", "error_ns"),
    [("driver", 700, 30), ("round_trip", 800, 200), ("arrival", 1000, 0), ("device", 800, 200)],
)
def test_each_source_uses_its_own_evidence(source, time_ns, error_ns):
    stamp = Stamp(1000, 4, 55, station_ns=700, station_error_ns=30, request_ns=600, to_event_ns=-9)
    mapped = StreamClock(stream(clock_source=source)).map(stamp)
    assert mapped == (time_ns - 9, 55, 4, error_ns, False)


def test_a_drivers_stamp_that_goes_backwards_shows():
    clock = StreamClock(stream(clock_source="driver"))
    clock.map(Stamp(1000, 0, device_ns=1, station_ns=900))
    assert clock.map(Stamp(2000, 1, device_ns=2, station_ns=800)).time_ns == 800


@pytest.mark.parametrize("jitter_ms", [0.5, 10])
def test_arrivals_report_their_own_jitter(jitter_ms):
    clock = StreamClock(stream())
    delays_ns = np.random.default_rng(0).integers(0, jitter_ms * MS, 300)
    mapped = [clock.map(Stamp(i * 33 * MS + int(d), i)) for i, d in enumerate(delays_ns)]
    assert mapped[-1].error_ns == pytest.approx(jitter_ms * MS / 2, rel=0.3)


@given(st.lists(st.integers(1, 1000), min_size=1, max_size=40))
def test_a_short_counter_is_unwrapped_across_any_loss(steps):
    clock = StreamClock(stream(clock_source="device", seq_wrap=256, rate_hz=100))
    for seq in np.cumsum([0, *steps]).tolist():
        assert clock.map(Stamp(seq * 10 * MS, seq % 256, device_ns=seq * 10 * MS)).seq == seq


@given(st.lists(st.tuples(st.integers(0, 10**9), st.integers(-(10**10), 10**10)), max_size=80))
def test_no_stamps_break_the_mapping(steps):
    clock = StreamClock(stream(clock_source="device"))
    host_ns = device_ns = 0
    last = clock.map(Stamp(0, 0, 0))
    for host_step_ns, device_step_ns in steps:
        host_ns, device_ns = host_ns + host_step_ns, device_ns + device_step_ns
        mapped = clock.map(Stamp(host_ns, 0, device_ns))
        assert mapped.error_ns >= 0
        assert (mapped.time_ns > last.time_ns) == (device_step_ns > 0 or mapped.reset)
        last = mapped


@pytest.mark.parametrize(("start_s", "stop_s"), [(0, 40), (10, 50), (30, 70)])
def test_a_busy_spell_does_not_tilt_the_fit(start_s, stop_s):
    """A queue that happens to stay level for 3 s is taken for a step, and reported as a reset."""

    def run(seed):
        waits_s = np.random.default_rng(seed).uniform(0.01, 0.1, 70)

        def busy_s(t):
            return (t >= start_s) * (t < stop_s) * np.interp(t, range(0, 140, 2), waits_s)

        return Scenario(stop_s + 60, drift_ppm=60, jitter_ms=3, extra_delay_s=busy_s).run()

    unbroken = [result for result in map(run, range(5)) if not result.resets_s]
    assert unbroken
    assert max(result.worst_ms(after_s=start_s or stop_s + 10) for result in unbroken) < 3


def test_a_backlog_that_outlasts_the_window_does_not_become_the_floor():
    def busy_s(time_s):
        return (time_s > 70) * (time_s < 200) * (0.3 + 0.2 * np.sin(time_s / 2))

    result = Scenario(seconds=270, drift_ppm=60, jitter_ms=3, extra_delay_s=busy_s).run()
    assert result.worst_ms(after_s=30) < 1.5 and not result.resets_s
