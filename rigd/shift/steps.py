"""The steps of the shift check. Each is polled until it gives its results."""

from collections.abc import Sequence

from rigd.config.station import Station
from rigd.episode.meta import CheckPart, CheckResult
from rigd.shift.check_validity import is_state
from rigd.shift.health import GB, Health
from rigd.shift.latency_step import LatencyStep
from rigd.shift.reports import SECOND_NS, Prompt
from rigd_drivers.streams import CameraStream, DepthStream

DEVICES_PATIENCE_NS = 15 * SECOND_NS
SURVEY_PATIENCE_NS = 300 * SECOND_NS  # A survey keeps its own time; this is for one that hangs.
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


class ViewStep:
    """Has each camera take the view that it is watched against until the next check."""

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
        view = self._health.views.get(camera)
        if view is None or view.reference != self.reference or view.reason == "changed":
            message = f"Camera {camera} took no reference picture. Check the camera and the disk."
            return CheckResult(part="view", subject=camera, verdict="unknown", message=message)
        if self._health.monitor and camera in self._health.monitor.views:
            turned = f" It has turned by {view.moved_deg:.1f}°." if view.moved_deg else ""
            return CheckResult(
                part="view",
                subject=camera,
                verdict="pass",
                message=f"Camera {camera} is watched for knocks from here on.{turned}",
                figures={"reference": self.reference, "moved_deg": view.moved_deg},
            )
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
