"""Errors whose text is a sentence for the user: the cause, then the fix."""


class CalibError(ValueError):
    """Bad input."""


class PoorSweepError(CalibError):
    """The input is well formed, but too little of the board was seen to solve from it."""
