"""The daemon's log, on standard error."""

import logging
import os


def log_to_stderr(process: str) -> None:
    # systemd's journal adds the time itself.
    time = "" if "JOURNAL_STREAM" in os.environ else "%(asctime)s "
    logging.basicConfig(format=f"{time}{process}: %(message)s", datefmt="%H:%M:%S")
    for package in ("rigd", "rigd_drivers", "__main__"):
        logging.getLogger(package).setLevel(logging.INFO)


def one_line(text: str) -> str:
    """Users' text may neither forge a line of the log nor steer a terminal."""
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)
