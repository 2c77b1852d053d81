"""The process that carries out the slow steps of a shift check. It lives only as long as one."""

import time
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import closing

from rigd.daemon import topics
from rigd.daemon.child import REPORT_PERIOD_S, SupervisorLink
from rigd.daemon.orders import SurveyOrder
from rigd.shift.reports import SurveyReport
from rigd.shift.surveys.geometry import GeometrySurvey
from rigd.shift.surveys.observations import Observations
from rigd.shift.surveys.rest import RestSurvey
from rigd.shift.surveys.sync import SyncSurvey
from rigd.store.calibrations import CurrentCalibration

Survey = GeometrySurvey | RestSurvey | SyncSurvey  # Each is updated until it returns its results.


def serve(child: SupervisorLink) -> None:
    report = SurveyReport()
    while child.is_running:
        order = child.orders(REPORT_PERIOD_S).survey
        if order and order.since_ns != report.since_ns:
            report = _carry_out(child, order)
        child.report(report)


def _carry_out(child: SupervisorLink, order: SurveyOrder) -> SurveyReport:
    survey, seen = _survey(child, order), Observations()
    wanted = [topics.FEED if order.part == "sync" else topics.JOINTS]
    wanted += [topics.corners(survey.prompt.board)] if survey.prompt.board else []
    report = SurveyReport(since_ns=order.since_ns)
    subscriber = topics.Subscriber(child.run_dir, child.station.devices, *wanted)
    # On a thread, so that a long fit is not taken for a frozen process.
    with closing(subscriber), ThreadPoolExecutor(1) as thread:
        while child.is_running and report.results is None and child.orders().survey == order:
            for message in subscriber.receive():
                seen.receive(message)
            due_s = time.monotonic() + REPORT_PERIOD_S
            updating = thread.submit(survey.update, seen, time.monotonic_ns() - order.since_ns)
            while not wait([updating], REPORT_PERIOD_S).done:
                child.report(report)
            report.prompt, report.results = survey.prompt, updating.result()
            child.report(report)
            if report.results is None:  # So as not to think without pause.
                time.sleep(max(0, due_s - time.monotonic()))
    return report


def _survey(child: SupervisorLink, order: SurveyOrder) -> Survey:
    if order.part == "rest":
        return RestSurvey(child.station, order.subjects)
    if order.part == "sync":
        return SyncSurvey(child.station, order.subjects, child.orders().latencies_ms)
    calibration = CurrentCalibration(child.store).get()
    assert calibration, "Geometry is asked for only where there is a calibration."
    return GeometrySurvey(child.station, calibration)


if __name__ == "__main__":
    serve(SupervisorLink())
