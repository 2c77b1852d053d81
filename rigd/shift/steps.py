"""The steps of the shift check. Each is polled until it gives its results."""

from collections.abc import Mapping, Sequence

from rigd.config.station import Station
from rigd.episode.meta import CheckPart, CheckResult
from rigd.shift.check_validity import is_state
from rigd.shift.health import GB, Health
from rigd.shift.reports import SECOND_NS, Prompt
from rigd.timing.results import Skew, half_width_ms
from rigd_drivers.streams import CameraStream, DepthStream

DEVICES_PATIENCE_NS = 15 * SECOND_NS
LATENCY_PATIENCE_NS = 60 * SECOND_NS
LAST_RESTART_NS = 40 * SECOND_NS
SURVEY_PATIENCE_NS = 300 * SECOND_NS  # A survey keeps its own time; this is for one that hangs.
PRECISION_SHARE = 1 / 3  # Of the limit, as the interval's half-width.
SEES_NONE = "for a camera that sees none, set check.sync_event or declare its latency_ms."
COLOUR_BYTES_PER_PIXEL = 0.03
DEPTH_BYTES_PER_PIXEL = 0.25


class DevicesStep:
    """Checks that every stream flows, and that the disk has room."""

    part: CheckPart = "devices"

    def __init__(self, station: Station, health: Health) -> None:
        self.prompt = Prompt(activity="work", text="Checking the devices.")
        self._station = station
        self._health = health

    def update(self, since_ns: int, now_ns: int) -> list[CheckResult] | None:
        if problems := self._health.problems(now_ns):
            if now_ns - since_ns < DEVICES_PATIENCE_NS:
                self.prompt = Prompt(activity="work", text=problems[0])
                return None
            return [CheckResult(part="devices", verdict="fail", message=" ".join(problems))]
        if self._cannot_measure_skew():
            message = (
                "There is no joint state to measure skew against, so every take would be refused. "
                'Add an arm or a tap stream, or set `effect = "none"` under [gates.skew].'
            )
            return [CheckResult(part="devices", verdict="fail", message=message)]
        hours = disk_hours(self._station, self._health)
        warning = self._health.cpu_problem
        if hours is not None and hours < self._station.check.shift_hours:
            warning = f"The disk has room for about {hours:.1f} h of takes. Offload or free some."
        return [
            CheckResult(
                part="devices",
                verdict="pass",
                message=f"All {len(self._station.required_streams)} streams are flowing.",
                warning=warning,
                figures={"free_gb": round(self._health.free_bytes / GB, 1)},
            )
        ]

    def _cannot_measure_skew(self) -> bool:
        station, streams = self._station, self._health.descriptions.values()
        is_gated = any(station.rules.effect("skew", c) == "refuse" for c in station.camera_streams)
        return is_gated and not any(map(is_state, streams))


def disk_hours(station: Station, health: Health) -> float | None:
    """About how many hours of takes the disk has room for, or None with no camera."""
    bytes_per_s = sum(
        stream.width
        * stream.height
        * (stream.rate_hz or 0)
        * (DEPTH_BYTES_PER_PIXEL if stream.kind == "depth" else COLOUR_BYTES_PER_PIXEL)
        for stream in health.descriptions.values()
        if isinstance(stream, CameraStream | DepthStream)
    )
    usable_bytes = max(0, health.free_bytes - station.recording.min_free_gb * GB)
    return usable_bytes / bytes_per_s / 3600 if bytes_per_s else None


class LatencyStep:
    """Measures each camera's latency, while the operator moves the arms.

    Stamps that are off give a latency that is narrow and wrong, so what was measured while a clock
    was over its limit is never accepted.
    """

    part: CheckPart = "latency"

    def __init__(self, station: Station, health: Health, applied_ms: Mapping[str, float]) -> None:
        self.subjects = list(applied_ms)
        self.prompt = Prompt(activity="wave", text="Move the arms, as in a task.")
        self._limits_ms = {camera: station.rules.limit("skew", camera) for camera in applied_ms}
        self._health = health
        self._applied_ms = applied_ms
        self._rules = station.rules
        self._began_ns: int | None = None
        self._spoiled: dict[str, str] = {}  # Why each camera's measurement cannot be trusted.

    def restarts(self, now_ns: int) -> bool:
        """Whether the clocks have just recovered, so that the measurement begins again."""
        is_early = self._began_ns is not None and now_ns - self._began_ns < LAST_RESTART_NS
        if self._spoiled and is_early and not self._clock_faults():
            self._spoiled = {}
            return True
        return False

    def update(self, since_ns: int, now_ns: int) -> list[CheckResult] | None:
        self._began_ns = self._began_ns or since_ns
        self._spoiled |= self._clock_faults()
        skews = {camera: self._skew(camera, since_ns) for camera in self.subjects}
        shares = {
            camera: min(
                1, self._limits_ms[camera] * PRECISION_SHARE / max(1e-3, half_width_ms(skew))
            )
            for camera, skew in skews.items()
        }
        waiting = [camera for camera, share in shares.items() if share < 1]
        if (waiting or self._spoiled) and now_ns - self._began_ns < LATENCY_PATIENCE_NS:
            text = f"Move the arms, as in a task, in view of: {', '.join(waiting)}."
            text = next((f"Waiting, since {why}" for why in self._spoiled.values()), text)
            self.prompt = Prompt(activity="wave", text=text, progress=min(shares.values()))
            return None
        return [self._result(camera, skew) for camera, skew in skews.items()]

    def _clock_faults(self) -> dict[str, str]:
        faults: dict[str, str] = {}
        for name, report in self._health.streams.items():
            error_ms, limit_ms = report.clock_error_ms, self._rules.limit("clock", name)
            if error_ms > limit_ms and self._rules.effect("clock", name) == "refuse":
                why = (
                    f"the times of {name} may be {error_ms:.0f} ms off, and the limit is "
                    f"{limit_ms:g} ms. Check its connection and the load on the computer."
                )
                spoils_all = is_state(report.description)
                faults |= {camera: why for camera in self.subjects if spoils_all or camera == name}
        return faults

    def _skew(self, camera: str, since_ns: int) -> Skew:
        monitor = self._health.monitor
        current = monitor and monitor.measuring_since_ns == since_ns
        report = monitor.cameras.get(camera) if monitor and current else None
        return (report and report.in_check) or Skew(reason="no_evidence")

    def _result(self, camera: str, skew: Skew) -> CheckResult:
        limit_ms, spoiled = self._limits_ms[camera], self._spoiled.get(camera)
        if half_width_ms(skew) <= limit_ms and not spoiled:
            return latency_result(camera, skew, self._applied_ms[camera], limit_ms)
        remedy = spoiled or _remedy(skew, limit_ms)
        return CheckResult(
            part="latency",
            subject=camera,
            verdict="fail",
            message=f"The latency of camera {camera} was not found: {remedy}",
            figures={"reason": "clock" if spoiled else skew.reason},
        )


