"""On a simulated station, the process that does what the shift check asks of the operator."""

from rigd.daemon.child import REPORT_PERIOD_S, SupervisorLink
from rigd.shift.reports import Heartbeat
from rigd_drivers.sim import events


def operate(child: SupervisorLink) -> None:
    doing = "work"
    while child.is_running:
        activity = child.orders(REPORT_PERIOD_S).activity
        if activity != doing:
            doing = activity
            events.append(child.run_dir, activity)
        if child.report_is_due:
            child.report(Heartbeat())


if __name__ == "__main__":
    operate(SupervisorLink())
