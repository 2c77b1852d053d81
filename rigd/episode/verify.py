"""Checking that an episode's file is still what was written."""

from pathlib import Path

from rigd.episode.reader import Episode
from rigd.episode.seal import is_intact
from rigd.errors import RigdError


def problem_with(path: Path) -> str | None:
    """A sentence on why a file is not an intact episode, or None."""
    try:
        with path.open("rb") as file:
            if not is_intact(file):
                return (
                    "Its checksum does not match: it was changed or cut short, or is not an "
                    "episode. Use another copy."
                )
        Episode(path).close()
    except OSError as error:
        return f"It cannot be read: {error.strerror}."
    except RigdError as error:
        return str(error)
    return None
