"""Simulated takes by seed, and the verdict on one whose video is spoilt."""

import re
from dataclasses import replace
from functools import cache

import numpy as np

from tests.audit import spoils
from tests.audit.clips import objections, simulated

SECONDS = 8
ROWS = 30 * SECONDS


@cache
def take(seed):
    return simulated(seed, SECONDS + 2)


def spoilt(camera, spoil, seed=0):
    """The verdict on a seed's take with a spoilt video."""
    own, other = (take(each).pictures[camera][:ROWS] for each in (seed, int(not seed)))
    footage = spoils.Footage(own, other, np.random.default_rng(seed))
    return take(seed).verdict(**{camera: spoil(footage)})


def is_refused_for(verdict, camera, case, words):
    return any(
        (first.name, first.stream, first.effect) == (spoils.SPOILS[case][1], camera, "refuse")
        and re.search(words, first.message)
        and camera in first.message
        for first in objections(verdict)[:1]
    )


def is_found_on_the_other_arm(seed):
    """The arms are those of two takes, since a simulated pair often moves alike."""

    def arm(side, seed):
        state = take(seed).joints["arm_state"]
        stream = state.stream.model_copy(update={"name": f"{side}_state", "arm": side})
        return {stream.name: replace(state, stream=stream)}

    clip = replace(take(seed), joints=arm("left", seed) | arm("right", seed + 1))
    found = objections(clip.verdict(right_wrist=clip.pictures["wrist"][:ROWS]))
    return [each.name for each in found] == ["swapped_cameras"]
