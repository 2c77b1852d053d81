"""Reads a UR controller's joint state and setpoint, at its full rate and on its own clock."""

import select
import socket
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, Literal

from pydantic import Field

from rigd_drivers.device import ArmSettings, DeviceError, Item
from rigd_drivers.samples import Reading, Stamp, Trouble
from rigd_drivers.streams import Hardware, JointStream, SignalStream
from rigd_drivers.ur import rtde
from rigd_drivers.ur.rtde import Outputs, Packet, RtdeError

JOINT_NAMES = ("shoulder_pan", "shoulder_lift", "elbow", "wrist_1", "wrist_2", "wrist_3")
SILENCE_S = 2.0
RECEIVE_BYTES = 1 << 18


class UrSettings(ArmSettings):
    """An `[arms.NAME]` table with `driver = "ur"`."""

    driver: Literal["ur"] = "ur"
    address: str = Field(min_length=1)  # The controller's IP address or host name.
    port: int = Field(30004, gt=0, lt=65536)

    def streams(self, name: str) -> tuple[str, str]:
        return f"{name}_state", f"{name}_target"


class UrArm:
    def __init__(self, name: str, settings: UrSettings) -> None:
        self._arm = name
        self._settings = settings
        self._state, self._target = settings.streams(name)
        self._splitter = rtde.Splitter()
        self._uptime_ns: int | None = None
        self._seq = 0
        with self._explained():
            self._socket = socket.create_connection((settings.address, settings.port), SILENCE_S)
        try:
            with self._explained():
                self._start()
        except DeviceError:
            self.close()
            raise

    def read(self, timeout_s: float) -> Sequence[Item]:
        deadline_s = time.monotonic() + timeout_s
        with self._explained():
            while not (items := self._take_items()):
                if not self._receive(deadline_s):
                    break
        return items

    def close(self) -> None:
        self._socket.close()

    def _start(self) -> None:
        self._received_ns = time.monotonic_ns()
        if self._ask(rtde.PROTOCOL_REQUEST) != rtde.ACCEPTED:
            raise RtdeError("is too old for version 2 of RTDE")
        self._version = rtde.parse_version(self._ask(Packet(rtde.GET_VERSION)))
        self._rate_hz = rtde.full_rate_hz(self._version)
        self._recipe = rtde.parse_recipe(self._ask(rtde.outputs_request(self._rate_hz)))
        if self._ask(Packet(rtde.START)) != rtde.ACCEPTED:
            raise RtdeError("refused to start sending")

    def _ask(self, request: Packet) -> bytes:
        self._socket.sendall(request.encode())
        deadline_s = time.monotonic() + SILENCE_S
        while True:
            while packet := self._splitter.take():
                if packet.type == request.type:
                    return packet.payload
            if time.monotonic() > deadline_s or not self._receive(deadline_s):
                raise TimeoutError

    def _receive(self, deadline_s: float) -> bool:
        if not select.select([self._socket], [], [], max(0, deadline_s - time.monotonic()))[0]:
            if time.monotonic_ns() - self._received_ns > SILENCE_S * 1e9:
                raise TimeoutError
            return False
        data = self._socket.recv(RECEIVE_BYTES)
        if not data:
            raise RtdeError("closed the connection")
        self._received_ns = time.monotonic_ns()
        self._splitter.feed(data)
        return True

    def _take_items(self) -> list[Item]:
        items: list[Item] = []
        while packet := self._splitter.take():
            if packet.type == rtde.TEXT:
                text = f"The controller of '{self._arm}' says: {rtde.parse_text(packet.payload)}"
                items.append(Trouble(self._state, "controller_messages", text))
            else:
                items += self._on_outputs(rtde.parse_outputs(packet, self._recipe))
        return items

    def _on_outputs(self, outputs: Outputs) -> list[Item]:
        items: list[Item] = []
        if self._uptime_ns is None:
            items += self._descriptions()
        elif outputs.uptime_ns < self._uptime_ns:
            text = f"The clock of the controller of '{self._arm}' was reset."
            items += [Trouble(self._state, "clock_resets", text), *self._descriptions()]
            self._seq = 0
        else:  # A busy controller skips packets, and only its clock shows that.
            self._seq += max(1, round((outputs.uptime_ns - self._uptime_ns) * self._rate_hz / 1e9))
        self._uptime_ns = outputs.uptime_ns
        stamp = Stamp(self._received_ns, self._seq, device_ns=outputs.uptime_ns)
        state = Reading(self._state, stamp, outputs.position, outputs.velocity, outputs.current)
        return [*items, state, Reading(self._target, stamp, outputs.target)]

    def _descriptions(self) -> list[Item]:
        hardware = Hardware(
            model="Universal Robots",
            firmware=".".join(map(str, self._version)),
            settings={"address": self._settings.address, "effort_units": ["A"] * rtde.JOINT_COUNT},
        )
        common: dict[str, Any] = {
            "arm": self._arm,
            "names": JOINT_NAMES,
            "units": ("rad",) * rtde.JOINT_COUNT,
            "rate_hz": self._rate_hz,
            "clock_source": "device",
            "seq_source": "device",
            "hardware": hardware,
        }
        # The target is the controller's own setpoint, so it must not pass for the command.
        return [
            JointStream(name=self._state, role="state", **common),
            SignalStream(name=self._target, **common),
        ]

    @contextmanager
    def _explained(self) -> Iterator[None]:
        controller = f"The UR controller at {self._settings.address}:{self._settings.port}"
        try:
            yield
        except RtdeError as error:
            raise DeviceError(
                f"{controller} {error}. Check `address` and `port`, and that it has booted and "
                "its software is up to date."
            ) from None
        except TimeoutError:
            raise DeviceError(
                f"{controller} has not answered for {SILENCE_S:g} s. Check its power and its cable."
            ) from None
        except (OSError, ValueError) as error:
            raise DeviceError(
                f"{controller} cannot be reached ({error}). Check `address` and the cable, "
                "and that the RTDE service is enabled on the pendant."
            ) from None
