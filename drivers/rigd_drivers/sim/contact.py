"""What holds a simulated follower off its command: an object in its gripper, and a surface."""

import numpy as np

from rigd_drivers.sim.kinematics import FINGER_M, JOINTS, Array, link_poses

OBJECT_M = 0.035
SURFACE_M = 0.1
NEWTON_STEPS = 3


def obstructed(values: Array) -> Array:
    """The nearest angles that keep the fingertips on the surface, as equally stiff joints give."""
    angles = values[:-1].copy()
    for _ in range(NEWTON_STEPS):
        links = link_poses(np.eye(4), angles)
        tip = links[-1][:3] @ (FINGER_M, 0, 0, 1)
        if tip[2] >= SURFACE_M:
            break
        axes = [link[:3, :3] @ joint.axis for link, joint in zip(links, JOINTS, strict=True)]
        rises = np.cross(axes, [tip - link[:3, 3] for link in links])[:, 2]
        angles += rises * (SURFACE_M - tip[2]) / (rises @ rises)
    return np.append(angles, max(values[-1], OBJECT_M))
