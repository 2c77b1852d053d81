"""Each trial is quick in the suite, and long in `make lane-faults`."""

import os

IS_LONG = bool(os.environ.get("RIGD_LONG_TRIALS"))


def quick_or_long(quick, long):
    return long if IS_LONG else quick
