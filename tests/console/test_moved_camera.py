"""What the console points a moved camera out by."""

from rigd.shift.status import status_of
from tests.shift.bench import Bench


def test_a_camera_stays_moved_in_the_status_until_it_is_checked():
    def view():
        return status_of(bench.machine)["cameras"]["top"]["view"]

    bench = Bench()
    bench.begin_shift()
    assert view() == "steady"
    bench.views["top"] = {"state": "moved", "shift_px": 3.2, "since_ns": bench.now.station_ns}
    bench.wait(1)
    bench.views.clear()
    assert view() == "moved"
    bench.restart()
    assert view() == "moved"
    bench.check()
    assert view() == "steady"
