"""`rigd teleop` and the servo driver, against emulated servos on ptys."""

import os
import signal
import tempfile
import time
from contextlib import closing, suppress
from pathlib import Path

import numpy as np

from rigd.capture.reader import DeviceLost, DeviceReader
from rigd_drivers.device import Site
from rigd_drivers.samples import Reading
from tests.conformance.opening import open_device
from tests.servos.emulator import emulated_arm
from tests.teleop.station import STREAMS, emulated_station, read_until, wait_until

DRIVERS = ("feetech", "dynamixel")
STRETCH_S = 5
REPLY_DELAY_S = 0.002  # About what six servos at 1 Mbaud and a USB frame take.
POLLS = 300
FAULTS = {
    "unplug": (lambda arm: arm.unplug(), lambda arm: arm.plug()),
    "hang": (lambda arm: arm.hang(), lambda arm: arm.resume()),
    "garbage": (
        lambda arm: arm.chain.mishaps.extend([lambda data: data[::-1]] * 999),
        lambda arm: arm.chain.mishaps.clear(),
    ),
    "slow reply": (
        lambda arm: setattr(arm.chain, "delay_s", 0.5),
        lambda arm: setattr(arm.chain, "delay_s", 0),
    ),
}


def cpu_s(pid):
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def stretch(label, station, teleop, begin=lambda: None):
    """Timed where it matters: as the follower receives its goals."""
    first, started_cpu_s = len(station.goals) - 1, cpu_s(teleop.pid)
    begin()
    time.sleep(STRETCH_S)
    gaps_ms = np.diff([time_ns for time_ns, _ in station.goals[first:]]) / 1e6
    cycle_ms = 1e3 * (cpu_s(teleop.pid) - started_cpu_s) / len(gaps_ms)
    rate_hz, p99_ms = 1e3 / gaps_ms.mean(), np.percentile(gaps_ms, 99)
    print(
        f"  {label:<17}{rate_hz:6.1f} Hz   gap p99 {p99_ms:5.1f} ms"
        f"   longest {gaps_ms.max():5.1f} ms   CPU {cycle_ms:.2f} ms a cycle"
    )


def loop(driver, folder):
    with emulated_station(folder, driver) as station, station.rigd("teleop") as teleop:
        station.leader.chain.delay_s = station.follower.chain.delay_s = REPLY_DELAY_S
        station.wave()
        with station.rigd("run") as recorder:
            read_until(teleop, "Following")
            wait_until(lambda: station.flowing() == set(STREAMS))
            stretch("recorder running", station, teleop)
            stretch("recorder killed", station, teleop, recorder.kill)
        teleop.send_signal(signal.SIGINT)
        print(f"  holds: {teleop.communicate()[0].count('Holding')}")


def poll_cost(settings, site):
    with closing(open_device(settings, "arm", site)) as device:
        started_s = time.thread_time()
        for _ in range(POLLS):
            device.read(1)
        print(f"  read-only poll: CPU {1e3 * (time.thread_time() - started_s) / POLLS:.2f} ms")


def recovery(settings, arm, site):
    def first(kind):
        while True:
            with suppress(StopIteration):
                return next(item for item in reader.take(1) if isinstance(item, kind))

    with closing(
        DeviceReader(lambda: open_device(settings, "arm", site), settings.streams("arm"))
    ) as reader:
        first(Reading)
        for fault, (cause, cure) in FAULTS.items():
            cause(arm)
            message = first(DeviceLost).message
            time.sleep(1.5)  # So that it comes back in the middle of an attempt to reopen.
            cure(arm)
            cured_ns = time.monotonic_ns()
            back_s = (first(Reading).stamp.host_ns - cured_ns) / 1e9
            print(f"  {fault:<11}flows again after {back_s:.1f} s   {message}")


def main():
    print(f"load average {os.getloadavg()[0]:.1f} on {os.cpu_count()} cores")
    for driver in DRIVERS:
        print(driver)
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            loop(driver, folder)
            with emulated_arm(driver, folder) as (settings, arm):
                poll_cost(settings, Site(folder, folder))
                recovery(settings, arm, Site(folder, folder))


if __name__ == "__main__":
    main()
