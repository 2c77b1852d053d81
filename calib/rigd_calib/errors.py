"""Errors whose text is a sentence for the user: the cause, then the fix."""


class CalibError(ValueError):
    """Input that cannot be read, solved or checked."""


class PoorSweepError(CalibError):
    """The input is well formed, but too little of the board was seen to solve from it."""
