"""Opening, checking and ending shifts, and logging every change to the rig."""

from collections.abc import Collection, Iterable

from pydantic import JsonValue

from rigd.config.station import Station
from rigd.episode.meta import CheckPart, CheckResult
from rigd.errors import RigdError, did_you_mean
from rigd.shift.announcer import Announcer
from rigd.shift.check_validity import CheckValidity
from rigd.shift.health import Health
from rigd.shift.moment import Moment
from rigd.shift.reports import ViewReport
from rigd.shift.shift_check import ShiftCheck
from rigd.shift.shift_log import (
    Checked,
    Ended,
    Entry,
    HandedOver,
    Instructed,
    Item,
    Revised,
    Rig,
    RigRevision,
    ShiftLog,
    Started,
    differences,
)
from rigd.shift.steps import ViewStep
from rigd.shift.takes import moved_message
from rigd.shift.writer import ShiftWriter

ENDED_BY_A_MOVE: tuple[CheckPart, ...] = ("view", "geometry")
MOVED: dict[str, JsonValue] = {"cause": "moved"}


class Shifts:
    def __init__(
        self,
        station: Station,
        health: Health,
        scribe: ShiftWriter,
        announcer: Announcer,
        past: Iterable[Entry],
    ) -> None:
        self.ledger = ShiftLog()
        for entry in past:
            self.ledger.apply(entry)
        self.standing = CheckValidity(station, self.ledger, health)
        self.ritual: ShiftCheck | None = None  # The latest, running or done.
        self._station = station
        self._health = health
        self._scribe = scribe
        self._announcer = announcer
        self._prompted: object = None
        self._moves: list[str] = []  # Not yet in a revision.

    @property
    def is_checking(self) -> bool:
        return self.ritual is not None and not self.ritual.is_done

    def open_shift(self) -> Started:
        if self.ledger.shift is None:
            raise RigdError("No shift is open. Start one: `rigd shift start --operator NAME`.")
        return self.ledger.shift

    def start(
        self, shift_id: str, operator: str, consent: str | None, held_out: bool, now: Moment
    ) -> None:
        if self.ledger.shift:
            self.end(now)
        started = Started(
            at=now.wall,
            shift=shift_id,
            station=self._station.name,
            operator=operator,
            consent=consent,
            held_out=held_out,
            revision=self.ledger.revision,
        )
        self._write(started)
        self._announcer.say("notice", "The shift has begun.")
        self.check(None, now)

    def hand_over(self, operator: str, consent: str | None, now: Moment) -> None:
        self._write(HandedOver(at=now.wall, operator=operator, consent=consent))
        self._announcer.say("notice", "The shift has been handed over.")

    def instruct(self, task: str | None, now: Moment) -> None:
        if task != self.ledger.task:
            self._write(Instructed(at=now.wall, task=task))

    def end(self, now: Moment) -> None:
        self._write(Ended(at=now.wall))
        self.ritual = None
        self._announcer.say("notice", "The shift has ended.")

    def explain_revision(self, reason: str, now: Moment) -> None:
        revision = self.ledger.revision
        if not (revision and revision.changes):
            raise RigdError("The rig has not changed, so there is nothing to give a reason for.")
        self._write(Revised(at=now.wall, revision=revision.model_copy(update={"reason": reason})))

    def check(self, what: str | None, now: Moment) -> None:
        """A part, a camera or an arm. By default what is outstanding, or else all of it."""
        self.open_shift()
        standing = self.standing
        names = {name for item in standing.required for name in item if name}
        if what == "geometry" and standing.calibration is None:
            raise RigdError("This station has no calibration. Make one first: `rigd calib solve`.")
        if what is not None and what not in names:
            raise RigdError(f"This station's check has no '{what}'. {did_you_mean(what, names)}")
        failing = {("latency", camera) for camera in standing.skew_failures(now.station_ns)}
        everything = not (standing.outstanding(now) or failing)

        def wanted() -> Collection[Item]:
            if what is not None:
                return [item for item in standing.required if what in item]
            due = failing | standing.outstanding(now).keys()
            return [item for item in standing.required if everything or item in due]

        self.ritual = ShiftCheck(self._station, self._health, standing, wanted, now.station_ns)

    def view_of(self, camera: str) -> str | None:
        """A camera that has moved is no longer watched, but stays moved until a check passes."""
        for part in ENDED_BY_A_MOVE:
            checked = self.ledger.checks.get((part, camera))
            if checked and checked.result.figures.get("cause") == MOVED["cause"]:
                return "moved"
        view = self.standing.views().get(camera)
        return view.state if view else None

    def warnings(self, now: Moment) -> list[str]:
        warnings, revision = self.standing.warnings(now), self.ledger.revision
        if self.ledger.shift and revision and revision.changes and not revision.reason:
            warnings.append(
                f"The rig has changed ({'; '.join(revision.changes)}). "
                'Say why: `rigd shift reason "TEXT"`.'
            )
        return warnings

    def update(self, now: Moment) -> None:
        self.standing.update(now.station_ns)
        if self.ritual and not self.ritual.is_done:
            for result in self.ritual.update(now.station_ns):
                self._record(result, now)
                self._announcer.say("notice", result.message)
            step = self.ritual.step
            if isinstance(step, ViewStep):
                self._doubt_lost_views(step.subjects, now)
            if step and self._prompted != (step, step.prompt.activity):
                self._prompted = (step, step.prompt.activity)
                self._announcer.say("prompt", step.prompt.text)
        for camera, view in self.standing.views().items():
            if view.state == "moved":
                self._end_checks_of(camera, view, now)
        known = self._health.streams.keys() >= set(self._station.required_streams)
        if self.ledger.shift and known:
            self._revise(now)

    def _record(self, result: CheckResult, now: Moment) -> None:
        item = (result.part, result.subject)
        previous, last = self.ledger.passed.get(item), self.ledger.checks.get(item)
        is_news = result.figures.get("moved_px") and not (last and last.result.verdict == "fail")
        if is_news and ("geometry", result.subject) not in self.standing.required:
            self._moves.append(f"camera {result.subject} moved")  # While it was not watched.
        stamped = {"checked_at": now.wall, "previous_figures": previous.figures if previous else {}}
        checked = Checked(
            at=now.wall,
            boot_id=now.boot_id,
            uptime_ns=now.uptime_ns,
            fingerprint=self.standing.required.get(item, ""),
            result=result.model_copy(update=stamped),
        )
        self._write(checked)
        if result.part == "latency" and result.subject and result.verdict == "pass":
            self.standing.measured(result.subject, now.station_ns)

    def _doubt_lost_views(self, cameras: Iterable[str], now: Moment) -> None:
        """A new reference would hide a knock so hard that the old one was lost."""
        views = self.standing.views()
        for camera in cameras:
            item: Item = ("geometry", camera)
            checked = self.ledger.checks.get(item) if item in self.standing.required else None
            is_lost = camera in views and views[camera].reason == "changed"
            if is_lost and checked and checked.result.verdict == "pass":
                message = f"Camera {camera} lost its background, and may have moved. Get the board."
                self._record(
                    CheckResult(
                        part="geometry", subject=camera, verdict="unknown", message=message
                    ),
                    now,
                )

    def _end_checks_of(self, camera: str, view: ViewReport, now: Moment) -> None:
        message = moved_message(camera, view)
        for part in ENDED_BY_A_MOVE:
            if (part, camera) in self.standing.required:
                result = CheckResult(
                    part=part, subject=camera, verdict="fail", message=message, figures=MOVED
                )
                self._record(result, now)
        if ("geometry", camera) not in self.standing.required:
            self._moves.append(f"camera {camera} moved")  # No calibration will show it.

    def _revise(self, now: Moment) -> None:
        calibration = self.standing.calibration
        rig = Rig(
            setup=self._station.setup,
            firmware={
                name: firmware
                for name in self._station.required_streams
                if (firmware := self._health.streams[name].description.hardware.firmware)
            },
            calibration=calibration.content_hash if calibration else None,
        )
        last = self.ledger.revision
        changes = (*differences(last.rig, rig), *self._moves) if last else ()
        self._moves.clear()
        if changes or not last:
            revision = RigRevision(number=last.number + 1 if last else 1, rig=rig, changes=changes)
            self._write(Revised(at=now.wall, revision=revision))

    def _write(self, entry: Entry) -> None:
        shift = entry if isinstance(entry, Started) else self.open_shift()
        self.ledger.apply(entry)
        self._scribe.log(shift.shift, entry)
