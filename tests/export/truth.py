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
