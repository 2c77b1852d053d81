"""How soon a wrist camera's knock is found, and how seldom one is found that was none.

Each witness is tried alone. Arguments: `model` or `fingers`, the first seed, the number of rigs,
and each rig's minutes of work with no knock.
"""

import sys
import time
from collections import Counter
from itertools import tee

import numpy as np

from rigd.timing.knocks.watch import KnockWatch
from rigd_drivers.sim.events import Event
from tests.timing.knocked import (
    first_knock,
    modelled_watch,
    play,
    rendered_fingers,
    turned_picture,
    turned_tracks,
)
from tests.timing.rigs import GEARS, checked_rig, rig_settings

SECOND_NS = 10**9
KNOCK_DEG, HARMLESS_DEG = 2, 0.49
KNOCK_AT_S, PATIENCE_S = 40.2, 90  # There is at least so much work after a knock.
FOCAL_PX = 240


def axes(rng):
    """Pitch, yaw, roll, and one at random."""
    any_way = rng.normal(size=3)
    return [*np.eye(3) * rng.choice([-1, 1]), any_way / np.linalg.norm(any_way)]


def by_model(seed, minutes):
    """The quiet work as arguments for `play`, and the same for each knock."""
    rng, gears = np.random.default_rng(seed), list(GEARS.values())[seed % len(GEARS)]
    rig = checked_rig(rig_settings(seed, True, gears))
    if not (model := rig.learned.model):
        return None, []
    seconds = max(60 * minutes, KNOCK_AT_S + PATIENCE_S)
    slip = {"step_ms": rng.choice([-33, 13, 33, 100]), "step_at_s": rng.uniform(0, seconds)}
    take = rig.take(seed, seconds=seconds, dropped=0.005, **slip)

    def played(turn_deg, at_s):
        frames = turned_tracks(take.frames, take.camera.lens, turn_deg, at_s * SECOND_NS)
        return modelled_watch(model), take.joints, frames, ()

    quiet = played(HARMLESS_DEG * axes(rng)[-1], rng.uniform(0, seconds / 2))
    return quiet, [played(KNOCK_DEG * axis, KNOCK_AT_S) for axis in axes(rng)]


def by_fingers(seed, minutes):
    rng, seconds = np.random.default_rng(seed), max(60 * minutes, KNOCK_AT_S + PATIENCE_S)
    arm = {"cable": True, "fixed_finger": seed % 2 == 1, "contact": seed % 4 > 1}

    def event(kind, at_s, **more):
        return Event(time_ns=round(at_s * SECOND_NS), kind=kind, device="wrist", **more)

    faults = [
        event("jitter", 0, amount=2),
        event("nudge", rng.uniform(0, seconds / 2), degrees=HARMLESS_DEG),
        event("skew", rng.uniform(0, seconds), amount=100),
        event("flicker", rng.uniform(0, seconds), amount=20, duration_s=30),
        event("person", rng.uniform(0, seconds), duration_s=30),
        event("cover", rng.uniform(0, seconds), duration_s=5),
        event("freeze", rng.uniform(0, seconds), duration_s=5),
    ]
    work = rendered_fingers(seed, seconds, faults, **arm)
    joints, at_ns = work.joints(), KNOCK_AT_S * SECOND_NS
    quiet = KnockWatch("arm"), joints, (), work.pictures("wrist")

    def pictures(*more):
        return rendered_fingers(seed, seconds, [faults[0], *more], **arm).pictures("wrist")

    def turned(pictures, turn_deg):
        for time_ns, grey in pictures:
            yield time_ns, turned_picture(grey, turn_deg, FOCAL_PX) if time_ns > at_ns else grey

    knocked = [*map(turned, tee(pictures(), 3), KNOCK_DEG * np.array(axes(rng)))]
    knocked.append(pictures(event("nudge", KNOCK_AT_S, amount=1, degrees=KNOCK_DEG)))
    return quiet, [(KnockWatch("arm"), joints, (), each) for each in knocked]


def main(witness="model", first_seed=1000, rigs=10, minutes=10):
    counts, delays_s, early_s, spent_s = Counter(), [], [], 0
    for seed in range(int(first_seed), int(first_seed) + int(rigs)):
        quiet, knocked = {"model": by_model, "fingers": by_fingers}[witness](seed, float(minutes))
        if quiet is None:
            counts["rigs with no model"] += 1
            continue
        watch, joints, frames, pictures = quiet
        frames, pictures = list(frames), list(pictures)
        began_s = time.process_time()
        knocks = [knock for _, knock in play(watch, joints, frames, pictures)]
        spent_s += time.process_time() - began_s
        counts["quiet seconds"] += len(knocks) // 4
        counts["false knocks"] += any(knock and knock.is_sure for knock in knocks)
        counts["seconds shaken"] += sum(bool(k and not k.is_sure) for k in knocks) / 4
        found = []
        for played in knocked:
            found_ns, knock = first_knock(*played)
            counts["knocks"] += 1
            if knock:
                delays_s.append(found_ns / SECOND_NS - KNOCK_AT_S)
                early_s.append(KNOCK_AT_S - knock.since_ns / SECOND_NS)
                found.append(
                    f"{knock.size_deg:.1f}° after {delays_s[-1]:.0f} s ({early_s[-1]:.1f})"
                )
            else:
                found.append("missed")
        print(seed, f"{counts['false knocks']} false so far;", ", ".join(found), flush=True)
    print(dict(counts), f"{counts['quiet seconds'] / 3600:.1f} quiet hours")
    print(f"Found {len(delays_s)}, after {np.median(delays_s):.0f} s, {max(delays_s):.0f} at worst")
    print(f"Dated {np.median(early_s):.2f} s early, from {min(early_s):.2f} to {max(early_s):.2f}")
    print(f"{1e3 * spent_s / counts['quiet seconds'] / 30:.3f} ms of CPU a frame, at 30 fps")


if __name__ == "__main__":
    main(*sys.argv[1:])
