"""A gate that needs no package. The station file names it: `plugins = ["gripper_closes.py"]`."""

import numpy as np

from rigd import Gate


def gripper_closes(inputs):
    # How far each gripper closed from the widest that it had been. Many rest closed.
    closings = [np.maximum.accumulate(each.opening) - each.opening for each in inputs.grippers]
    most = max((100 * closing.max() for closing in closings), default=0)
    message = "The gripper never closed. Grasp the object, and record it again."
    yield inputs.builder("gripper_closes").at_least(most, message)


GRIPPER_CLOSES = Gate("gripper_closes", gripper_closes, limit=15, unit="%")
