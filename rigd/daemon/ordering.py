"""The orders that follow from the state machine's state."""

from rigd.daemon.orders import Orders, SurveyOrder
from rigd.shift.machine import Machine
from rigd.shift.steps import LatencyStep, SurveyStep, ViewStep


def orders_of(machine: Machine) -> Orders:
    """The orders that follow from the state machine's state."""
    takes, validity, check = machine.takes, machine.shifts.validity, machine.shifts.latest_check
    latencies = {name: validity.latency(name) for name in machine.station.camera_streams}
    orders = Orders(
        takes=tuple(take.span for take in takes.in_phase("recording", "closing")),
        task_gates=machine.tasks.gates,
        to_file=tuple(
            take.span.id
            for take in takes.in_phase("filing")
            if take.retry_ns <= machine.now.station_ns
        ),
        latencies_ms={name: latency.latency_ms for name, latency in latencies.items()},
        followed_arms={name: latency.followed_arms for name, latency in latencies.items()},
        references=validity.references(),
        between_shifts=machine.state == "idle",
    )
    if check and (step := check.step):
        orders.activity = step.prompt.activity
        match step:
            case LatencyStep():
                orders.measuring_since_ns = check.since_ns
            case ViewStep():
                orders.new_reference = step.reference
                orders.references |= dict.fromkeys(step.subjects, step.reference)
            case SurveyStep():
                orders.survey = SurveyOrder(
                    part=step.part, subjects=tuple(step.subjects), since_ns=check.since_ns
                )
    return orders
