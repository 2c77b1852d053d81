"""The process of one probed device. It does a worker's work, so that its cost is a worker's.

It reads one line that describes the station, sends msgpack messages, and ends when its input does.
"""

import json
import os
import select
import sys
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import msgpack

from rigd.capture.opening import open_device
from rigd.capture.reader import DeviceLost, DeviceReader
from rigd.capture.stamper import Stamper
from rigd.config.station import Station, station_from
from rigd.errors import RigdError
from rigd.setup.probing.messages import Message, Request
from rigd_drivers.device import Item
from rigd_drivers.samples import Frame, Reading, Trouble
from rigd_drivers.streams import CameraStream

POLL_S = 0.05


class DeviceWork:
    """Stamps, tracks and encodes a device's items as a worker does, and gives messages."""

    def __init__(self, station: Station, name: str) -> None:
        self._stampers: dict[str, Stamper] = {}
        if name in station.cameras:
            from rigd.setup.probing.pictures import PictureWork  # It imports OpenCV and PyAV.

            self._pictures = PictureWork(station.video)

    def handle(self, item: Item | DeviceLost) -> Iterator[Message]:
        if isinstance(item, DeviceLost):
            yield {"type": "problem", "message": item.message}
        elif isinstance(item, Trouble):
            yield {"type": "trouble", "counter": item.counter, "message": item.message}
        elif isinstance(item, Frame | Reading):
            rows, incidents = self._stampers[item.stream].stamp([item], latency_ns=0)
            yield from self._pictures.handle(item) if isinstance(item, Frame) else ()
            yield rows.pack()
            for incident in incidents:
                if incident.kind == "clock_reset":
                    message = f"{incident.message} Check its power."
                    yield {"type": "trouble", "counter": incident.kind, "message": message}
        else:
            self._stampers[item.name] = Stamper(item)
            yield {"type": "stream", "stream": item.model_dump(mode="json")}
            if isinstance(item, CameraStream):
                self._pictures.describe(item)


def main() -> None:
    output = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # The SDKs print.
    request: Request = json.loads(sys.stdin.readline())
    station, name = station_from(request["table"], Path(request["file"])), request["name"]
    site, driver = (
        replace(station.site, run_dir=Path(request["run_dir"])),
        station.driver_title(name),
    )
    work = DeviceWork(station, name)
    reader = DeviceReader(lambda: open_device(station, name, site), station.must_flow(name))

    def send(message: Message) -> None:
        with suppress(BrokenPipeError):  # The probe has gone, and so the input has ended too.
            output.write(msgpack.packb(message))
            output.flush()

    try:
        send({"type": "started"})
        while not select.select([sys.stdin], [], [], 0)[0]:
            items = reader.take(POLL_S)
            for message in (message for item in items for message in work.handle(item)):
                send(message)
            if reader.is_stuck and not items:
                raise RigdError(f"{driver} hangs. Unplug the device, and plug it in again.")
    except RigdError as error:
        send({"type": "problem", "message": str(error)})
    closing_ns, has_closed = time.monotonic_ns(), reader.close()
    failures = [
        i.message for i in reader.take(0) if isinstance(i, DeviceLost) and i.time_ns > closing_ns
    ]
    if not (has_closed or station.drivers[name].is_built_in):  # An SDK may be slow to let go.
        failures.append(f"{driver} hangs, and does not close. Report this to its author.")
    for failure in failures:
        send({"type": "trouble", "counter": "close", "message": failure})
    os._exit(0)  # An orderly exit could hang in an SDK.


if __name__ == "__main__":
    main()
