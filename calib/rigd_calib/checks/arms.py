"""Turns what each arm's loop shows into findings about cameras and bases."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from rigd_calib import Array
from rigd_calib.arms.sightings import Observers, holding_arms, how_to_show, loop_of, with_readings
from rigd_calib.checks import messages
from rigd_calib.checks.through_arm import MIN_POSES, LoopCheck, Part, PartMotion, check_loop
from rigd_calib.model import Calibration
from rigd_calib.report import Finding, Limits
from rigd_calib.sweep import Sweep

CLEARLY_CLOSER = 2


@dataclass(frozen=True)
class ArmCheck:
    """Checks cameras and bases against each other, through the arms."""

    calibration: Calibration
    sweep: Sweep
    observers: Observers
    limits: Limits

    def loops(self) -> list[tuple[str, str | None]]:
        """Each arm with its wrist camera, or with None if its gripper must hold the board."""
        cameras = self.calibration.cameras
        loops: list[tuple[str, str | None]] = [(c.arm, n) for n, c in cameras.items() if c.arm]
        return loops or [(name, None) for name in holding_arms(self.calibration)]

    def checked(self, name: str, wrist: str | None) -> LoopCheck | None:
        if (track := self.sweep.track_of(name, self.calibration.arms[name])) is None:
            return None
        arm = with_readings(self.calibration.arms[name], track)
        seen = self.observers.sightings(arm, track, wrist)
        if len(seen) < MIN_POSES:
            return None
        mount = self.calibration.cameras[wrist].flange_from_camera if wrist else None
        unknown: Part | None = (
            "mount" if wrist is None else None if self.observers.fixed else "base"
        )
        return check_loop(loop_of(arm, mount), arm, seen, unknown, self.limits)

    def with_fixed(self, poses: Mapping[str, Array]) -> "ArmCheck":
        return replace(self, observers=replace(self.observers, fixed=poses))

    def which_moved(self, placements: Mapping[str, Mapping[str, Array]]) -> str | None:
        """The suspect that the arms show to have moved, given the cameras' poses in each case."""
        excess = {}
        for suspect, poses in placements.items():
            loop_checks = [self.with_fixed(poses).checked(*loop) for loop in self.loops()]
            excess[suspect] = max((c.motions["base"].excess for c in loop_checks if c), default=0)
        best, second, *_ = sorted(excess, key=excess.__getitem__)
        clear = excess[best] < 1 < excess[second] > CLEARLY_CLOSER * excess[best]
        return best if clear else None

    def judge(self, cameras: dict[str, Finding]) -> dict[str, Finding]:
        """Amends the cameras' findings, and returns the arms'."""
        loop_checks = {loop: self.checked(*loop) for loop in self.loops()}
        # One fixed camera and one base have only each other; a second of either is a witness.
        steady = [
            loop
            for loop, c in loop_checks.items()
            if c and not (c.blamed or c.undecided or c.over_slack)
        ]
        lone = next(iter(self.observers.fixed)) if len(self.observers.fixed) == 1 else None
        arms: dict[str, Finding] = {}
        for (name, wrist), checked in loop_checks.items():
            if any(cameras[n].verdict == "fail" for n in (wrist, lone) if n):
                continue
            if checked is None:
                self._undecided(cameras, name, wrist, lone)
                continue
            arm = _sized(Finding(), checked.motions.get("base"))
            if wrist:
                cameras[wrist] = _sized(cameras[wrist], checked.motions["mount"])
            if lone and (not steady or (name, wrist) in steady):
                cameras[lone] = _sized(cameras[lone], checked.motions["base"])
            if checked.over_slack and wrist is None:
                self._undecided(cameras, name, wrist, lone)
            elif checked.joint or checked.over_slack:
                arm = arm.judged("fail", "kinematics", _kinematics(name, checked))
            elif checked.blamed:
                arm = _name_moved(checked, cameras, arm, name, wrist, None if steady else lone)
            elif checked.undecided:
                self._undecided(cameras, name, wrist, lone)
            if name not in arms or arms[name].verdict == "pass":
                arms[name] = arm
        return arms

    def _undecided(self, cameras: dict[str, Finding], arm: str, *names: str | None) -> None:
        message = (
            f"Arm '{arm}' was seen in too few different poses to check through it. "
            f"{how_to_show(names[0])} Tilt and roll the wrist."
        )
        if self.sweep.track_of(arm, self.calibration.arms[arm]) is None:
            message = (
                f"The sweep has no state of arm '{arm}'. Check on the station, with it running."
            )
        for name in filter(None, names):
            cameras[name] = cameras[name].judged("unknown", "too_few_views", message)


def _sized(finding: Finding, motion: PartMotion | None) -> Finding:
    return finding.changed(moved_mm=motion.mm, moved_deg=motion.deg) if motion else finding


def _name_moved(
    checked: LoopCheck,
    cameras: dict[str, Finding],
    arm: Finding,
    name: str,
    wrist: str | None,
    lone: str | None,
) -> Finding:
    if wrist and checked.blamed == ["mount"]:
        cameras[wrist] = messages.moved(cameras[wrist], wrist, " on its wrist")
    elif wrist and "mount" in checked.blamed:
        other = f"camera '{lone}'" if lone else f"the base of arm '{name}'"
        message = (
            f"Either camera '{wrist}' has moved on its wrist by {cameras[wrist].motion}, or "
            f"{other} has moved; these poses cannot say which. Sweep again with the wrist "
            "tilted and rolled further, or solve both again."
        )
        for camera in filter(None, (wrist, lone)):
            cameras[camera] = cameras[camera].judged("fail", "suspect", message)
    elif lone:
        cameras[lone] = messages.moved(cameras[lone], lone, f" against the base of arm '{name}'")
    else:
        message = f"The base of arm '{name}' has moved by {arm.motion}. Clamp it, and "
        return arm.judged("fail", "moved", message + messages.solve_again(name))
    return arm


def _kinematics(name: str, checked: LoopCheck) -> str:
    cause = f"Arm '{name}' misses the board by {checked.error_mm:.0f} mm, whatever may have moved."
    if checked.joint:
        joint, turn_deg = checked.joint
        cause = f"The zero of joint '{joint}' of arm '{name}' has moved by {turn_deg:+.1f}°."
    return f"{cause} See that its joints and the board sit tight, and {messages.solve_again(name)}"
