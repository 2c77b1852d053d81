"""The daemon's log, on standard error."""

import logging
import os
import re

# Controls, line breaks, overrides of direction, and bytes that were not UTF-8.
UNSAFE = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
JOURNAL_PRIORITIES = {logging.INFO: 6, logging.WARNING: 4, logging.ERROR: 3, logging.CRITICAL: 2}


def log_to_stderr(process: str) -> None:
    line = f"%(asctime)s {process}: %(message)s"
    if _stderr_is_the_journal():
        # It adds the time and the daemon's name itself, and takes a priority from the prefix.
        for level, priority in JOURNAL_PRIORITIES.items():
            logging.addLevelName(level, f"<{priority}>")
        line = "%(levelname)s" + ("" if process == "rigd" else f"{process}: ") + "%(message)s"
    logging.basicConfig(format=line, datefmt="%H:%M:%S")
    for package in ("rigd", "rigd_drivers", "__main__"):
        logging.getLogger(package).setLevel(logging.INFO)


def _stderr_is_the_journal() -> bool:
    """Whether standard error goes to systemd's journal.

    A desktop's terminals inherit the variable too, so it is compared with the stream.
    """
    stream = os.fstat(2)
    return os.environ.get("JOURNAL_STREAM") == f"{stream.st_dev}:{stream.st_ino}"


def one_line(text: str) -> str:
    """Escape what would let users' text forge a line of the log or steer a terminal."""
    return UNSAFE.sub(lambda found: found[0].encode("unicode_escape").decode(), text)
