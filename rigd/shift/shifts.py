"""Opens, checks and ends shifts, logs every change to the rig, and checks operators' consents."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from datetime import datetime

from pydantic import JsonValue

from rigd.config.station import Station
from rigd.episode.meta import CheckPart, CheckResult
from rigd.episode.records import LateIncident
from rigd.errors import RefusedError, RigdError, did_you_mean
from rigd.gates.recording import Incident
from rigd.shift.check_validity import CheckValidity
from rigd.shift.health import Health
from rigd.shift.outputs import Announcer, ShiftWriter
from rigd.shift.reports import Moment, ViewReport
from rigd.shift.shift_check import ShiftCheck
from rigd.shift.shift_log import (
    Checked,
    CheckItem,
    Ended,
    HandedOver,
    Instructed,
    Revised,
    Rig,
    RigRevision,
    ShiftEntry,
    ShiftLog,
    Started,
    rig_changes,
)
from rigd.shift.slips import Slips
from rigd.shift.steps import ViewStep
from rigd.shift.takes import moved_message
from rigd.store.recalls import Recall, check_consent, stand_in
from rigd.timing.rig.learned import LearnedCamera

ENDED_BY_A_MOVE: tuple[CheckPart, ...] = ("view", "geometry")
MOVED: dict[str, JsonValue] = {"cause": "moved"}
WITHDRAWN = (
    "The operator's consent was withdrawn. Hand the shift over, or give a new reference: "
    "`rigd shift operator NAME --consent REFERENCE`."
)


class Shifts:
    def __init__(
        self,
        station: Station,
        health: Health,
        writer: ShiftWriter,
        announcer: Announcer,
        past: Iterable[ShiftEntry],
    ) -> None:
        self.log = ShiftLog()
        for entry in past:
            self.log.apply(entry)
        self.validity = CheckValidity(station, self.log, health)
        self.slips = Slips(health, self.log, self.validity)
        self.latest_check: ShiftCheck | None = None  # The latest, running or done.
        self._station = station
        self._health = health
        self._writer = writer
        self._announcer = announcer
        self._prompted: object = None
        self._moves: list[str] = []  # Not yet in a revision.

    @property
    def is_checking(self) -> bool:
        return self.latest_check is not None and not self.latest_check.is_done

    def open_shift(self) -> Started:
        if self.log.shift is None:
            raise RigdError("No shift is open. Start one: `rigd shift start --operator NAME`.")
        return self.log.shift

    def start(
        self, shift_id: str, operator: str, consent: str | None, held_out: bool, now: Moment
    ) -> None:
        if self.log.shift:
            self.end(now)
        started = Started(
            at=now.wall,
            shift=shift_id,
            station=self._station.name,
            operator=operator,
            consent=consent,
            held_out=held_out,
            revision=self.log.revision,
        )
        self._write(started)
        self._announcer.say("notice", "The shift has begun.")
        self.check(None, now)

    def hand_over(self, operator: str, consent: str | None, now: Moment) -> None:
        self._write(HandedOver(at=now.wall, operator=operator, consent=consent))
        self._announcer.say("notice", "The shift has been handed over.")

    def set_task(self, task: str | None, now: Moment) -> None:
        if task != self.log.task:
            self._write(Instructed(at=now.wall, task=task))

    def end(self, now: Moment) -> None:
        self._write(Ended(at=now.wall))
        self.latest_check = None
        self._announcer.say("notice", "The shift has ended.")

    def explain_revision(self, reason: str, now: Moment) -> None:
        revision = self.log.revision
        if not (revision and revision.changes):
            raise RigdError("The rig has not changed, so there is nothing to give a reason for.")
        self._write(Revised(at=now.wall, revision=revision.model_copy(update={"reason": reason})))

    def check(self, what: str | None, now: Moment) -> None:
        """Begin to check a part, a camera or an arm. By default what is due, or else everything."""
        self.open_shift()
        validity = self.validity
        names = {name for item in validity.required for name in item if name}
        if what == "geometry" and validity.calibration is None:
            raise RigdError("This station has no calibration. Make one first: `rigd calib solve`.")
        if what is not None and what not in names:
            raise RigdError(f"This station's check has no '{what}'. {did_you_mean(what, names)}")
        failing = {("latency", camera) for camera in self.slips.slipped(now.station_ns)}
        everything = not (validity.outstanding(now) or failing)

        def wanted() -> Collection[CheckItem]:
            if what is not None:
                return [item for item in validity.required if what in item]
            due = failing | validity.outstanding(now).keys()
            return [item for item in validity.required if everything or item in due]

        self.latest_check = ShiftCheck(
            self._station, self._health, validity, wanted, now.station_ns
        )

    def view_of(self, camera: str) -> str | None:
        """A camera's view state. One that has moved stays "moved" until a check passes."""
        for part in ENDED_BY_A_MOVE:
            checked = self.log.checks.get((part, camera))
            if checked and checked.result.figures.get("cause") == MOVED["cause"]:
                return "moved"
        view = self.validity.views().get(camera)
        return view.state if view else None

    def late_moves(self) -> Iterator[LateIncident]:
        """The moves that no check has followed yet, for takes that were filed before the proof."""
        for (part, camera), checked in self.log.checks.items():
            figures = checked.result.figures
            since_ns, found_ns = figures.get("since_ns"), figures.get("found_ns")
            if part == "view" and isinstance(since_ns, int) and isinstance(found_ns, int):
                incident = Incident(since_ns, camera, "moved", checked.result.message)
                yield LateIncident(incident, found_ns, checked.boot_id)

    def warnings(self, now: Moment) -> list[str]:
        warnings = self.slips.warnings(now.station_ns) + self.validity.warnings(now)
        revision = self.log.revision
        if self.log.shift and revision and revision.changes and not revision.reason:
            warnings.append(
                f"The rig has changed ({'; '.join(revision.changes)}). "
                'Say why: `rigd shift reason "TEXT"`.'
            )
        return warnings

    def update(self, now: Moment) -> None:
        self.validity.update()
        self.slips.update(now.station_ns)
        if self.latest_check and not self.latest_check.is_done:
            for result in self.latest_check.update(now.station_ns):
                self._record(result, now)
                self._announcer.say("notice", result.message)
            step = self.latest_check.step
            if isinstance(step, ViewStep):
                self._void_geometry_of_lost_views(step.subjects, now)
            if step and self._prompted != (step, step.prompt.activity):
                self._prompted = (step, step.prompt.activity)
                self._announcer.say("prompt", step.prompt.text)
        for camera, view in self.validity.views().items():
            if view.state == "moved":
                self._end_checks_of(camera, view, now)
        known = self._health.streams.keys() >= set(self._station.required_streams)
        if self.log.shift and known:
            self._revise(now)

    def retime(self, told: Mapping[str, bool | None], now: Moment) -> None:
        """Take each latency that takes have measured again. No take may be open."""
        for entry in [] if self.is_checking else self.slips.retimed(told, now):
            self._write(entry)
            self.slips.measured(entry.camera, now.station_ns, entry.message)
            self._announcer.say("corrected", entry.message)

    def _record(self, result: CheckResult, now: Moment) -> None:
        item = (result.part, result.subject)
        previous, last = self.log.passed.get(item), self.log.checks.get(item)
        has_moved = result.part == "view" and any(
            map(result.figures.get, ("moved_px", "moved_deg"))
        )
        is_news = has_moved and not (last and last.result.verdict == "fail")
        if is_news and ("geometry", result.subject) not in self.validity.required:
            self._moves.append(f"camera {result.subject} moved")  # While it was not watched.
        earlier = previous.result.figures if previous else {}
        stamped = {"checked_at": now.wall, "previous_figures": earlier}
        is_timed = result.part == "latency" and result.verdict == "pass"
        checked = Checked(
            at=now.wall,
            boot_id=now.boot_id,
            uptime_ns=now.uptime_ns,
            fingerprint=self.validity.required.get(item, ""),
            result=result.model_copy(update=stamped),
            learned=self._learned_in_check(result.subject) if is_timed else None,
        )
        self._write(checked)
        if is_timed and result.subject:
            self.slips.measured(result.subject, now.station_ns)
        if result.subject and is_news:
            self._void_old_model(result.subject, now)
        elif result.subject and result.figures.get("cause") == MOVED["cause"]:
            self._void_model(result.subject, result.message, now)

    def _learned_in_check(self, camera: str | None) -> LearnedCamera | None:
        check = self.latest_check
        return check.learned.get(camera) if check and camera and not check.is_done else None

    def _void_old_model(self, camera: str, now: Moment) -> None:
        if not self._learned_in_check(camera):
            text = f"Camera {camera} may have moved, so the rig has to be learned again."
            self._void_model(camera, text, now)

    def _void_model(self, camera: str, text: str, now: Moment) -> None:
        """Make a camera's latency due if it has a model, since that holds its pose."""
        learned = self.validity.learned().get(camera)
        checked = self.log.checks.get(("latency", camera))
        if learned and learned.model and checked and checked.result.verdict == "pass":
            void = CheckResult(part="latency", subject=camera, verdict="unknown", message=text)
            self._record(void, now)

    def _void_geometry_of_lost_views(self, cameras: Iterable[str], now: Moment) -> None:
        """Have the poses of cameras that have lost their background checked again.

        A new reference would otherwise hide a knock so hard that the old one was lost.
        """
        views = self.validity.views()
        for camera in cameras:
            item: CheckItem = ("geometry", camera)
            checked = self.log.checks.get(item) if item in self.validity.required else None
            is_lost = camera in views and views[camera].reason == "changed"
            if is_lost:
                self._void_old_model(camera, now)
            if is_lost and checked and checked.result.verdict == "pass":
                text = f"Camera {camera} lost its background, and may have moved. Get the board."
                lost = CheckResult(part="geometry", subject=camera, verdict="unknown", message=text)
                self._record(lost, now)

    def _end_checks_of(self, camera: str, view: ViewReport, now: Moment) -> None:
        message = moved_message(camera, view)
        figures = MOVED | {"since_ns": view.since_ns, "found_ns": now.station_ns}
        for part in ENDED_BY_A_MOVE:
            if (part, camera) in self.validity.required:
                result = CheckResult(
                    part=part, subject=camera, verdict="fail", message=message, figures=figures
                )
                self._record(result, now)
        if ("geometry", camera) not in self.validity.required:
            self._moves.append(f"camera {camera} moved")  # No calibration will show it.

    def _revise(self, now: Moment) -> None:
        """Log a new rig revision if the rig has changed."""
        calibration = self.validity.calibration
        rig = Rig(
            setup=self._station.setup,
            firmware={
                name: firmware
                for name in self._station.required_streams
                if (firmware := self._health.streams[name].description.hardware.firmware)
            },
            calibration=calibration.content_hash if calibration else None,
        )
        last = self.log.revision
        changes = (*rig_changes(last.rig, rig), *self._moves) if last else ()
        self._moves.clear()
        if changes or not last:
            revision = RigRevision(number=last.number + 1 if last else 1, rig=rig, changes=changes)
            self._write(Revised(at=now.wall, revision=revision))

    def _write(self, entry: ShiftEntry) -> None:
        shift = entry if isinstance(entry, Started) else self.open_shift()
        self.log.apply(entry)
        self._writer.log(shift.shift, entry)


