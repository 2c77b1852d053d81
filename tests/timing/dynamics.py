"""Links that obey forces. They share no equation with the estimator's backlash and flex."""

from dataclasses import dataclass

import numpy as np

BEARS_WEIGHT = np.array([0, 1, 0.7, 0, 0.3, 0, 0])
ELBOW = 2


@dataclass(frozen=True)
class Gearbox:
    """A link coasts across the gap in its gears, and then meets a spring that hardens."""

    gap_rad: float = 0.008
    hz: float = 6.0  # Each joint has its own, and all fall as the arm reaches out.
    friction_rad_s2: float = 0.5
    gravity_rad_s2: float = 6.0  # It holds some joints against one side of their gap.
    drag_ms: float = 0.0  # Viscous drag through a soft drive delays the link by this much.

    def links(self, rng, motor, step_s):
        half_gap, hz = np.array([[self.gap_rad / 2], [self.hz]]) * rng.uniform(0.7, 1.3, (2, 7))
        omega, motor_speed = 2 * np.pi * hz, np.gradient(motor, step_s, axis=0)
        link, q, speed = np.empty_like(motor), motor[0], motor_speed[0]
        for row in range(len(motor)):
            link[row], twist = q, motor[row] - q
            strain = twist - twist.clip(-half_gap, half_gap)
            push = omega**2 * (strain * (1 + np.abs(strain) / 0.02) - self.drag_ms / 1e3 * speed)
            push += 0.2 * omega * (motor_speed[row] - speed) * (strain != 0)
            push -= self.friction_rad_s2 * np.tanh(speed / 0.02)
            push -= self.gravity_rad_s2 * BEARS_WEIGHT * np.cos(q)
            speed = speed + step_s * push / (1 + 0.8 * np.sin(q[ELBOW]))
            q = q + step_s * speed
        return link
