"""Files of gates, as a user would write them."""

CLOSES = """
from rigd import Gate

def gripper_closes(inputs):
    builder = inputs.builder("gripper_closes")
    least = min((100 * gripper.opening.min() for gripper in inputs.grippers), default=100)
    yield builder.at_most(least, "The gripper never closed. Record it again.")

GRIPPER_CLOSES = Gate("gripper_closes", gripper_closes, limit=50, unit="%")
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
