"""The control socket's requests and replies, and what each request asks of the state machine."""

from typing import Annotated, Literal, NotRequired

from pydantic import AfterValidator, ConfigDict, Field, TypeAdapter
from typing_extensions import TypedDict

from rigd.episode.meta import FailureClass
from rigd.errors import RigdError
from rigd.gates.recording import Outcome
from rigd.shift.gestures import Action
from rigd.shift.machine import StateMachine
from rigd.shift.status import status_of
from rigd.shift.status_types import Status

MAX_MARK_CHARACTERS = 1000


def _not_blank(text: str) -> str:
    if not text.strip():
        raise ValueError("it may not be empty")
    return text


Text = Annotated[str, AfterValidator(_not_blank)]
MarkText = Annotated[str, Field(max_length=MAX_MARK_CHARACTERS), AfterValidator(_not_blank)]


class GetStatus(TypedDict):
    command: Literal["status"]


class StartShift(TypedDict):
    command: Literal["start_shift"]
    operator: Text
    consent: NotRequired[Text | None]
    held_out: NotRequired[bool]


class RunCheck(TypedDict):
    command: Literal["check"]
    part: NotRequired[str | None]


class HandOver(TypedDict):
    command: Literal["hand_over"]
    operator: Text
    consent: NotRequired[Text | None]


class ExplainRevision(TypedDict):
    command: Literal["explain_revision"]
    reason: Text


class EndShift(TypedDict):
    command: Literal["end_shift"]


class ChooseCard(TypedDict):
    command: Literal["card"]
    id: str


class SetTask(TypedDict):
    command: Literal["task"]
    text: Text | None


class StartTake(TypedDict):
    command: Literal["start"]
    task: NotRequired[Text | None]
    duration_s: NotRequired[Annotated[float, Field(gt=0, le=86_400)] | None]


class AddMark(TypedDict):
    command: Literal["mark"]
    text: NotRequired[MarkText]


class StopTake(TypedDict):
    command: Literal["stop"]
    outcome: NotRequired[Outcome | Literal["discard"] | None]
    failure_class: NotRequired[FailureClass | None]


class PressKey(TypedDict):
    command: Literal["press"]
    action: Action


class TakeId(TypedDict):
    id: str


class Done(TypedDict):
    """The reply that has nothing to tell."""


class Declined(TypedDict):
    error: str
    exit_status: int


StatusRequest = GetStatus | StartShift | RunCheck | ChooseCard  # Answered with the `Status`.
TakeRequest = StartTake | StopTake  # Answered with a `TakeId`.
Request = (
    StatusRequest
    | TakeRequest
    | HandOver
    | ExplainRevision
    | EndShift
    | SetTask
    | AddMark
    | PressKey
)
Reply = Status | TakeId | Done

REQUEST: TypeAdapter[Request] = TypeAdapter(
    Annotated[Request, Field(discriminator="command")],
    config=ConfigDict(extra="forbid", allow_inf_nan=False),
)


def carry_out(request: Request, machine: StateMachine) -> Reply:
    match request["command"]:
        case "status":
            return status_of(machine)
        case "start_shift":
            held_out = request.get("held_out", False)
            machine.start_shift(request["operator"], request.get("consent"), held_out)
            return status_of(machine)
        case "check":
            machine.check(request.get("part"))
            return status_of(machine)
        case "card":
            machine.choose_card(request["id"])
            return status_of(machine)
        case "start":
            return TakeId(id=machine.start(request.get("task"), request.get("duration_s")))
        case "stop":
            return TakeId(id=_stop(request, machine))
        case "hand_over":
            machine.hand_over(request["operator"], request.get("consent"))
        case "explain_revision":
            machine.shifts.explain_revision(request["reason"], machine.now)
        case "end_shift":
            machine.end_shift()
        case "task":
            machine.set_task(request["text"])
        case "mark":
            machine.mark(request.get("text", ""))
        case "press":
            machine.do_action(request["action"])
    return Done()


def _stop(request: StopTake, machine: StateMachine) -> str:
    outcome, failure_class = request.get("outcome"), request.get("failure_class")
    if failure_class and outcome != "failure":
        raise RigdError("Only a failure has a class. Use --class with --failure.")
    if outcome == "discard":
        return machine.stop("discarded")
    return machine.stop("operator", outcome, failure_class)