class Consents:
    """Checks operators' consents against the recalls in force."""

    def __init__(self, shift_log: ShiftLog) -> None:
        self.recalls: Sequence[Recall] = ()
        self.problem: str | None = None  # Why the recalls cannot be read.
        self._shift_log = shift_log

    def require(self, operator: str, consent: str | None, now: datetime) -> None:
        """Refuse a withdrawn consent. An operator who gives none is held to their last one."""
        references = [consent] if consent else self._implied(operator)
        if references and self.problem:
            raise RefusedError(f"The operator's consent cannot be checked. {self.problem}")
        try:
            for reference in references:
                check_consent(self.recalls, reference, now)
        except RefusedError as error:
            whose = "" if consent else "This operator's last consent no longer holds. "
            raise RefusedError(f"{whose}{error}") from None

    def objection(self, now: datetime) -> str | None:
        """Why the open shift's operator may not be recorded. It is logged, so it has no names."""
        try:
            if shift := self._shift_log.shift:
                self.require(shift.operator, shift.consent, now)
        except RefusedError:
            return self.problem or WITHDRAWN
        return None

    def _implied(self, operator: str) -> list[str]:
        recalled = [recall.consent for recall in self.recalls if recall.is_also(operator)]
        return list(filter(None, [self._shift_log.consents.get(stand_in(operator)), *recalled]))
