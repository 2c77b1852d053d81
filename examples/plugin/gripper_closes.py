"""A gate that needs no package. The station file names it: `plugins = ["gripper_closes.py"]`."""

from rigd import Gate


def gripper_closes(inputs):
    builder = inputs.builder("gripper_closes")
    least = min((100 * gripper.opening.min() for gripper in inputs.grippers), default=100)
    yield builder.at_most(least, "The gripper never closed. Grasp the object, and record it again.")


GRIPPER_CLOSES = Gate("gripper_closes", gripper_closes, limit=50, unit="%")
