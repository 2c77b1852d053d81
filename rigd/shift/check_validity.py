"""Which parts of the shift check still hold. Only what changed has to be repeated."""

from collections.abc import Iterable, Mapping
from itertools import starmap

from rigd.config.station import Station, digest
from rigd.episode.meta import CheckPart, CheckResult, Latency
from rigd.shift.health import Health
from rigd.shift.reports import SECOND_NS, Moment, ViewReport
from rigd.shift.shift_log import Checked, CheckItem, ShiftLog
from rigd.timing.results import confirms_latency
from rigd.timing.rig.learned import CameraModel, LearnedCamera
from rigd_calib.model import Calibration
from rigd_drivers.streams import JointStream, SignalStream, Stream

HOUR_NS = 3600 * SECOND_NS
WARN_AHEAD_NS = HOUR_NS // 2
NOT_FINGERPRINTED = {"warnings", "intrinsics", "loop", "limits"}
UNPAIRED = "Its leader and its state share no absolute joint position, by name and unit."


def paired_arms(streams: Iterable[Stream]) -> dict[str, tuple[JointStream, JointStream]]:
    """The arms whose leader can be compared with their follower, in the joints that they share."""
    joints = [stream for stream in streams if isinstance(stream, JointStream)]
    return {
        leader.arm: (leader, state)
        for leader in joints
        if (leader.role, leader.convention) == ("leader", "absolute")
        for state in joints
        if (state.role, state.arm) == ("state", leader.arm)
        and _arm_joints(leader) & _arm_joints(state)
    }


def _arm_joints(stream: JointStream) -> set[tuple[str, str | None]]:
    units = dict(zip(stream.names, stream.units, strict=False))
    return {(name, units.get(name)) for name in stream.names if name not in stream.grippers}


