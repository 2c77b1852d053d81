"""Polls a calibrated arm on a servo bus."""

import hashlib
import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from rigd_drivers.device import DeviceError
from rigd_drivers.servos.adapters import find_adapter
from rigd_drivers.servos.bus import Answer, Bus, name_servos, span
from rigd_drivers.servos.calibration import Joint, MotorCalibration
from rigd_drivers.servos.dynamixel import TICK_NS, TICK_WRAP
from rigd_drivers.servos.identify import FAMILIES
from rigd_drivers.servos.inventory import find_mismatch, read_servos
from rigd_drivers.servos.port import Port
from rigd_drivers.servos.settings import BusSettings
from rigd_drivers.streams import Gripper, Hardware, JointStream, Role
from rigd_drivers.units import COUNTS_PER_TURN

TICK_SLACK = 20  # Ticks by which a servo's clock may disagree with ours, and not count as reset,
TICK_DRIFT = 0.03  # plus this share of the time between two polls.


@dataclass(frozen=True)
class Poll:
    """One reading of all of an arm's servos."""

    request_ns: int
    host_ns: int
    device_ns: int | None  # The first servo's tick, which wraps.
    position: NDArray[np.float64]
    velocity: NDArray[np.float64]
    effort: NDArray[np.float64]
    restarted: bool  # A servo lost its power since the last poll.
    notices: dict[str, str]  # Sentences, by counter.


def open_bus(settings: BusSettings, driver: str, config_dir: Path) -> Bus:
    return Bus(Port(find_adapter(settings, config_dir), settings.baud), FAMILIES[driver])


