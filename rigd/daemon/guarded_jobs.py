"""Logs and reports the unexpected errors of background jobs, and keeps the jobs going."""

import logging
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rigd.daemon.logs import one_line

log = logging.getLogger(__name__)

RETRY_S = 0.5
SHOWN_S = 10


class GuardedJobs:
    def __init__(self) -> None:
        self._errors: dict[str, tuple[float, str]] = {}  # By job: when it last failed, and how.

    @property
    def problems(self) -> list[str]:
        """A sentence on each job that failed in the last SHOWN_S."""
        oldest_s = time.monotonic() - SHOWN_S
        return [text for at_s, text in self._errors.copy().values() if at_s > oldest_s]

    @contextmanager
    def guard(self, job: str) -> Iterator[None]:
        """Log and report an error of the block. `job` names it, as in "Playing a sound"."""
        try:
            yield
        except Exception as error:
            text = f"{job} failed ({error!r}). Please report this, with the daemon's log."
            if text not in self.problems:
                log.exception(one_line(text))
            self._errors[job] = (time.monotonic(), text)

    def repeat(self, job: str, step: Callable[[], None], pause_s: float = RETRY_S) -> None:
        """Run `step` again and again on a thread of its own, until the process ends."""

        def run() -> None:
            while True:
                with self.guard(job):
                    step()
                time.sleep(pause_s)

        threading.Thread(target=run, name=job, daemon=True).start()
