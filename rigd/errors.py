"""Errors that reach the user as a sentence: the cause, then the fix."""

import difflib
import importlib.util
from collections.abc import Iterable


class RigdError(Exception):
    """Bad usage or input."""

    exit_status = 2


class RefusedError(RigdError):
    """Something was refused, or a check did not pass."""

    exit_status = 1


class NoDaemonError(RigdError):
    exit_status = 3


def did_you_mean(typed: str, valid: Iterable[str]) -> str:
    """A sentence that offers the nearest valid spelling, or else all of them."""
    choices = sorted(valid)
    nearest = difflib.get_close_matches(typed.strip().lower(), choices, n=1, cutoff=0.5)
    return f"Did you mean '{nearest[0]}'?" if nearest else f"Use one of: {', '.join(choices)}."


def require(module: str, purpose: str) -> None:
    """Raises unless a library of the `fleet` extra is installed."""
    if importlib.util.find_spec(module) is None:
        raise RigdError(
            f"{purpose} needs {module}. In rigd's source folder, run: pip install '.[fleet]'"
        )
