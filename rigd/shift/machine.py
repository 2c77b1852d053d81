"""The station's state machine. It is handed the time and the reports, and decides."""

from collections.abc import Iterable, Mapping
from datetime import timedelta

from pydantic_core import to_jsonable_python

from rigd.config.station import Station, digest
from rigd.episode.ids import new_id
from rigd.episode.meta import FailureClass, Meta
from rigd.errors import NoDaemonError, RefusedError, RigdError
from rigd.gates.recording import Outcome, Termination
from rigd.gates.rules import Rules
from rigd.shift.gestures import Action, Gesture
from rigd.shift.health import Health
from rigd.shift.outputs import Announcer, ShiftWriter
from rigd.shift.reports import SECOND_NS, Moment
from rigd.shift.rows_limit import RowsLimit
from rigd.shift.shift_log import ShiftEntry
from rigd.shift.shifts import Consents, Shifts
from rigd.shift.status_types import State
from rigd.shift.takes import Take, Takes
from rigd.shift.tasks import Tasks

STARTING_NS = 4 * SECOND_NS  # After that the daemon is up, even if some devices are silent.
SLIP_NS = SECOND_NS  # A take that a pedal ends sooner was a slow double tap.
OUTCOMES = ("success", "failure")
SLEEP_NS = SECOND_NS // 2  # A smaller gap between the clocks is no suspension.
SPARE_BYTES = 8 << 20  # Of the disk, beyond what filing the take needs.


