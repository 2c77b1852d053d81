"""A process that learns some cameras' rig. It lives only as long as a check's latency step."""

import os
import time
from concurrent.futures import ThreadPoolExecutor, wait

from rigd.daemon import topics
from rigd.daemon.child import REPORT_PERIOD_S, SupervisorLink

NICENESS = 5  # The frames that it learns from must not wait for it.


def serve(child: SupervisorLink) -> None:
    feed = topics.Subscriber(child.run_dir, child.station.devices, topics.FEED)
    # These take seconds to import, and meanwhile the operator's motion gathers in the socket.
    from rigd.shift.surveys.observations import Observations
    from rigd.shift.surveys.rig import RigSurvey
    from rigd.store.calibrations import CurrentCalibration
    from rigd.timing.learning.start.misfit import warm_up_misfits
    from rigd.timing.monitor import warm_up

    os.nice(NICENESS)
    warm_up()
    warm_up_misfits()
    survey, seen = RigSurvey(child.station, CurrentCalibration(child.store).get()), Observations()
    # On a thread, so that a long fit is not taken for a frozen process.
    with ThreadPoolExecutor(1) as thread:
        while child.is_running:
            due_s = time.monotonic() + REPORT_PERIOD_S
            for message in feed.receive():
                seen.receive(message)
            orders = child.orders().to_learn.items()
            own = {camera: order for camera, order in orders if order.learner == child.name}
            updating = thread.submit(survey.update, seen, own)
            while child.is_running and not wait([updating], REPORT_PERIOD_S).done:
                child.report(survey.report)
            if not child.is_running:
                os._exit(0)  # An orderly exit would wait for the fit.
            updating.result()
            child.report(survey.report)
            time.sleep(max(0, due_s - time.monotonic()))


if __name__ == "__main__":
    serve(SupervisorLink())
