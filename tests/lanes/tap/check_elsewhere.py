import shutil
import textwrap
from pathlib import Path

import numpy as np

from tests.tap.rig import INTEGRATIONS, free_tcp_endpoint, listening, private_endpoint, running

PYTHON_3_8 = Path(__file__).resolve().parents[3] / ".lanes/tap/bin/python"
SHIFT_S = 86_400
SCRIPT = """
    import sys, time, rigd_gello, rigd_ros, rigd_tap
    assert sys.version_info[:2] == (3, 8)
    clock = rigd_tap.Signal("clock", names=["時刻"], units="ns")
    while True:
        now_ns = time.monotonic_ns()
        clock.publish([now_ns], after_ns=now_ns)
        time.sleep(0.01)
"""


def heard(folder, endpoint, launcher=()):
    for file in INTEGRATIONS.glob("rigd_*.py"):
        shutil.copy(file, folder)
    command = [*launcher, PYTHON_3_8, "-c", textwrap.dedent(SCRIPT)]
    with listening(endpoint) as tap, running(command, endpoint, cwd=folder):
        tap.until(lambda: len(tap.readings()) >= 500)
    assert not tap.troubles()
    assert tap.items[0].names == ("時刻",)
    return tap.readings()


def test_the_copied_files_work_on_python_3_8(tmp_path):
    with private_endpoint() as endpoint:
        readings = heard(tmp_path, endpoint)
    assert all(abs(r.stamp.station_ns - r.values[0]) < 10 for r in readings)


def test_a_clock_that_the_kernel_shifts_by_a_day_is_mapped_over_tcp(tmp_path):
    launcher = ["unshare", "--map-root-user", "--time", f"--monotonic={SHIFT_S}", "--kill-child"]
    readings = heard(tmp_path, free_tcp_endpoint(), launcher)
    errors_ns = np.abs([r.stamp.station_ns - r.values[0] + SHIFT_S * 1e9 for r in readings])
    bounds_ns = np.array([r.stamp.station_error_ns for r in readings])
    error_us, bound_us = np.median([errors_ns, bounds_ns], axis=1) / 1e3
    print(f"median error {error_us:.0f} us; median stated bound {bound_us:.0f} us")
    assert np.all(errors_ns <= bounds_ns)
