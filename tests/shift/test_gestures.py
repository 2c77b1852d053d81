import pytest

from rigd.shift.gestures import OnePedal

MS = 1_000_000


def play(presses_ms, recording):
    """Press and release at these times, and follow the state as the station would."""
    pedal, gestures = OnePedal(), []
    downs, ups = presses_ms[::2], presses_ms[1::2]
    for now_ms in range(0, 6000, 10):
        if now_ms in downs:
            made = pedal.press(now_ms * MS, recording=recording)
        elif now_ms in ups:
            made = pedal.release(now_ms * MS)
        else:
            made = pedal.wait(now_ms * MS)
        gestures += made
        recording = made[-1].action == "start" if made else recording
    return [(gesture.action, gesture.time_ns // MS) for gesture in gestures]


@pytest.mark.parametrize(
    ("recording", "presses_ms", "expected"),
    [
        (False, [100, 250], [("start", 100)]),
        (True, [100, 250], [("success", 100)]),
        (True, [100, 2000], [("failure", 100)]),
        (True, [100, 250, 450, 550], [("discard", 100)]),
        (True, [100, 250, 450, 3000], [("discard", 100)]),
        (True, [100, 250, 1000, 1100], [("success", 100), ("start", 1000)]),
        (False, [100, 2000], [("fail_last", 100)]),
        # The operator thinks that a take is running: it must not end as a success.
        (False, [100, 250, 450, 550], [("start", 100), ("discard", 450)]),
        # A third, nervous tap does not start a take of the reset.
        (True, [100, 200, 350, 450, 600, 700], [("discard", 100)]),
    ],
)
def test_gestures_are_timed_from_the_first_press(recording, presses_ms, expected):
    assert play(presses_ms, recording) == expected


def test_a_pedal_unplugged_while_down_is_not_held():
    pedal = OnePedal()
    pedal.press(0, recording=True)
    pedal.unplug()
    assert pedal.wait(5000 * MS) == pedal.release(6000 * MS) == []
