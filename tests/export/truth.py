"""Pictures that say their own number, and joints that are a known function of time.

The lanes import this beside the real loaders, so it needs only numpy.
"""

import numpy as np

WIDTH, HEIGHT = 96, 64
BITS = 12
START_NS = 3_000_000_000_000_000_123  # A float64 cannot hold it.
NAMES = ("waist", "elbow", "gripper")
LEADS_S = {"state": 0, "command": 0.07, "leader": 0.09}
TINTS = {"top": (200, 60, 40), "wrist": (40, 70, 200)}


def joints(role, time_s, seed=0):
    phase = np.asarray(time_s, float)[..., None] + LEADS_S[role] + seed
    return np.sin(phase * (1.3, 2.1, 0.9)) * (1.0, 0.5, 0.03) + (0.1, -0.2, 0.04)


def picture(camera, number):
    rgb = np.empty((HEIGHT, WIDTH, 3), np.uint8)
    rgb[HEIGHT // 2 :] = TINTS.get(camera, 128)
    bits = (number >> np.arange(BITS)) & 1
    rgb[: HEIGHT // 2] = np.repeat(30 + 190 * bits, WIDTH // BITS)[:, None]
    return rgb


def number_in(rgb, camera):
    """Also checks that the picture is this camera's, with its colours in the right order."""
    rgb = np.asarray(rgb, float)
    assert rgb.shape == (HEIGHT, WIDTH, 3)
    np.testing.assert_allclose(rgb[-16:].mean((0, 1)), TINTS.get(camera, 128), atol=5)
    bits = rgb[:16].reshape(16, BITS, -1).mean((0, 2)) > 125
    return int((bits << np.arange(BITS)).sum())


def depth(number):
    counts = np.random.default_rng(number).integers(0, 65536, (HEIGHT, WIDTH), np.uint16)
    counts[0, :2] = 0, 65535
    return counts


SO_NAMES = ("shoulder_pan", "shoulder_lift", "elbow_flex", "wrist_flex", "wrist_roll", "gripper")
SO_RANGES = ((800, 3300), (900, 3250), (850, 3100), (870, 3200), (0, 4095), (2000, 3400))


def shares(role, time_s, count):
    """Of each joint's range. The first rises by a tenth in a second, so it tells the time."""
    time_s = np.asarray(time_s, float)[..., None] + LEADS_S[role]
    waves = 0.5 + 0.4 * np.sin(time_s * np.linspace(0.8, 1.4, count - 1))
    return np.concatenate([0.2 + time_s / 10, waves], axis=-1)


def time_of(first_share):
    return (first_share - 0.2) * 10


def so_counts(role, time_s):
    low, high = np.transpose(SO_RANGES)
    return low + shares(role, time_s, len(SO_NAMES)) * (high - low)


def aloha_servo_share(finger_share):
    """From a finger's travel back to the servo's angle, by the law of cosines."""
    finger_m = 0.01844 + np.asarray(finger_share, float) * (0.058 - 0.01844)
    angle = np.arcsin((0.022**2 + finger_m**2 - 0.036**2) / (2 * 0.022 * finger_m))
    return (angle + 0.6213) / (1.4910 + 0.6213)
