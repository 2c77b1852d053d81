"""Reads both arms, then sends the follower its goal. No other code moves an arm."""

from collections.abc import Callable, Sequence

import numpy as np

from rigd.teleop.arm_connection import ArmConnection
from rigd.teleop.pair_checks import JointMap
from rigd.teleop.publishing import PairPublisher
from rigd.teleop.safety import Angles, Command, Phase, Pose, Safety
from rigd.teleop.servo_setup import TOP_ACCELERATION
from rigd_drivers.device import DeviceError
from rigd_drivers.servos import feetech
from rigd_drivers.servos.arm import ServoArm
from rigd_drivers.servos.settings import MIN_TELEOP_RATE_HZ
from rigd_drivers.units import COUNTS_PER_TURN

HINT_PERIOD_NS = 1_000_000_000
RATE_WINDOW_NS = 5_000_000_000
RATE_TOLERANCE = 0.95
PHASE_MESSAGES = {Phase.RAMPING: "Torque is on. Ramping up.", Phase.FOLLOWING: "Following."}


class Pair:
    def __init__(
        self,
        connections: Sequence[ArmConnection],  # The leader's, then the follower's.
        joint_map: JointMap,
        safety: Safety,
        publisher: PairPublisher,
        say: Callable[[str], None],
        clock: Callable[[], int],
    ) -> None:
        self._leader, self._follower = connections
        self._joint_map = joint_map
        self._safety = safety
        self._publisher = publisher
        self._say = say
        self._clock = clock
        self._announcer = _Announcer(safety, say)
        self._has_engaged = False

    def cycle(self) -> None:
        state = self._follower.poll(self._clock())
        leader = self._leader.poll(self._clock())  # Last, so that the goal is the freshest.
        if state and state.restarted:
            self._safety.follower_restarted()
        command = self._safety.step(
            self._clock(),
            Pose(leader.request_ns, self._joint_map(leader.position)) if leader else None,
            Pose(state.request_ns, state.position) if state else None,
        )
        self._publisher.readings(leader, state)
        if command:
            self._send(command)
        self._announcer.update(self._clock())

    def finish(self, release: bool) -> None:
        """Releases the follower if asked, and says what has become of its torque."""
        arm = self._follower.arm
        if not self._has_engaged:
            self._say("Stopped. The follower was never moved, and its torque is as it was.")
        elif arm is None:
            self._say("Stopped. The follower is out of reach, and holds its pose if it has power.")
        elif release:
            arm.bus.store(arm.bus.family.torque, dict.fromkeys(arm.calibration.ids, 0))
            self._say("Stopped. The follower's torque is off.")
        else:
            self._say("Stopped. The follower holds its pose: support it, then cut its power.")

    def _send(self, command: Command) -> None:
        arm = self._follower.arm
        assert arm is not None
        if command.engage:  # A failure here ends the run: trying over and over would jerk the arm.
            self._has_engaged = True
            _engage(arm, command.goal)
        before_ns = self._clock()
        try:
            sent = _move(arm, command.goal)
        except DeviceError as error:
            self._follower.lose(error, before_ns)
        else:
            self._publisher.command(sent, before_ns, self._clock())


class _Announcer:
    """Tells the operator what changed."""

    def __init__(self, safety: Safety, say: Callable[[str], None]) -> None:
        self._safety = safety
        self._say = say
        self._phase = safety.phase
        self._hint: str | None = None
        self._hint_ns = self._window_ns = self._cycles = 0
        self._was_slow = False

    def update(self, now_ns: int) -> None:
        safety = self._safety
        if safety.phase is not self._phase:
            self._phase, self._hint = safety.phase, None
            self._window_ns, self._cycles = now_ns, 0
            self._say(PHASE_MESSAGES.get(safety.phase) or f"Holding, because {safety.alarm}.")
        elif safety.phase is Phase.FOLLOWING:
            self._watch_rate(now_ns)
        if safety.hint not in (None, self._hint) and now_ns - self._hint_ns >= HINT_PERIOD_NS:
            self._hint, self._hint_ns = safety.hint, now_ns
            self._say(str(safety.hint))

    def _watch_rate(self, now_ns: int) -> None:
        self._cycles += 1
        if now_ns - self._window_ns < RATE_WINDOW_NS:
            return
        rate_hz = self._cycles * 1e9 / (now_ns - self._window_ns)
        slow = rate_hz < RATE_TOLERANCE * MIN_TELEOP_RATE_HZ
        if slow and not self._was_slow:
            self._say(f"The loop runs at only {rate_hz:.0f} Hz. `rigd doctor` looks for the cause.")
        self._window_ns, self._cycles, self._was_slow = now_ns, 0, slow


def _engage(arm: ServoArm, goal: Angles) -> None:
    """Switch the torque on, without a leap to whatever goal the servos had before."""
    bus, ids = arm.bus, arm.calibration.ids
    if bus.family is feetech.FEETECH:
        bus.send(feetech.ACCELERATION, dict.fromkeys(ids, TOP_ACCELERATION))
    # Nothing confirms a goal, so it goes both before the torque and straight after it.
    _move(arm, goal)
    bus.send(bus.family.torque, dict.fromkeys(ids, 1))
    _move(arm, goal)
    bus.store(bus.family.torque, dict.fromkeys(ids, 1))


def _move(arm: ServoArm, goal: Angles) -> Angles:
    """Sends a goal, and returns it as rounded to counts. It switches a Feetech's torque on."""
    joints = arm.calibration.joints
    counts = [joint.counts(angle) for joint, angle in zip(joints, goal.tolist(), strict=True)]
    # A Dynamixel's goal lacks the whole turns that its position lacks. A Feetech's has none.
    turns = [0] * len(joints) if arm.bus.family is feetech.FEETECH else arm.turns
    rows = zip(arm.calibration.ids, counts, turns, strict=True)
    arm.bus.send(arm.bus.family.goal, {i: c - turn * COUNTS_PER_TURN for i, c, turn in rows})
    return np.array([joint.radians(c) for joint, c in zip(joints, counts, strict=True)])
