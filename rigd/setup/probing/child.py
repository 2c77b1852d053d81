"""The process of one probed device. It does a worker's work, so that its cost is a worker's."""

import os
import sys
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from multiprocessing.connection import Connection
from pathlib import Path

from rigd.capture.opening import open_device
from rigd.capture.reader import DeviceLost, DeviceReader
from rigd.capture.stamper import Stamper
from rigd.config.station import Station, station_from
from rigd.errors import RigdError
from rigd.setup.probing.probe import Message, Request
from rigd_drivers.samples import Frame, Reading, Trouble
from rigd_drivers.streams import CameraStream, Stream

POLL_S = 0.05


def main() -> None:
    link = Connection(sys.stdin.fileno())
    request: Request = link.recv()
    station = station_from(request.station["table"], Path(request.station["file"]))
    for message in _run(station, request.device, request.run_dir, link):
        with suppress(OSError):  # The probe has gone, which ends the run too.
            link.send(message)
    os._exit(0)  # An orderly exit could hang in an SDK.


def _run(station: Station, name: str, run_dir: Path, link: Connection) -> Iterator[Message]:
    """Reads, stamps, tracks and encodes until the probe speaks again, and closes the device."""
    if name in station.cameras:
        from rigd.setup.probing.pictures import PictureWork  # It imports OpenCV and PyAV.

        pictures = PictureWork(station.video)
    site, driver = replace(station.site, run_dir=run_dir), station.driver_title(name)
    reader = DeviceReader(lambda: open_device(station, name, site), station.must_flow(name))
    stampers: dict[str, Stamper] = {}
    yield None
    try:
        while not link.poll():
            for item in (items := reader.take(POLL_S)):
                if isinstance(item, Stream):
                    stampers[item.name] = Stamper(item)
                if isinstance(item, CameraStream):
                    pictures.describe(item)
                if isinstance(item, Frame):
                    yield pictures.encode(item)
                if isinstance(item, Frame | Reading):
                    yield from _stamped(item, stampers[item.stream])
                else:
                    yield item
            if reader.is_stuck and not items:
                raise RigdError(f"{driver} hangs. Unplug the device, and plug it in again.")
    except RigdError as error:
        yield DeviceLost(time.monotonic_ns(), str(error))
    closing_ns, has_closed = time.monotonic_ns(), reader.close()
    for item in reader.take(0):
        if isinstance(item, DeviceLost) and item.time_ns > closing_ns:
            yield Trouble(None, "close", item.message)
    if not (has_closed or station.drivers[name].is_built_in):  # An SDK may be slow to let go.
        message = f"{driver} hangs, and does not close. Report this to its author."
        yield Trouble(None, "close", message)


def _stamped(sample: Frame | Reading, stamper: Stamper) -> Iterator[Message]:
    rows, incidents = stamper.stamp([sample], latency_ns=0)
    yield rows
    for incident in incidents:
        if incident.kind == "clock_reset":
            yield Trouble(sample.stream, incident.kind, f"{incident.message} Check its power.")


if __name__ == "__main__":
    main()
