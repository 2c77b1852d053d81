"""An arm that is reopened by itself after it was lost."""

from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import replace

from rigd.teleop.pair_checks import CALIBRATE, Side, require_drivable, require_one_servo_per_joint
from rigd_drivers.device import DeviceError
from rigd_drivers.servos.arm import Poll, ServoArm
from rigd_drivers.servos.bus import Bus, MissedReply
from rigd_drivers.servos.calibration import MotorCalibration

REOPEN_NS = 500_000_000
REPEAT_NOTICE_NS = 10_000_000_000
MISMATCH_FIX = f"Check that `leader` and `follower` are not swapped. If not: {CALIBRATE}"


class ArmConnection:
    def __init__(
        self,
        side: Side,
        calibration: MotorCalibration,
        open_bus: Callable[[], Bus],
        say: Callable[[str], None],
    ) -> None:
        self._side = side
        self._calibration = calibration
        self._open_bus = open_bus
        self._say = say
        self._reopen_ns = 0
        self._was_silent = False
        self._problem: str | None = None
        self._quiet_until_ns: dict[str, int] = {}
        self.arm: ServoArm | None = None

    def open(self) -> ServoArm:
        with ExitStack() as on_failure:
            bus = self._open_bus()
            on_failure.callback(bus.port.close)
            arm = ServoArm(bus, self._calibration, MISMATCH_FIX)
            require_one_servo_per_joint(bus, arm.servos)
            if self._side == "follower":
                require_drivable(arm)
            on_failure.pop_all()
        self.arm, self._problem = arm, None
        return arm

    def poll(self, now_ns: int) -> Poll | None:
        """Reads the arm, or tries to reopen it. Returns None when there is no reading."""
        try:
            if self.arm is None:
                if now_ns >= self._reopen_ns:
                    self.open()
                    self._say(f"The {self._side} is back.")
                return None
            poll = self.arm.poll()
            if self._was_silent and self._side == "follower" and _lost_power(self.arm):
                poll = replace(poll, restarted=True)
            self._was_silent = False
        except MissedReply as miss:
            self._was_silent = True
            self._notice("retries", str(miss), now_ns)
            return None
        except DeviceError as error:
            self.lose(error, now_ns)
            return None
        for counter, message in poll.notices.items():
            self._notice(counter, message, now_ns)
        return poll

    def lose(self, error: DeviceError, now_ns: int) -> None:
        self.close()
        self._reopen_ns = now_ns + REOPEN_NS
        if str(error) != self._problem:
            self._problem = str(error)
            self._say(f"The {self._side} is lost. {error}")

    def close(self) -> None:
        if self.arm:
            with suppress(OSError):
                self.arm.bus.port.close()
            self.arm = None

    def _notice(self, counter: str, message: str, now_ns: int) -> None:
        if now_ns >= self._quiet_until_ns.get(counter, 0):
            self._quiet_until_ns[counter] = now_ns + REPEAT_NOTICE_NS
            self._say(f"{self._side.capitalize()}: {message}")


def _lost_power(arm: ServoArm) -> bool:
    """Whether servos with no clock lost power briefly, which shows only as torque being off.

    The next goal would switch it on again, and snap a fallen arm back at full speed.
    """
    family = arm.bus.family
    if family.tick:
        return False
    return not all(arm.bus.read_once(arm.calibration.ids, family.torque).values(family.torque))