def latency_result(camera: str, skew: Skew, applied_ms: float, limit_ms: float) -> CheckResult:
    """A passed latency check, from the skew that remained with `applied_ms` subtracted."""
    assert skew.skew_ms is not None and skew.interval_ms is not None
    latency_ms, half_ms = round(applied_ms + skew.skew_ms, 2), half_width_ms(skew)
    warning = (
        f"The latency of camera {camera} is known only to ±{half_ms:.1f} ms. "
        "More light, and faster arm motion in its view, would narrow it."
    )
    return CheckResult(
        part="latency",
        subject=camera,
        verdict="pass",
        message=f"Camera {camera} has a latency of {latency_ms:.1f} ±{half_ms:.1f} ms.",
        warning=warning if half_ms > limit_ms * PRECISION_SHARE else None,
        figures={
            "latency_ms": latency_ms,
            "interval_ms": [round(applied_ms + end_ms, 2) for end_ms in skew.interval_ms],
            "followed_arms": list(skew.followed_arms),
        },
    )


def _remedy(skew: Skew, limit_ms: float) -> str:
    if skew.change:
        return "it changed during the check. Give the camera a USB bus of its own, or a new cable."
    match skew.reason:
        case "no_evidence":
            return (
                "no pictures and joints came together on a steady clock. Check that both are "
                "flowing, and that the computer is not overloaded."
            )
        case "still":
            return (
                f"nothing moved in its view. Keep the arms moving where it sees them; {SEES_NONE}"
            )
        case "unexplained":
            return (
                f"its picture does not follow the joints. Point it at a follower arm; {SEES_NONE}"
            )
        case _:
            return (
                f"it is not known to within {limit_ms:g} ms. Move faster and less regularly, "
                "add light, or use the webcam preset."
            )


class ViewStep:
    """Has each fixed camera take the picture that it is watched against until the next check."""

    part: CheckPart = "view"

    def __init__(self, subjects: Sequence[str], health: Health, reference: str) -> None:
        self.subjects = subjects
        self.reference = reference
        self.prompt = Prompt(activity="work", text="Taking reference pictures.")
        self._health = health

    def update(self, since_ns: int, now_ns: int) -> list[CheckResult] | None:
        results = [self._result(camera) for camera in self.subjects]
        if all(r.verdict == "pass" for r in results) or now_ns - since_ns > DEVICES_PATIENCE_NS:
            return results
        return None

    def _result(self, camera: str) -> CheckResult:
        view = self._health.streams[camera].view
        if view is None or view.reference != self.reference or view.reason == "changed":
            message = f"Camera {camera} took no reference picture. Check the camera and the disk."
            return CheckResult(part="view", subject=camera, verdict="unknown", message=message)
        moved = f", {view.moved_px:.1f} px from its last one" if view.moved_px else ""
        warning = (
            f"The background of camera {camera} is too plain to show a bump. Add some texture."
        )
        return CheckResult(
            part="view",
            subject=camera,
            verdict="pass",
            message=f"Camera {camera} has its reference picture{moved}.",
            warning=warning if view.reason == "plain" else None,
            figures={"reference": self.reference, "moved_px": view.moved_px},
        )


class SurveyStep:
    """A step that the surveyor's process carries out, because it is slow or needs pictures."""

    def __init__(self, part: CheckPart, subjects: Sequence[str], health: Health) -> None:
        self.part = part
        self.subjects = subjects
        self.prompt = Prompt(activity="work", text="Getting ready.")
        self._health = health

    def update(self, since_ns: int, now_ns: int) -> list[CheckResult] | None:
        report = self._health.survey
        if report and report.since_ns == since_ns:
            self.prompt = report.prompt or self.prompt
            if report.results is not None:
                return report.results
        if now_ns - since_ns < SURVEY_PATIENCE_NS:
            return None
        message = f"The {self.part} check gave no answer. The daemon's log may say why."
        return [
            CheckResult(part=self.part, subject=subject, verdict="unknown", message=message)
            for subject in ([None] if self.part == "sync" else self.subjects)
        ]


CheckStep = DevicesStep | LatencyStep | ViewStep | SurveyStep