class StateMachine:
    def __init__(
        self,
        station: Station,
        writer: ShiftWriter,
        past: Iterable[ShiftEntry],
        software: Mapping[str, str],
        now: Moment,
    ) -> None:
        self.station = station
        self.health = Health(station)
        self.announcer = Announcer()
        self.shifts = Shifts(station, self.health, writer, self.announcer, past)
        self.takes = Takes(self.health, self.shifts.log, writer, self.announcer)
        self.consents = Consents(self.shifts.log)
        self.tasks = Tasks(station, self.shifts.log, writer, self.announcer)
        self.state: State = "starting"
        self.reasons: list[str] = []
        self.now = now
        self._writer = writer
        self._software = dict(software)
        self._began_ns = now.station_ns
        self._last_take_id = ""
        self._is_shutting_down = False

    def recover(self, take_ids: Iterable[str], last_take_id: str = "") -> None:
        self._last_take_id = last_take_id
        self.takes.recover(take_ids)
        for take in self.takes.recent:
            self.tasks.await_verdict(take)

    def update(self, now: Moment) -> None:
        earlier, self.now = self.now, now
        if objection := self.consents.objection(now.wall):
            self.interrupt(objection)
            self.shifts.latest_check = None  # A check takes pictures too.
        if self.shifts.log.task_is_erased(self.consents.recalls):
            self.shifts.set_task(None, now)
            self.announcer.say("notice", "The typed task was erased, since its author withdrew.")
        self.shifts.update(now)
        if take := self.takes.current:
            self._watch(take, earlier)
        filing = self.takes.in_phase("closing", "filing")
        self.takes.update(len(self.station.devices) + 1, self.shifts.validity.rules, now.station_ns)
        for take in filing:
            if take.filed:
                self.shifts.slips.take_filed()
        if not self.takes.in_phase("recording", "closing"):
            self.shifts.retime({take.span.id: take.told_saved for take in self.takes.recent}, now)
        self._update_state()

    def start_shift(self, operator: str, consent: str | None, held_out: bool = False) -> None:
        self._require_between_takes()
        self.consents.require(operator, consent, self.now.wall)
        shift_id = new_id(self.now.wall, after=self.shifts.log.last_shift_id)
        held_out = held_out or self.tasks.holds_out(shift_id)
        self.shifts.start(shift_id, operator, consent, held_out, self.now)
        self._update_state()

    def check(self, what: str | None) -> None:
        self._require_between_takes()
        self._require_consent()
        self.shifts.check(what, self.now)
        self._update_state()

    def hand_over(self, operator: str, consent: str | None) -> None:
        self._require_between_takes()
        self.consents.require(operator, consent, self.now.wall)
        self.shifts.hand_over(operator, consent, self.now)
        self._update_state()

    def end_shift(self) -> None:
        self._require_between_takes()
        self.shifts.end(self.now)
        self._update_state()

    def choose_card(self, card_id: str) -> None:
        self._require_between_takes()
        self.tasks.choose(card_id)
        self.set_task(None)

    def set_task(self, task: str | None) -> None:
        self._require_between_takes()
        self.shifts.set_task(task, self.now)
        self._update_state()

    def start(
        self, task: str | None = None, duration_s: float | None = None, time_ns: int | None = None
    ) -> str:
        self._require_between_takes()
        self.shifts.open_shift()
        if self.state == "checking":
            raise RigdError("The shift check is running. Finish it first; see `rigd status`.")
        if self.state == "blocked":
            raise RefusedError(f"Recording is blocked. {' '.join(self.reasons)}")
        self.takes.require_room()
        if task is not None:
            self.set_task(task)
        meta = self._meta(time_ns or self.now.station_ns)
        self._writer.begin_take(meta, self.shifts.validity.calibration)
        self.takes.begin(meta, round((duration_s or self.tasks.time_limit_s) * SECOND_NS))
        self._update_state()
        return meta.id

    def mark(self, text: str, time_ns: int | None = None) -> None:
        self.takes.mark(text, time_ns or self.now.station_ns)

    def stop(
        self,
        termination: Termination,
        outcome: Outcome | None = None,
        failure_class: FailureClass | None = None,
        time_ns: int | None = None,
        cause: str = "Stopped.",
    ) -> str:
        """End the take, and return its ID. `cause` is announced if it gets no outcome."""
        take, stop_ns = self.takes.require_current(), time_ns or self.now.station_ns
        outdated = self.shifts.validity.why_outdated()
        self._writer.amend_take(take.span.id, {"check_problem": outdated})
        self.takes.stop(take, stop_ns, termination, outcome, failure_class, cause)
        self.tasks.stopped(take)
        self._update_state()
        return take.span.id

    def interrupt(self, cause: str, time_ns: int | None = None) -> None:
        if take := self.takes.current:
            self.takes.lose(take, cause)
            self._writer.amend_take(take.span.id, {"interruption": cause})
            self.stop("interrupted", time_ns=time_ns)

    def shut_down(self) -> None:
        self._is_shutting_down = True
        self.interrupt("The daemon was stopped.")

    def _relabel_last(self, outcome: Outcome | None) -> None:
        """Relabel the operator's last take. With no outcome, success and failure swap."""
        self._require_consent()  # A label names its author.
        take = self.takes.last_stopped
        if take is None:
            raise RigdError("There is no take of yours to relabel here. Use `rigd label`.")
        other: Outcome = "failure" if take.outcome == "success" else "success"
        self.takes.relabel(take, outcome or other, self.shifts.open_shift().operator)

    def do_gesture(self, gesture: Gesture) -> None:
        """Carry out a pedal's gesture. An error is announced, since a pedal has no screen."""
        take, action = self.takes.current, gesture.action
        is_slip = take and gesture.time_ns - take.span.start_ns < SLIP_NS
        try:
            self.do_action("discard" if is_slip and action in OUTCOMES else action, gesture.time_ns)
        except RigdError as error:
            self.announcer.say("blocked", str(error))

    def do_action(self, action: Action, time_ns: int | None = None) -> None:
        """Carry out the action of a pedal or a key."""
        match action:
            case "start" if self.is_check_due:
                self.check(None)
            case "start":
                self.start(time_ns=time_ns)
            case "success" | "failure" if self.takes.awaits_label:
                self._relabel_last(action)
            case "success" | "failure":
                self.stop("operator", action, time_ns=time_ns)
            case "discard":
                self.stop("discarded", time_ns=time_ns)
            case "mark":
                self.mark("", time_ns)
            case "flip":
                self._relabel_last(None)
            case "fail_last":
                self._relabel_last("failure")

    @property
    def is_check_due(self) -> bool:
        return self.state == "blocked" and not self._blockers()

    def _blockers(self) -> list[str]:
        """What blocks recording and no check mends, such as a missing device or a full disk."""
        objection = self.consents.objection(self.now.wall)
        return [*filter(None, [objection]), *self.health.problems(self.now.station_ns)]

    def _watch(self, take: Take, earlier: Moment) -> None:
        """End the take in progress, or call it lost, if it cannot go on."""
        now_ns, validity = self.now.station_ns, self.shifts.validity
        end_ns = take.span.start_ns + take.time_limit_ns
        elapsed_s = (now_ns - take.span.start_ns) / SECOND_NS
        if self.now.slept_ns - earlier.slept_ns > SLEEP_NS:
            self.interrupt("The machine was suspended.", earlier.station_ns)
        elif self.health.free_bytes < 2 * self.health.journal_bytes + SPARE_BYTES:
            # Filing makes two more copies of the pictures: the videos, and the episode's file.
            self.interrupt("The disk is nearly full. Free some space.")
        elif now_ns >= end_ns:
            self.stop("time_limit", time_ns=end_ns, cause="Time is up.")
        elif full := RowsLimit(self.station, self.health, now_ns).why_reached(elapsed_s):
            self.stop("time_limit", cause=full)
        elif validity.rules.effect("shift_check") == "refuse" and (why := validity.why_outdated()):
            self.takes.lose(take, why)

    def _update_state(self) -> None:
        was, now_ns, validity = self.state, self.now.station_ns, self.shifts.validity
        self.reasons = []
        self.tasks.update(self.takes.current is not None)
        validity.rules = Rules(self.station.preset, self.station.gates, self.tasks.gates)
        if was == "starting" and not self._is_up():
            return
        if self.takes.current:
            self.state = "recording"
        elif self.shifts.log.shift is None:
            self.state = "idle"
        elif self.shifts.is_checking:
            self.state = "checking"
        else:
            checks = [*validity.outstanding(self.now).values()][:1]
            failures = self.shifts.slips.failures(now_ns)
            self.reasons = [*self._blockers(), *checks, *failures]
            self.state = "blocked" if self.reasons else "ready"
        if self.state == "blocked" and was != "blocked":
            self.announcer.say("blocked", self.reasons[0])
        elif self.state == "ready" and was not in ("ready", "recording"):
            self.announcer.say("ready", "Ready to record.")

    def _is_up(self) -> bool:
        waited = self.now.station_ns - self._began_ns > STARTING_NS
        heard = self.health.devices.keys() >= self.station.devices.keys()
        flowing = not self.health.capture_problems(self.now.station_ns)
        has_reports = bool(self.health.monitor and self.health.finalizer)
        return has_reports and (flowing or (waited and heard))

    def _require_between_takes(self) -> None:
        if self.state == "starting":
            raise RigdError("The daemon is still starting. Wait for `rigd status` to say idle.")
        if self._is_shutting_down:
            raise NoDaemonError("The daemon is stopping. Start it again: `rigd run`.")
        if self.takes.current:
            raise RigdError(
                "A take is being recorded. End it first: "
                "`rigd stop --success`, `--failure` or `--discard`."
            )

    def _require_consent(self) -> None:
        shift = self.shifts.open_shift()
        self.consents.require(shift.operator, shift.consent, self.now.wall)

    def _meta(self, start_ns: int) -> Meta:
        shift, validity = self.shifts.open_shift(), self.shifts.validity
        revision, finalizer = self.shifts.log.revision, self.health.finalizer
        ago = timedelta(microseconds=(self.now.station_ns - start_ns) // 1000)
        started_at = self.now.wall - ago
        self._last_take_id = new_id(started_at, after=self._last_take_id)
        configuration = self.station.model_dump(mode="json")
        return Meta(
            **dict(self.tasks.assignment(shift.held_out)),
            id=self._last_take_id,
            start_ns=start_ns,
            stop_ns=start_ns,
            boot_id=self.now.boot_id,
            started_at=started_at,
            station=self.station.name,
            rig_revision=revision.number if revision else 1,
            shift=shift.shift,
            operator=shift.operator,
            consent=shift.consent,
            required_streams=self.station.required_streams,
            latencies={camera: validity.latency(camera) for camera in self.station.camera_streams},
            learned=validity.learned(),
            calibrated=validity.calibration is not None,
            check=validity.results(),
            host_clock=finalizer.host_clock if finalizer else {},
            configuration=configuration,
            configuration_sha256=digest(configuration),
            task_gates=to_jsonable_python(self.tasks.gates, exclude_none=True),
            software=self._software,
        )
