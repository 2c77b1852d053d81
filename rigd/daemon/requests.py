"""The commands on the control socket, each with what it asks of the state machine."""

from abc import abstractmethod
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, TypeAdapter

from rigd.episode.meta import FailureClass
from rigd.errors import RigdError
from rigd.gates.recording import Outcome
from rigd.shift.gestures import Action
from rigd.shift.machine import Machine
from rigd.shift.status import status_of

MAX_MARK_CHARACTERS = 1000


def _not_blank(text: str) -> str:
    if not text.strip():
        raise ValueError("it may not be empty")
    return text


Text = Annotated[str, AfterValidator(_not_blank)]


class Request(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    @abstractmethod
    def carry_out(self, machine: Machine) -> dict[str, Any]: ...


class Status(Request):
    command: Literal["status"]

    def carry_out(self, machine: Machine) -> dict[str, Any]:
        return status_of(machine)


class StartShift(Request):
    command: Literal["start_shift"]
    operator: Text
    consent: Text | None = None
    held_out: bool = False

    def carry_out(self, machine: Machine) -> dict[str, Any]:
        machine.start_shift(self.operator, self.consent, self.held_out)
        return status_of(machine)


class Check(Request):
    command: Literal["check"]
    part: str | None = None

    def carry_out(self, machine: Machine) -> dict[str, Any]:
        machine.check(self.part)
        return status_of(machine)


class HandOver(Request):
    command: Literal["hand_over"]
    operator: Text
    consent: Text | None = None

    def carry_out(self, machine: Machine) -> dict[str, Any]:
        machine.hand_over(self.operator, self.consent)
        return {}


class ExplainRevision(Request):
    command: Literal["explain_revision"]
    reason: Text

    def carry_out(self, machine: Machine) -> dict[str, Any]:
        machine.shifts.explain_revision(self.reason, machine.now)
        return {}


class EndShift(Request):
    command: Literal["end_shift"]

    def carry_out(self, machine: Machine) -> dict[str, Any]:
        machine.end_shift()
        return {}


class ChooseCard(Request):
    command: Literal["card"]
    id: str

    def carry_out(self, machine: Machine) -> dict[str, Any]:
        machine.choose_card(self.id)
        return status_of(machine)


class TypeTask(Request):
    command: Literal["task"]
    text: Text | None

    def carry_out(self, machine: Machine) -> dict[str, Any]:
        machine.type_in(self.text)
        return {}


class Start(Request):
    command: Literal["start"]
    task: Text | None = None
    duration_s: float | None = Field(None, gt=0, le=86_400)

    def carry_out(self, machine: Machine) -> dict[str, Any]:
        return {"id": machine.start(self.task, self.duration_s)}


class Mark(Request):
    command: Literal["mark"]
    text: Annotated[str, Field(max_length=MAX_MARK_CHARACTERS), AfterValidator(_not_blank)] = ""

    def carry_out(self, machine: Machine) -> dict[str, Any]:
        machine.mark(self.text)
        return {}


class Stop(Request):
    command: Literal["stop"]
    outcome: Outcome | Literal["discard"] | None = None
    failure_class: FailureClass | None = None

    def carry_out(self, machine: Machine) -> dict[str, Any]:
        if self.failure_class and self.outcome != "failure":
            raise RigdError("Only a failure has a class. Use --class with --failure.")
        if self.outcome == "discard":
            return {"id": machine.stop("discarded")}
        return {"id": machine.stop("operator", self.outcome, self.failure_class)}


class Press(Request):
    command: Literal["press"]
    action: Action

    def carry_out(self, machine: Machine) -> dict[str, Any]:
        machine.obey(self.action)
        return {}


REQUEST: TypeAdapter[Request] = TypeAdapter(
    Annotated[
        Status
        | StartShift
        | Check
        | HandOver
        | ExplainRevision
        | EndShift
        | ChooseCard
        | TypeTask
        | Start
        | Mark
        | Stop
        | Press,
        Field(discriminator="command"),
    ]
)
