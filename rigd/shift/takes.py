"""Follows each take as it is recorded, closed by the workers, and filed by the finalizer."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Literal

from rigd.episode.ids import time_of
from rigd.episode.meta import FailureClass, Labels, Meta
from rigd.episode.records import MarkFields, MetaChanges, TakeSpan, incident_record
from rigd.errors import RefusedError, RigdError
from rigd.gates.recording import Incident, Outcome, Termination
from rigd.gates.rules import Rules
from rigd.gates.verdict import Verdict
from rigd.shift.gestures import how_to_restore
from rigd.shift.health import Health
from rigd.shift.outputs import Announcer, ShiftWriter
from rigd.shift.reports import SECOND_NS, FiledTake, ViewReport, filed_take
from rigd.shift.shift_log import ShiftLog
from rigd.store.log import Entry
from rigd.store.state import current_state

CLOSING_PATIENCE_NS = 10 * SECOND_NS
KEPT_TAKES = 20
MAX_CLOSING_TAKES = 16  # Each holds an encoder open.
MAX_MARKS = 1000


@dataclass
class Take:
    span: TakeSpan
    meta: Meta | None = None  # None for one that an earlier daemon left.
    time_limit_ns: int = 0
    phase: Literal["recording", "closing", "filing", "filed"] = "recording"
    outcome: Outcome | None = None
    termination: Termination | None = None
    marks: list[MarkFields] = field(default_factory=list)
    bumps: dict[tuple[str, str], Incident] = field(default_factory=dict)  # By camera and kind.
    lost: str | None = None
    problem: str | None = None  # Why it could not be filed so far.
    crashes: int = 0  # Of the finalizer, while filing it.
    retry_ns: int = 0
    filed: FiledTake | None = None
    told_saved: bool | None = None  # The verdict as it was announced.
    history: Sequence[Entry] = ()  # The entries of the label logs that it reflects.


class Takes:
    def __init__(
        self, health: Health, shift_log: ShiftLog, writer: ShiftWriter, announcer: Announcer
    ) -> None:
        self.recent: list[Take] = []  # Oldest first.
        self._health = health
        self._shift_log = shift_log
        self._writer = writer
        self._announcer = announcer

    @property
    def current(self) -> Take | None:
        return next((take for take in self.recent if take.phase == "recording"), None)

    @property
    def last_stopped(self) -> Take | None:
        """The last take that was stopped, if it is the present operator's, in the open shift."""
        stopped = [take for take in self.recent if take.meta and take.phase != "recording"]
        meta, shift = stopped[-1].meta if stopped else None, self._shift_log.shift
        is_own = meta and shift and (meta.shift, meta.operator) == (shift.shift, shift.operator)
        return stopped[-1] if is_own else None

    @property
    def awaits_label(self) -> bool:
        """Whether a limit ended the last take, and nobody has yet said how it went."""
        last = None if self.current else self.last_stopped
        return last is not None and last.termination == "time_limit" and last.outcome is None

    def in_phase(self, *phases: str) -> list[Take]:
        return [take for take in self.recent if take.phase in phases]

    def recover(self, take_ids: Iterable[str]) -> None:
        self.recent += [Take(TakeSpan(take_id, 0, 0), phase="filing") for take_id in take_ids]

    def require_current(self) -> Take:
        if self.current is None:
            raise RigdError("No take is being recorded. Begin one first: `rigd start`.")
        return self.current

    def require_room(self) -> None:
        if len(self.in_phase("closing")) >= MAX_CLOSING_TAKES:
            raise RefusedError(f"{MAX_CLOSING_TAKES} takes are still being closed. Wait a second.")

    def begin(self, meta: Meta, time_limit_ns: int) -> None:
        for take in self.in_phase("filed")[:-KEPT_TAKES]:
            self.recent.remove(take)
        self.recent.append(Take(TakeSpan(meta.id, meta.start_ns), meta, time_limit_ns))
        self._announcer.say("start", "Recording.", meta.id)

    def mark(self, text: str, time_ns: int) -> None:
        take = self.require_current()
        if len(take.marks) >= MAX_MARKS:
            raise RigdError(f"A take may have {MAX_MARKS} marks. Mark less often.")
        take.marks.append({"time_ns": time_ns, "text": text})
        self._writer.amend_take(take.span.id, {"marks": list(take.marks)})
        self._announcer.say("notice", "Marked.", take.span.id)

    def stop(
        self,
        take: Take,
        time_ns: int,
        termination: Termination,
        outcome: Outcome | None,
        failure_class: FailureClass | None,
        cause: str,
    ) -> None:
        stop_ns = max(time_ns, take.span.start_ns)
        take.span = replace(take.span, stop_ns=stop_ns)
        take.phase, take.outcome, take.termination = "closing", outcome, termination
        ending: MetaChanges = {
            "stop_ns": stop_ns,
            "termination": termination,
            "outcome": outcome,
            "failure_class": failure_class,
        }
        self._writer.amend_take(take.span.id, ending)
        say = partial(self._announcer.say, episode=take.span.id)
        if outcome:
            say(outcome, f"Stopped, as a {outcome}.")
        elif termination == "discarded":
            say("discard", "Discarded.")
        elif termination == "interrupted":
            say("stop", "The take was interrupted.")
        else:
            say("stop", f"{cause} This take has no outcome yet: label it.")

    def relabel(self, take: Take, outcome: Outcome, by: str) -> None:
        take.outcome = outcome
        self._writer.label(take.span.id, Labels(outcome=outcome), by)
        self._announcer.say(outcome, f"The last take is now a {outcome}.", take.span.id)

    def follow_labels(self, histories: Mapping[str, Sequence[Entry]]) -> None:
        """Bring filed takes up to date with the labels, restorations and rejudgements since."""
        for take in self.recent:
            if take.filed and (history := histories.get(take.span.id, ())) != take.history:
                known = {"outcome": take.outcome, "termination": take.termination}
                meta = known | {"started_at": time_of(take.span.id).isoformat()}
                verdict = Verdict(saved=take.filed["saved"], gates=())
                state = current_state(meta, verdict, None, history)
                take.outcome, take.termination = state.meta["outcome"], state.meta["termination"]
                take.history = history
                if state.rejudgements:
                    self._revise(take, filed_take(take.filed["path"], state.verdict))

    def _revise(self, take: Take, filed: FiledTake) -> None:
        """Take a later verdict. A knock's is announced, as a slip's is with the new latency."""
        if take.filed and take.filed["saved"] and filed["gate"] == "camera_moved":
            text = f"A take that was saved is now refused. {filed['reason']}"
            self._announcer.say("refused", text, take.span.id)
        take.filed = filed

    def lose(self, take: Take, reason: str) -> None:
        """Tell the operator that the take is lost. They give up on hearing it, so it is refused."""
        if take.lost is None:
            take.lost = reason
            self._writer.amend_take(take.span.id, {"lost": reason})
            self._announcer.say("lost", f"Stop: this take is lost. {reason}", take.span.id)

    def update(self, writers: int, rules: Rules, now_ns: int) -> None:
        """Advance each take by the latest reports. `writers` child processes journal each one."""
        health = self._health
        closed = [report.finished for report in health.devices.values()]
        closed += [health.monitor.finished] if health.monitor else []
        for take in self.in_phase("recording", "closing"):
            causes = [finished[take.span.id] for finished in closed if take.span.id in finished]
            is_closed = self._note_bumps(take, rules) and len(causes) >= writers
            if take.phase == "recording":
                alarm = health.monitor.lost.get(take.span.id) if health.monitor else None
                for reason in filter(None, [*causes, *health.losses(rules, now_ns), alarm]):
                    self.lose(take, reason)
            elif is_closed or take.span.is_past(now_ns - CLOSING_PATIENCE_NS):
                if cause := next(filter(None, causes), None):
                    self._writer.amend_take(take.span.id, {"interruption": cause})
                self._writer.end_take(take.span.id)
                take.phase = "filing"
        for take in self.in_phase("filing"):
            if health.finalizer and take.span.id in health.finalizer.filed:
                self._file(take, health.finalizer.filed[take.span.id])
            elif health.finalizer and (problem := health.finalizer.problems.get(take.span.id)):
                self._report_delay(take, problem)
            elif take.span.id == health.died_filing:
                self._retry_later(take, now_ns)
        health.died_filing = None

    def _retry_later(self, take: Take, now_ns: int) -> None:
        """Put off a take that keeps killing the finalizer, so that others get their verdicts."""
        take.crashes += 1
        if take.crashes > 1:
            take.retry_ns = now_ns + 4**take.crashes * SECOND_NS // 2
            self._report_delay(
                take,
                f"Filing take {take.span.id} keeps ending its process. Its journal is kept. "
                "Check the free memory, and the daemon's log.",
            )

    def _report_delay(self, take: Take, problem: str) -> None:
        if take.problem is None:
            self._announcer.say("blocked", problem, take.span.id)
        take.problem = problem

    def _note_bumps(self, take: Take, rules: Rules) -> bool:
        """Journal camera bumps. Returns False while a shake may yet prove to be a move."""
        is_settled = True
        for camera, view in self._health.views.items():
            bump = _bump(camera, view, take.span.start_ns)
            if not bump or take.span.is_past(view.since_ns or 0):
                continue
            is_settled &= view.state != "shaken"
            if (camera, view.state) not in take.bumps:
                take.bumps[camera, view.state] = bump
                incidents = [incident_record(each)["incident"] for each in take.bumps.values()]
                self._writer.amend_take(take.span.id, {"incidents": incidents})
                refuses = view.state == "moved" and rules.effect("camera_moved", camera) == "refuse"
                if refuses and take.phase == "recording":
                    self.lose(take, bump.message)
        return is_settled

    def _file(self, take: Take, filed: FiledTake | None) -> None:
        take_id, take.phase, take.filed = take.span.id, "filed", filed
        take.told_saved = filed["saved"] if filed else None
        if filed is None:
            self.recent.remove(take)
        elif filed["saved"]:
            self._announcer.say("saved", "Saved.", take_id)
        elif take.termination == "discarded":
            self._announcer.say("notice", f"Discarded. {how_to_restore(take_id)}", take_id)
        else:
            self._announcer.say("refused", f"Refused. {filed['reason']}", take_id)


def _bump(camera: str, view: ViewReport, start_ns: int) -> Incident | None:
    time_ns = max(view.since_ns or 0, start_ns)
    if view.state == "moved":
        return Incident(time_ns, camera, "moved", moved_message(camera, view))
    if view.state == "shaken":
        message = f"Camera {camera} shook. Check that its mount is tight."
    elif view.reason == "changed":
        message = (
            f"Camera {camera} no longer sees what it is watched by, so it may have been knocked. "
            f"Check its mount, and run `rigd shift check {camera}`."
        )
    else:
        return None
    return Incident(time_ns, camera, "shaken", message)


def moved_message(camera: str, view: ViewReport) -> str:
    size = f"{view.turn_deg:.1f}°" if view.turn_deg else f"{view.shift_px or 0:.1f} px"
    return f"Camera {camera} has moved by {size}. Make its mount firm."
