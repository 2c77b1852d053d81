"""Files of gates, as a user would write them."""

CLOSES = """
import numpy as np
from rigd import Gate

def gripper_closes(inputs):
    closings = [np.maximum.accumulate(each.opening) - each.opening for each in inputs.grippers]
    most = max((100 * closing.max() for closing in closings), default=0)
    yield inputs.builder("gripper_closes").at_least(most, "The gripper never closed.")

GRIPPER_CLOSES = Gate("gripper_closes", gripper_closes, limit=15, unit="%")
"""


def gate(name, *lines, **options):
    """The source of a gate whose function has these lines, and `builder`."""
    body = "\n    ".join([f"builder = inputs.builder({name!r})", *lines])
    given = "".join(f", {key}={value!r}" for key, value in options.items())
    return (
        f"import ctypes, os, signal, sys, time\nfrom rigd import Gate\n"
        f"def {name}(inputs):\n    {body}\n{name.upper()} = Gate({name!r}, {name}{given})\n"
    )


def write(path, *sources):
    path.write_text("".join(sources))
    return path