class ServoArm:
    """A calibrated arm's servos. It writes nothing to them."""

    def __init__(self, bus: Bus, calibration: MotorCalibration, mismatch_fix: str) -> None:
        self.bus = bus
        self.calibration = calibration
        self.servos = read_servos(bus, calibration.ids)
        if mismatch := find_mismatch(calibration, self.servos):
            raise DeviceError(f"{mismatch} {mismatch_fix}")
        family = bus.family
        polled = (family.tick, family.effort, family.velocity, family.position)
        self._polled = [register for register in polled if register]
        self._signs = np.array([joint.sign for joint in calibration.joints])
        self._effort_scale = self._signs * [servo.model.effort_per_count for servo in self.servos]
        self._counts = [joint.home for joint in calibration.joints]
        self._last: Answer | None = None
        self.turns = [0] * len(self.servos)  # That are added to what each servo reports.

    def poll(self) -> Poll:
        """Reads the servos once. Raises MissedReply, or DeviceError when the arm is lost."""
        family = self.bus.family
        answer = self.bus.read_once(self.calibration.ids, *self._polled)
        restarted = self._restarted(answer)
        notices = dict(self._notices(answer, restarted))
        self._last = answer
        return Poll(
            answer.request_ns,
            answer.host_ns,
            answer.values(family.tick)[0] % TICK_WRAP * TICK_NS if family.tick else None,
            position=self._angles_rad(answer.values(family.position)),
            velocity=self._signs * family.rad_s_per_count * answer.values(family.velocity),
            effort=self._effort_scale * answer.values(family.effort),
            restarted=bool(restarted),
            notices=notices,
        )

    def poll_time_ns(self) -> int:
        """The least time that a poll takes at this baud rate."""
        first, end = span(self._polled)
        return self.bus.wire_time_ns(len(self.servos), end - first)

    def describe(self, arm: str, role: Role, rate_hz: float) -> JointStream:
        joints = self.calibration.joints
        has_tick = self.bus.family.tick is not None
        return JointStream(
            name=f"{arm}_{role}",
            arm=arm,
            role=role,
            rate_hz=rate_hz,
            clock_source="device" if has_tick else "round_trip",
            clock_wrap_ns=TICK_WRAP * TICK_NS if has_tick else None,
            names=self.calibration.names,
            units=("rad",) * len(joints),
            grippers={joint.name: grip for joint in joints if (grip := gripper_of(joint))},
            limits={joint.name: joint.limits for joint in joints if joint.limits},
            hardware=self._hardware(),
            warnings=tuple(self.warnings()),
        )

    def _angles_rad(self, reported: Sequence[int]) -> NDArray[np.float64]:
        """The joints' angles. Servos forget whole turns when the power goes, and some wrap."""
        joints = self.calibration.joints
        for index, (joint, counts) in enumerate(zip(joints, reported, strict=True)):
            near = self._counts[index] if joint.turns_freely else joint.home
            self.turns[index] = round((near - counts) / COUNTS_PER_TURN)
            self._counts[index] = counts + self.turns[index] * COUNTS_PER_TURN
        return np.array([j.radians(counts) for j, counts in zip(joints, self._counts, strict=True)])

    def _restarted(self, answer: Answer) -> list[int]:
        """The servos whose tick did not advance as our own clock did."""
        tick, last = self.bus.family.tick, self._last
        if tick is None or last is None:
            return []
        least = (answer.request_ns - last.host_ns) / TICK_NS * (1 - TICK_DRIFT) - TICK_SLACK
        most = (answer.host_ns - last.request_ns) / TICK_NS * (1 + TICK_DRIFT) + TICK_SLACK
        rows = zip(self.calibration.ids, last.values(tick), answer.values(tick), strict=True)
        return [i for i, then, now in rows if (now - then - least) % TICK_WRAP > most - least]

    def _notices(self, answer: Answer, restarted: list[int]) -> Iterator[tuple[str, str]]:
        path = self.bus.port.adapter.path
        if restarted:
            who = name_servos(restarted)
            yield "restarts", f"The clock of {who} on {path} was reset. Check the power supply."
        if answer.slow:
            took_ms = (answer.host_ns - answer.request_ns) / 1e6
            yield (
                "slow_replies",
                f"A reply on {path} took {took_ms:.0f} ms. "
                "Plug the adapter in without a hub, or lighten the computer's load.",
            )
        known = {r.servo_id: r.flags for r in self._last.replies} if self._last else {}
        alerts = [
            f"Servo {r.servo_id} ({name}) on {path} reports {self.bus.family.explain_flags(new)}."
            for name, r in zip(self.calibration.names, answer.replies, strict=True)
            if (new := r.flags & ~known.get(r.servo_id, 0))
        ]
        if alerts:
            yield "servo_alerts", f"{' '.join(alerts)} Check the load and the power supply."

    def _hardware(self) -> Hardware:
        # Everything that decides the angle of a count, and nothing else.
        rows = [
            [
                [joint.name, joint.servo_id, joint.sign, float(joint.zero), float(joint.home)],
                [joint.closed_and_open, joint.limits],
                [0 if servo.ignores_offset else servo.homing_offset, servo.reverse],
            ]
            for joint, servo in zip(self.calibration.joints, self.servos, strict=True)
        ]
        return Hardware(
            model=", ".join(dict.fromkeys(servo.model.name for servo in self.servos)),
            serial=self.bus.port.adapter.serial,
            firmware=", ".join(dict.fromkeys(servo.firmware for servo in self.servos)),
            settings={
                "driver": self.bus.family.name,
                "baud": self.bus.port.baud,
                "calibration_format": self.calibration.format,
                "calibration_sha256": hashlib.sha256(json.dumps(rows).encode()).hexdigest(),
                "effort_units": [servo.model.effort_unit for servo in self.servos],
            },
        )

    def warnings(self) -> Iterator[str]:
        if warning := self.bus.port.adapter.latency_warning():
            yield warning
        if ignoring := [servo.servo_id for servo in self.servos if servo.ignores_offset]:
            yield (
                f"Position mode ignores the large homing offset of {name_servos(ignoring)}. If the "
                "arm was calibrated in another mode, its angles are wrong: set that mode again."
            )


def gripper_of(joint: Joint) -> Gripper | None:
    if joint.closed_and_open is None:
        return None
    closed, opened = map(joint.radians, joint.closed_and_open)
    return Gripper(open=opened, closed=closed)
