"""Turns what each arm's loop shows into findings about cameras and bases."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from rigd_calib.arms.sightings import Witnesses, holding_arms, how_to_show, loop_of, reading
from rigd_calib.checks import messages
from rigd_calib.checks.through_arm import MIN_POSES, Change, Closure, Part, close
from rigd_calib.geometry import Array
from rigd_calib.model import Calibration
from rigd_calib.report import Finding, Limits
from rigd_calib.sweep import Sweep

CLEARLY_CLOSER = 2


@dataclass(frozen=True)
class ArmCheck:
    calibration: Calibration
    sweep: Sweep
    witnesses: Witnesses
    limits: Limits

    def loops(self) -> list[tuple[str, str | None]]:
        """Each arm with its wrist camera. A lone fixed camera needs the board in a gripper."""
        cameras = self.calibration.cameras
        loops: list[tuple[str, str | None]] = [(c.arm, n) for n, c in cameras.items() if c.arm]
        return loops or [(name, None) for name in holding_arms(self.calibration)]

    def closure(self, name: str, wrist: str | None) -> Closure | None:
        if (track := self.sweep.track_of(name, self.calibration.arms[name])) is None:
            return None
        arm = reading(self.calibration.arms[name], track)
        seen = self.witnesses.sightings(arm, track, wrist)
        if len(seen) < MIN_POSES:
            return None
        mount = self.calibration.cameras[wrist].flange_from_camera if wrist else None
        unknown: Part | None = (
            "mount" if wrist is None else None if self.witnesses.fixed else "base"
        )
        return close(loop_of(arm, mount), arm, seen, unknown, self.limits)

    def with_fixed(self, poses: Mapping[str, Array]) -> "ArmCheck":
        return replace(self, witnesses=replace(self.witnesses, fixed=poses))

    def culprit(self, placements: Mapping[str, Mapping[str, Array]]) -> str | None:
        """Of the suspects, each with the cameras' poses if it moved, the one that the arms name."""
        excess = {}
        for suspect, poses in placements.items():
            closures = [self.with_fixed(poses).closure(*loop) for loop in self.loops()]
            excess[suspect] = max((c.changes["base"].excess for c in closures if c), default=0)
        best, second, *_ = sorted(excess, key=excess.__getitem__)
        clear = excess[best] < 1 < excess[second] > CLEARLY_CLOSER * excess[best]
        return best if clear else None

    def judge(self, cameras: dict[str, Finding]) -> dict[str, Finding]:
        """Amends the cameras' findings, and returns the arms'."""
        closures = {loop: self.closure(*loop) for loop in self.loops()}
        # One fixed camera and one base have only each other; a second of either is a witness.
        steady = [
            loop for loop, c in closures.items() if c and not (c.blamed or c.blind or c.strained)
        ]
        lone = next(iter(self.witnesses.fixed)) if len(self.witnesses.fixed) == 1 else None
        arms: dict[str, Finding] = {}
        for (name, wrist), closure in closures.items():
            if any(cameras[n].verdict == "fail" for n in (wrist, lone) if n):
                continue
            if closure is None:
                self._undecided(cameras, name, wrist, lone)
                continue
            arm = _sized(Finding(), closure.changes.get("base"))
            if wrist:
                cameras[wrist] = _sized(cameras[wrist], closure.changes["mount"])
            if lone and (not steady or (name, wrist) in steady):
                cameras[lone] = _sized(cameras[lone], closure.changes["base"])
            if closure.strained and wrist is None:
                self._undecided(cameras, name, wrist, lone)
            elif closure.joint or closure.strained:
                arm = arm.judged("fail", "kinematics", _kinematics(name, closure))
            elif closure.blamed:
                arm = _blame(closure, cameras, arm, name, wrist, None if steady else lone)
            elif closure.blind:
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


def _sized(finding: Finding, change: Change | None) -> Finding:
    sizes = {"moved_mm": change.mm, "moved_deg": change.deg} if change else {}
    return finding.model_copy(update=sizes)


def _blame(
    closure: Closure,
    cameras: dict[str, Finding],
    arm: Finding,
    name: str,
    wrist: str | None,
    lone: str | None,
) -> Finding:
    if wrist and closure.blamed == ["mount"]:
        cameras[wrist] = messages.moved(cameras[wrist], wrist, " on its wrist")
    elif wrist and "mount" in closure.blamed:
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


def _kinematics(name: str, closure: Closure) -> str:
    cause = f"Arm '{name}' misses the board by {closure.error_mm:.0f} mm, whatever may have moved."
    if closure.joint:
        cause = "The zero of joint '{}' of arm '{name}' has moved by {:+.1f}°.".format(
            *closure.joint, name=name
        )
    return f"{cause} See that its joints and the board sit tight, and {messages.solve_again(name)}"
