"""Publishes a pair's leader, command and state through the tap, as any other loop does."""

from importlib.metadata import version

import rigd_tap
from rigd.teleop.safety import RAMP_NS, STALE_NS, Angles, MotionLimits
from rigd_drivers.servos.arm import Poll, ServoArm
from rigd_drivers.streams import JointStream

DESCRIBED = {"role", "arm", "names", "units", "rate_hz", "grippers", "limits", "hardware"}


class PairPublisher:
    def __init__(
        self,
        name: str,
        leader: ServoArm,
        follower: ServoArm,
        motion_limits: MotionLimits,
        endpoint: str,
    ) -> None:
        rate_hz = round(1e9 / motion_limits.period_ns, 2)
        low, high = (ends.tolist() for ends in motion_limits.allowed)
        loop = {
            "name": "rigd teleop",
            "version": version("rigd"),
            "max_speed_rad_s": motion_limits.max_speed_rad_s,
            "max_step_rad": motion_limits.max_step_rad,
            "limits": dict(zip(motion_limits.names, zip(low, high, strict=True), strict=True)),
            "ramp_s": RAMP_NS / 1e9,
            "stale_s": STALE_NS / 1e9,
        }

        def publisher(stream: JointStream) -> rigd_tap.Joints:
            details = stream.model_dump(include=DESCRIBED)
            return rigd_tap.Joints(stream.name, loop=loop, endpoint=endpoint, **details)

        self._leader = publisher(leader.describe(name, "leader", rate_hz))
        self._command = publisher(follower.describe(name, "command", rate_hz))
        self._state = publisher(follower.describe(name, "state", rate_hz))

    def readings(self, leader: Poll | None, state: Poll | None) -> None:
        for stream, poll in ((self._leader, leader), (self._state, state)):
            if poll:
                stream.publish(
                    poll.position,
                    velocity=poll.velocity,
                    effort=poll.effort,
                    before_ns=poll.request_ns,
                    after_ns=poll.host_ns,
                )

    def command(self, sent: Angles, before_ns: int, after_ns: int) -> None:
        self._command.publish(sent, before_ns=before_ns, after_ns=after_ns)
