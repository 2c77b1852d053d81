"""The bump watch on recorded fixed cameras: false alarms, caught bumps, and cost.

Usage: make bench-calibration-watch ARGS="VIDEO..."
"""

import sys
import time
from collections import Counter, defaultdict
from pathlib import Path
from tempfile import TemporaryDirectory

import av
import cv2
import numpy as np

from rigd.daemon.frame_processor import BUMP_PERIOD_NS, BumpWatcher
from rigd.timing.tracking import shrink
from tests.calib.disturbances import (
    PERIOD_S,
    bumped,
    clutter,
    relit,
    watched,
    with_passer_by,
)

LONGEST_S = 60
BUMP_AT = 8
WITHIN = round(5 / PERIOD_S)


def pictures_of(path):
    pictures = []
    with av.open(path) as container:
        for frame in container.decode(video=0):
            if frame.time >= LONGEST_S:
                break
            if frame.time >= len(pictures) * PERIOD_S:
                pictures.append(frame.to_ndarray(format="gray").copy())
    return pictures


def quiet_runs(pictures):
    for reference in (0, len(pictures) // 2):
        yield "as recorded", watched(pictures[reference], pictures)
    yield "changing light", watched(pictures[0], (relit(p, i) for i, p in enumerate(pictures)))
    yield (
        "a passer-by",
        watched(pictures[0], (with_passer_by(p, i) for i, p in enumerate(pictures))),
    )
    yield "1 px", watched(pictures[0], (bumped(p, (0.6, 0.8)) for p in pictures[:WITHIN]))


def bump_runs(pictures, random):
    def run(change, count=WITHIN):
        start = random.integers(len(pictures) - BUMP_AT - WITHIN - 2)
        shown = pictures[start : start + BUMP_AT + WITHIN + 2]
        changed = (change(p) if BUMP_AT <= i < BUMP_AT + count else p for i, p in enumerate(shown))
        return [status.state for status in watched(pictures[0], changed)]

    for size_px in (2, 2, 5, 20, 80):
        angle = random.uniform(0, 2 * np.pi)
        shift_px = size_px * np.array([np.cos(angle), np.sin(angle)])
        states = run(lambda picture, shift_px=shift_px: bumped(picture, shift_px))
        yield f"{size_px} px is moved within 5 s", "moved" in states[BUMP_AT : BUMP_AT + WITHIN]
    yield "1° of roll is moved within 5 s", "moved" in run(lambda p: bumped(p, roll_deg=1))
    states = run(lambda picture: bumped(picture, (4, 3)), count=3)
    yield "5 px for 1 s is only shaken", "shaken" in states and states[-1] == "steady"
    states = run(lambda picture: clutter(1, picture.shape[::-1]), count=WITHIN + 2)
    yield "a new backdrop is unknown", states[-1] == "unknown" and "shaken" not in states


def cost_percent(reference, pictures):
    """As a worker runs it, but the shrinking that it shares with the tracker is all counted."""
    with TemporaryDirectory() as folder:
        lookout = BumpWatcher(Path(folder), "0", is_new=True)
        lookout.look(BUMP_PERIOD_NS, shrink(reference), reference.shape[1])
        started_s = time.process_time()
        for index, picture in enumerate(pictures, 2):
            lookout.look(index * BUMP_PERIOD_NS, shrink(picture), picture.shape[1])
        return 100 * (time.process_time() - started_s) / (len(pictures) * PERIOD_S)


def main(paths):
    cv2.setNumThreads(1)
    random, states, caught = np.random.default_rng(0), defaultdict(Counter), defaultdict(list)
    usual, lost = [], []
    for path in paths:
        pictures = pictures_of(path)
        for case, statuses in quiet_runs(pictures):
            states[case].update(status.state for status in statuses)
            if any(status.state != "steady" for status in statuses):
                print(f"alarm: {case}: {path}")
        for case, is_right in bump_runs(pictures, random):
            caught[case].append(is_right)
            if not is_right:
                print(f"missed: {case}: {path}")
        usual.append(cost_percent(pictures[0], pictures))
        lost.append(cost_percent(pictures[0], [picture[::-1] for picture in pictures]))
    for case, counts in states.items():
        print(f"{case}: {dict(counts)}")
    for case, results in caught.items():
        print(f"{case}: {sum(results)} of {len(results)}")
    print(f"CPU: {np.mean(usual):.2f}% of a core, at most {max(usual):.2f}%; ", end="")
    print(f"at most {max(lost):.2f}% while the background is lost")


if __name__ == "__main__":
    main(sys.argv[1:] or sys.exit(__doc__))
