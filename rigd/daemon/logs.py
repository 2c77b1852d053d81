"""The daemon's log, on standard error."""

import logging
import os
import re

# Controls, line breaks, overrides of direction, and bytes that were not UTF-8.
UNSAFE = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def log_to_stderr(process: str) -> None:
    # systemd's journal adds the time itself.
    time = "" if "JOURNAL_STREAM" in os.environ else "%(asctime)s "
    logging.basicConfig(format=f"{time}{process}: %(message)s", datefmt="%H:%M:%S")
    for package in ("rigd", "rigd_drivers", "__main__"):
        logging.getLogger(package).setLevel(logging.INFO)


def one_line(text: str) -> str:
    """Users' text may neither forge a line of the log nor steer a terminal."""
    return UNSAFE.sub(lambda found: found[0].encode("unicode_escape").decode(), text)