class CheckValidity:
    def __init__(self, station: Station, shift_log: ShiftLog, health: Health) -> None:
        self.calibration: Calibration | None = None
        self.required: dict[CheckItem, str] = {}  # Each with its fingerprint.
        self.rules = station.rules  # With the limits of the task at hand.
        self._station = station
        self._shift_log = shift_log
        self._health = health
        self._fingerprinted: object = None
        self._confirmed_ns: dict[str, int] = {}
        # Read once, as the rest of the station file is.
        self._named_models = "".join(
            f"{arm}={kinematics.model_dump_json() if kinematics else None}"
            for arm, kinematics in sorted(station.named_models().items())
        )

    def update(self) -> None:
        opened = {name: stream.opened_ns for name, stream in self._health.streams.items()}
        if self._fingerprinted != (opened, self.calibration):
            self._fingerprinted = (opened, self.calibration)
            self.required = self._requirements(self._health.descriptions)
        cameras = self._health.monitor.cameras if self._health.monitor else {}
        for camera, report in cameras.items():
            if confirms_latency(report.live, self.rules.limit("skew", camera)):
                self.confirm(camera, report.since_ns)

    def confirm(self, camera: str, since_ns: int) -> None:
        """Note that a camera's latency holds, unless it is reopened after that time."""
        self._confirmed_ns[camera] = max(since_ns, self._confirmed_ns.get(camera, -1))

    def latency(self, camera: str) -> Latency:
        declared_ms = self._station.camera_streams[camera].latency_ms
        opened_ns = self._reopened_ns(camera)
        if declared_ms is not None:
            return Latency(latency_ms=declared_ms, source="declared", opened_ns=opened_ns)
        measured = self._shift_log.measured_latency(camera) if self._station.check.latency else None
        if measured is None:
            return Latency(latency_ms=0, source="off", opened_ns=opened_ns)
        confirmed = self._confirmed_ns.get(camera, -1) >= opened_ns
        return measured.model_copy(update={"confirmed": confirmed, "opened_ns": opened_ns})

    def learned(self) -> dict[str, LearnedCamera]:
        """What each camera's latency was measured with, unless its devices have changed since."""
        return {
            camera: checked.learned
            for item, checked in self._shift_log.passed.items()
            if item in self.required
            and (camera := item[1])
            and checked.learned
            and not self._has_changed(item, checked)
        }

    def models(self) -> dict[str, CameraModel]:
        """Each camera's model from its last check, whatever has changed since."""
        return {
            camera: checked.learned.model
            for (_, camera), checked in self._shift_log.passed.items()
            if camera and checked.learned and checked.learned.model
        }

    def references(self) -> dict[str, str]:
        """The name of the view that each camera is watched against."""
        return {
            result.subject: str(result.figures["reference"])
            for result in (check.result for check in self._current())
            if result.part == "view" and result.verdict == "pass" and result.subject
        }

    def views(self) -> dict[str, ViewReport]:
        views = self._health.views
        return {
            camera: view
            for camera, reference in self.references().items()
            if (view := views.get(camera)) and view.reference == reference
        }

    def outstanding(self, now: Moment) -> dict[CheckItem, str]:
        """What has to be checked before the next take, and why."""
        found = {
            item: self._why_due(item, now) or self._why_outdated(item) for item in self.required
        }
        return {item: reason for item, reason in found.items() if reason}

    def why_outdated(self) -> str | None:
        """Why the check no longer describes the rig. Unlike age, that spoils a take in progress."""
        return next(filter(None, map(self._why_outdated, self.required)), None)

    def warnings(self, now: Moment) -> list[str]:
        checks = self._current()
        warnings = [check.result.warning for check in checks if check.result.warning]
        left_ns = min((self._left_ns(check, now) for check in checks), default=0)
        if 0 < left_ns < WARN_AHEAD_NS:
            minutes = -(-left_ns // (60 * SECOND_NS))
            warnings.append(f"The shift check expires in {minutes} min. Run `rigd shift check`.")
        warnings += filter(None, starmap(self._view_warning, self.views().items()))
        return warnings + [
            f"Camera {camera} or its joints were reopened. Ordinary motion confirms its latency."
            for camera in self._station.camera_streams
            if checks and (latency := self.latency(camera)).followed_arms and not latency.confirmed
        ]

    def results(self) -> tuple[CheckResult, ...]:
        """The check as an episode records it, with the parts that are switched off."""
        settings = self._station.check
        off: list[tuple[CheckPart, str | None, str]] = [
            ("latency", camera, "It is declared." if device.latency_ms is not None else "")
            for camera, device in self._station.camera_streams.items()
            if ("latency", camera) not in self.required
        ]
        off += [
            ("geometry", camera, "It is uncalibrated." if settings.geometry else "")
            for camera in self._station.camera_streams
            if ("geometry", camera) not in self.required
        ]
        off += [] if settings.watch else [("view", None, "")]
        if settings.rest:
            off += [("rest", arm, UNPAIRED) for arm in self._unpaired_arms()]
        else:
            off += [("rest", None, "")]
        return tuple(check.result for check in self._current()) + tuple(
            CheckResult(part=part, subject=subject, verdict="off", message=why or "Switched off.")
            for part, subject, why in off
        )

    def _view_warning(self, camera: str, view: ViewReport) -> str | None:
        is_fixed = self._station.camera_streams[camera].arm is None
        if view.reason == "changed":
            what = "background of camera {} has" if is_fixed else "fingers before camera {} have"
            return (
                f"The {what.format(camera)} changed, so it may have moved, and takes are "
                f"flagged. Look at its mount, and run `rigd shift check {camera}`."
            )
        if view.reason == "plain" and not is_fixed:
            return (
                f"Camera {camera} is not watched for knocks. That needs a model of the rig, which "
                "the latency check learns, or a recorded gripper whose fingers stay put in its "
                "view. Give its arm a `model`, or mount it firmly where the fingers show."
            )
        return None

    def _unpaired_arms(self) -> list[str]:
        led = {
            stream.arm
            for name, stream in self._health.descriptions.items()
            if name in self._station.required_streams
            and isinstance(stream, JointStream)
            and stream.role == "leader"
        }
        return sorted(arm for arm in led if ("rest", arm) not in self.required)

    def _current(self) -> list[Checked]:
        return [
            self._shift_log.checks[item] for item in self.required if item in self._shift_log.checks
        ]

    def _why_due(self, item: CheckItem, now: Moment) -> str | None:
        check = self._shift_log.checks.get(item)
        if check is None:
            return f"The shift check has not covered {_title(item)}. Run `rigd shift check`."
        if check.result.verdict != "pass":
            return f"{check.result.message} Then run `rigd shift check`."
        if check.boot_id != now.boot_id:
            return "The station has rebooted since its shift check. Run `rigd shift check`."
        if self._left_ns(check, now) <= 0:
            return "The shift check has expired. Run `rigd shift check`."
        return None

    def _why_outdated(self, item: CheckItem) -> str | None:
        check = self._shift_log.checks.get(item)
        if check and self._has_changed(item, check):
            return (
                f"A device, setting or calibration behind {_title(item)} has changed since the "
                "shift check. Run `rigd shift check`."
            )
        return None

    def _has_changed(self, item: CheckItem, check: Checked) -> bool:
        known = all(stream in self._health.streams for stream in self._station.required_streams)
        return known and check.fingerprint != self.required[item]

    def _left_ns(self, check: Checked, now: Moment) -> int:
        return check.uptime_ns + round(self._station.check.valid_hours * HOUR_NS) - now.uptime_ns

    def _reopened_ns(self, camera: str) -> int:
        return max(
            (
                stream.opened_ns
                for name, stream in self._health.streams.items()
                if name == camera or is_state(stream.description)
            ),
            default=0,
        )

    def _requirements(self, streams: Mapping[str, Stream]) -> dict[CheckItem, str]:
        station, settings = self._station, self._station.check
        streams = {name: streams[name] for name in station.required_streams if name in streams}
        states = [stream for stream in streams.values() if is_state(stream)]
        required: dict[CheckItem, str] = {("devices", None): ""}
        for camera, device in station.camera_streams.items():
            if settings.latency and device.latency_ms is None:
                timed = [streams.get(camera), *states]
                required["latency", camera] = _fingerprint(timed, self._named_models)
        for camera, device in station.camera_streams.items():
            if settings.watch:
                required["view", camera] = _fingerprint([streams.get(camera)])
            if settings.geometry and self.calibration and camera in self.calibration.cameras:
                carriers = [s for s in states if isinstance(s, JointStream) and s.arm == device.arm]
                geometry = self.calibration.cameras[camera].model_dump_json()
                required["geometry", camera] = _fingerprint(
                    [streams.get(camera), *carriers], geometry
                )
        if settings.sync_event:
            cameras = [streams.get(camera) for camera in station.camera_streams]
            required["sync", None] = _fingerprint([*cameras, *states])
        if settings.rest:
            for arm, pair in paired_arms(streams.values()).items():
                required["rest", arm] = _fingerprint(pair)
        return required


def is_state(stream: Stream) -> bool:
    """Whether pictures are timed against it: an arm's joints, or its flange's pose."""
    if isinstance(stream, SignalStream):
        return bool(stream.role == "state" and stream.arm and stream.rotation)
    return isinstance(stream, JointStream) and stream.role == "state"


def _fingerprint(streams: Iterable[Stream | None], more: str = "") -> str:
    """A hash of what a result depends on, so that a change makes the check due."""
    described = [s.model_dump(mode="json", exclude=NOT_FINGERPRINTED) for s in streams if s]
    return digest([described, more])


def _title(item: CheckItem) -> str:
    part, subject = item
    return {
        "devices": "the devices",
        "sync": "the sync event",
        "rest": f"leader against follower of arm {subject}",
    }.get(part, f"the {part} of camera {subject}")
