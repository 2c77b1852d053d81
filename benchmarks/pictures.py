"""How often the gates name a spoilt video, and object to a harmless one, and the meter's cost.

With no arguments it films simulated takes. Else each is DATASET:EPISODE:OTHER_EPISODE:CAMERA.
"""

import sys
import time
from collections import Counter, defaultdict
from pathlib import Path

import cv2
import numpy as np

from rigd.gates.continuity import ContinuityMeter
from rigd.gates.pictures import PictureMeter
from tests.audit.clips import objections, recorded, simulated
from tests.audit.spoils import HARMLESS, SPOILS, Footage

ROWS = 360
SEEDS = (100,)
OFFSETS_ROWS = (-120, -45, -12, 24, 90)


def sources(arguments):
    """The videos to spoil: each a take, a camera's name, and its pictures of another take."""
    for argument in arguments:
        dataset, episode, other, camera = argument.rsplit(":", 3)
        own, other = (recorded(Path(dataset), each, camera) for each in (episode, other))
        yield own, camera, other.pictures[camera]
    for seed in () if arguments else SEEDS:
        own, other = simulated(seed, 16), simulated(seed + 1, 12)
        yield from ((own, camera, other.pictures[camera]) for camera in own.pictures)


def verdicts(clip, camera, other, random):
    """Each case's name, the gate that should object, and the verdict."""
    own = clip.pictures[camera]
    footage = Footage(own[:ROWS], other[:ROWS], random)
    for name, (spoil, gate) in ({k: (v, None) for k, v in HARMLESS.items()} | SPOILS).items():
        yield name, gate, clip.verdict(**{camera: spoil(footage)})
    for rows in OFFSETS_ROWS:
        verdict = clip.verdict(max(rows, 0), **{camera: own[max(-rows, 0) :][:ROWS]})
        yield f"offset {rows / 30:+.1f} s", "video_offset", verdict


def cost_ms(measure, pictures):
    costs = []
    for _ in range(5):
        start = time.process_time()
        for each in pictures:
            measure(*each)
        costs.append(1e3 * (time.process_time() - start) / len(pictures))
    return min(costs)


def main():
    cv2.setNumThreads(1)
    random, tallies = np.random.default_rng(0), defaultdict(Counter)
    for clip, camera, other in sources(sys.argv[1:]):
        for name, gate, verdict in verdicts(clip, camera, other, random):
            first = next(iter(objections(verdict)), None)
            tallies[name].update(["cases", first.effect if first else "nothing"])
            tallies[name]["named"] += (first and first.name) == gate
    for name, tally in tallies.items():
        counts = (f"{key} {tally[key]}" for key in ("cases", "refuse", "flag", "nothing", "named"))
        print(f"{name:24}", *counts)
    greys = clip.pictures[camera][:ROWS]
    pairs = [(grey, cv2.resize(grey, None, fx=0.25, fy=0.25).astype("f4")) for grey in greys]
    whole_ms = cost_ms(PictureMeter().measure, [(grey,) for grey in greys])
    part_ms = cost_ms(ContinuityMeter(*pairs[0]).measure, pairs)
    print(f"Measuring a picture: {whole_ms:.2f} ms, of which continuity {part_ms:.2f} ms")


if __name__ == "__main__":
    main()
