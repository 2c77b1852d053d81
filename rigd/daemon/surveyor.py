"""The process that carries out the slow steps of a shift check. It lives only as long as one."""

import time
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import closing
from typing import Protocol

from rigd.daemon import topics
from rigd.daemon.child import REPORT_PERIOD_S, SupervisorLink
from rigd.daemon.orders import SurveyOrder
from rigd.episode.meta import CheckResult
from rigd.shift.reports import Prompt, SurveyReport
from rigd.shift.surveys.geometry import GeometrySurvey
from rigd.shift.surveys.observations import Observations
from rigd.shift.surveys.rest import RestSurvey
from rigd.shift.surveys.sync import SyncSurvey
from rigd.store.calibrations import CurrentCalibration


class Survey(Protocol):
    """A slow step of the check. It is updated until it returns its results."""

    prompt: Prompt

    def update(self, seen: Observations, elapsed_ns: int) -> list[CheckResult] | None: ...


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
        updating: Future[list[CheckResult] | None] | None = None
        while child.is_running and report.results is None:
            if updating is None:
                for message in subscriber.receive():
                    seen.receive(message)
                updating = thread.submit(survey.update, seen, time.monotonic_ns() - order.since_ns)
            # A verdict leaves at once. Anything less waits, so as not to think without pause.
            due_s = time.monotonic() + REPORT_PERIOD_S
            if wait([updating], REPORT_PERIOD_S).done and updating.result() is None:
                time.sleep(max(0, due_s - time.monotonic()))
            if child.orders().survey != order:
                break
            if updating.done():
                results, updating = updating.result(), None
                report.results = None if results is None else tuple(results)
            report.prompt = survey.prompt
            child.report(report)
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
