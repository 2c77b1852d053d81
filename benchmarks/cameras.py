"""How soon frames flow again after a camera returns, through the daemon's reader and the SDKs.

The cameras are those of the tests, so the time that a real one takes to boot is not in it.
"""

import os
import subprocess
import sys
import tempfile
import time
from contextlib import closing, contextmanager
from pathlib import Path

from rigd.capture.reader import DeviceLost, DeviceReader
from rigd_drivers.cameras.oak.settings import OakSettings
from rigd_drivers.cameras.realsense.settings import RealSenseSettings
from rigd_drivers.cameras.uvc.settings import UvcSettings
from rigd_drivers.device import Site
from rigd_drivers.samples import Frame
from tests.cameras.offline import INSIDE, UNSHARE
from tests.cameras.pump import pumping
from tests.conformance.opening import open_device

AWAY_S = (0.05, 0.55, 1.1, 1.6, 2.1, 2.3)  # Before and after the loss is seen, between retries.
PERIOD_S = 1 / 30


@contextmanager
def realsense(folder):
    from rigd_drivers.cameras.realsense import finding  # noqa: F401 It sets the SDK's environment.
    from tests.cameras.software_realsense import HEIGHT, WIDTH, SoftwareCamera, shared_context

    table = {"serial": "123", "width": WIDTH, "height": HEIGHT, "depth": True}
    with shared_context() as context:
        cameras = [SoftwareCamera(context)]
        with pumping(lambda: cameras[-1].send(time.monotonic_ns() // 1000), PERIOD_S):
            yield (
                RealSenseSettings(driver="realsense", **table),
                lambda: cameras[-1].unplug(),
                lambda: cameras.append(SoftwareCamera(context)),
            )


@contextmanager
def oak(folder):
    from tests.cameras.host_oak import HEIGHT, WIDTH, HostOak, plugged_in

    camera = HostOak()
    table = {"serial": camera.serial, "width": WIDTH, "height": HEIGHT, "depth": True}
    with plugged_in(camera), pumping(lambda: camera.send(ns := time.monotonic_ns(), ns), PERIOD_S):
        yield (
            OakSettings(driver="oak", **table),
            camera.unplug,
            lambda: setattr(camera, "plugged", True),
        )


@contextmanager
def webcam(folder):
    from tests.cameras.v4l2_kernel import stand_in_kernel
    from tests.cameras.webcam import Webcam

    with stand_in_kernel(folder) as kernel:

        def plug():
            kernel.plug(Webcam()).period_s = PERIOD_S

        plug()
        settings = UvcSettings(driver="uvc", serial="A1B2", width=160, height=120)
        yield settings, lambda: kernel.unplug(kernel.sockets[-1]), plug


def delays_s(settings, unplug, plug, site):
    streams = settings.streams("top")

    def await_frames(after_loss):
        missing = set(streams)
        while missing:
            for item in reader.take(1):
                after_loss &= not isinstance(item, DeviceLost)
                if isinstance(item, Frame) and not after_loss:
                    missing.discard(item.stream)

    with closing(DeviceReader(lambda: open_device(settings, "top", site), streams)) as reader:
        await_frames(after_loss=False)
        for away_s in AWAY_S:
            unplug()
            time.sleep(away_s)
            plugged_s = time.monotonic()
            plug()
            await_frames(after_loss=True)
            yield time.monotonic() - plugged_s


def empty_search_s(driver):
    """What the SDK itself, with no stand-in, adds to each attempt, and to a new process."""
    script = f"""
import contextlib, time
from rigd_drivers.cameras.{driver.driver}.plugin import {driver.driver.upper()} as record
from rigd_drivers.device import DeviceError
for _ in range(2):
    began_s = time.monotonic()
    with contextlib.suppress(DeviceError):
        record.open("top", record.camera(driver=record.name, serial="1"), None)
    print(time.monotonic() - began_s)
"""
    return map(float, subprocess.check_output([sys.executable, "-c", script]).split()[-2:])


def main():
    print(f"load average {os.getloadavg()[0]:.1f} on {os.cpu_count()} cores")
    print(f"{'seconds away':<14}", *(f"{away_s:5.2f}" for away_s in AWAY_S))
    for camera in (realsense, oak, webcam):
        with tempfile.TemporaryDirectory() as name, camera(Path(name)) as (settings, *hands):
            delays = list(delays_s(settings, *hands, Site(Path(name), Path(name))))
        print(f"{camera.__name__:<14}", *(f"{delay_s:5.2f}" for delay_s in delays), end="")
        if camera is not webcam:
            first_s, later_s = empty_search_s(settings)
            print(f"   loading the SDK {first_s:.2f}, a search {later_s:.3f}", end="")
        print(flush=True)


if __name__ == "__main__":
    if os.environ.get(INSIDE):
        main()
    else:
        with tempfile.TemporaryDirectory() as home:  # The SDKs write to it, and get no network.
            command = [*UNSHARE, sys.executable, "-m", "benchmarks.cameras"]
            sys.exit(subprocess.call(command, env=os.environ | {INSIDE: "1", "HOME": home}))
