"""Takes out large delays between cameras. A bundle adjustment allows only for small ones."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from rigd_calib.optics.bundle import adjust
from rigd_calib.optics.lens import Lens
from rigd_calib.optics.scene import POSE, TIMING
from rigd_calib.optics.seed import groups, seed_scene
from rigd_calib.optics.tracks import Track
from rigd_calib.optics.views import choose_instants, views_at

SMALL_DELAY_S = 0.012
INSTANTS_A_CAMERA = 10
ROUNDS = 2
STEPS = 4


def in_step(tracks: Mapping[str, Track], lenses: Mapping[str, Lens]) -> dict[str, Track]:
    """The tracks of fixed cameras, shifted in time to agree on where a moving board was."""
    tracks = dict(tracks)
    for _ in range(ROUNDS):
        delays_s = _delays_s(tracks, lenses)
        if np.ptp([0, *delays_s.values()]) < SMALL_DELAY_S:
            break
        for name, delay_s in delays_s.items():
            tracks[name] = replace(tracks[name], time_s=tracks[name].time_s - delay_s)
    return tracks


def _delays_s(tracks: Mapping[str, Track], lenses: Mapping[str, Lens]) -> dict[str, float]:
    views = views_at(tracks, choose_instants(tracks, INSTANTS_A_CAMERA * len(tracks), 2))
    if not any(found.lateness.any() for found in views.values()):
        return {}
    first, *others = tied = groups(views)[0]
    board = tracks[first].board
    scene = seed_scene(board, {name: views[name] for name in tied}, lenses, {first: np.eye(4)})
    free = {first: TIMING[:1], **dict.fromkeys(others, POSE + TIMING[:1])}
    for _ in range(ROUNDS):
        scene = adjust(scene.reweighted(), free, most_steps=STEPS)
    return {name: -float(eye.timing_s[0]) for name, eye in scene.eyes.items()}
