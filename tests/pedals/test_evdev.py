import contextlib
import time
from contextlib import closing

import pytest

from rigd_drivers.device import DeviceError
from rigd_drivers.pedals.opening import open_pedal
from rigd_drivers.pedals.settings import KeyboardSettings, UsbPedalSettings
from tests.pedals.fifo import KEY_A, KEY_B, KEY_C, FifoPedal, key_event, packed

LEFT_CTRL, LEFT_SHIFT, LEFT_ALT, RIGHT_CTRL, ALT_GR = 29, 42, 56, 97, 100
MS = 1_000_000


@pytest.fixture
def fifo(tmp_path):
    with closing(FifoPedal(tmp_path / "pedal")) as pedal:
        yield pedal


def play(fifo, edges, settings=UsbPedalSettings, **table):
    """Edges are (ms, code, value), or bytes. Gives presses as (ms, action, down)."""
    start_ns = (time.monotonic_ns() // MS - 5000) * MS
    with contextlib.closing(open_pedal(settings(device=str(fifo.path), **table))) as pedal:
        for edge in edges:
            is_raw = isinstance(edge, bytes)
            fifo.write(edge if is_raw else key_event(*edge[1:], start_ns + edge[0] * MS))
        presses = []
        while more := pedal.read(0.05):
            presses += more
    return [((press.time_ns - start_ns) // MS, press.action, press.down) for press in presses]


def tap(ms, *codes):
    return [(ms, code, 1) for code in codes] + [(ms + 100, code, 0) for code in codes]


def test_bounce_and_autorepeat_make_one_press(fifo):
    bounce_down = [(0, KEY_B, 1), (2, KEY_B, 0), (5, KEY_B, 1)]
    repeats = [(ms, KEY_B, 2) for ms in range(250, 900, 33)]
    bounce_up = [(900, KEY_B, 0), (903, KEY_B, 1), (904, KEY_B, 0)]
    presses = play(fifo, bounce_down + repeats + bounce_up)
    assert presses == [(0, "pedal", True), (904, "pedal", False)]


def test_a_quick_double_tap_and_an_instant_keystroke_survive(fifo):
    presses = play(fifo, [*tap(0, KEY_B), (160, KEY_B, 1), (161, KEY_B, 0)])
    assert [(ms, down) for ms, _, down in presses] == [(0, 1), (100, 0), (160, 1), (161, 0)]


def test_keys_map_to_actions_and_the_rest_mean_pedal(fifo):
    edges = tap(0, KEY_A) + tap(200, KEY_B) + tap(400, LEFT_CTRL, KEY_C)
    presses = play(fifo, edges, keys={"KEY_A": "start", "ctrl+c": "failure"})
    assert [action for _, action, down in presses if down] == ["start", "pedal", "failure"]


def test_a_pedal_that_sends_a_chord_is_one_press(fifo):
    assert play(fifo, tap(0, LEFT_CTRL, KEY_B)) == [(0, "pedal", True), (100, "pedal", False)]


def test_a_foot_that_was_already_down_does_nothing(fifo):
    assert play(fifo, [(0, KEY_B, 2), (30, KEY_B, 2), (50, KEY_B, 0)]) == []


def test_hotkeys_need_exactly_their_modifiers(fifo):
    typing = tap(0, KEY_A) + tap(200, LEFT_CTRL, KEY_A) + tap(400, LEFT_CTRL, ALT_GR, KEY_A)
    too_many = tap(600, LEFT_CTRL, LEFT_ALT, LEFT_SHIFT, KEY_A)
    edges = typing + too_many + tap(800, RIGHT_CTRL, LEFT_ALT, KEY_A)
    presses = play(fifo, edges, KeyboardSettings, keys={"Ctrl + Alt + A": "mark"})
    assert presses == [(800, "mark", True), (900, "mark", False)]


def test_after_an_overflow_the_torn_report_is_skipped_and_no_key_sticks(fifo):
    edges = [(0, KEY_A, 1), packed(0, 3, 0), (10, KEY_C, 1)]
    presses = play(fifo, edges, keys={"a": "start", "c": "discard"})
    assert [press[1:] for press in presses] == [("start", True), ("start", False)]


def test_events_torn_across_writes_and_stamped_by_another_clock_count_on_arrival(fifo):
    event = key_event(KEY_B, 1, time.time_ns())
    with contextlib.closing(open_pedal(UsbPedalSettings(device=str(fifo.path)))) as pedal:
        fifo.write(event[:7])
        assert pedal.read(0) == []
        before_ns = time.monotonic_ns()
        fifo.write(event[7:])
        (press,) = pedal.read(10)
    assert before_ns <= press.time_ns <= time.monotonic_ns()


def test_a_file_that_is_no_input_device_says_so(tmp_path):
    (tmp_path / "notes").write_text("text")
    for path in (tmp_path, tmp_path / "notes"):
        with pytest.raises(DeviceError, match="not an input event device"):
            open_pedal(UsbPedalSettings(device=str(path)))
