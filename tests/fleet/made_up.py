"""A made-up fleet's manifests, with faults planted where they are known. The episodes are empty."""

import json
import os
from datetime import UTC, datetime, timedelta

import numpy as np
import pyarrow as pa

from rigd.episode.ids import day_of
from rigd.store.index import manifest

CARDS = {
    "cup-to-shelf": "pick and place",
    "sort-fruit": "pick and place",
    "fold-towel": "folding",
    "wipe-table": "cleaning",
    "open-drawer": "articulated",
}
PLAN = {"object": ("red cup", "green towel", "sponge"), "side": ("left", "right")}
WORDINGS = [
    f"{verb} the {{object}} {where} {{side}} {thing}"
    for verb in ("Move", "Put", "Slide", "Carefully bring")
    for where, thing in (
        ("to the", "edge"),
        ("onto the", "tray"),
        ("next to the", "box"),
        ("behind the", "bowl"),
    )
]
GATES = ("frame_gap", "skew", "dropped_frames", "covered_lens")
CAMERAS = {"top": 45, "front": 62, "wrist": 31}


def write_fleet(root, stations=6, days=20, takes=120, faults=False, last_day=None, seed=0):
    """Returns the IDs of what was planted."""
    planted = {"twins": [], "long": []}
    last_day = last_day or datetime.now(UTC) - timedelta(hours=10)
    for age in range(days):
        for station in range(stations):
            if faults and station == 5 and age < 3:
                continue
            random = np.random.default_rng([age, station, seed])
            start = last_day - timedelta(days=age, seconds=station)
            rows = list(_shift(random, start, station, age, takes, faults))
            if faults and (station, age) == (0, 0):
                first, twin, long = [row for row in rows if _is_usable(row)][:3]
                twin |= {key: first[key] for key in ("card", "duration_s")}
                twin["path_deg"] = [angle + 0.2 for angle in first["path_deg"]]
                long["duration_s"] = 170
                planted = {"twins": [(twin["id"], first["id"])], "long": [long["id"]]}
            _write(root, f"station{station}", rows, random, faults)
    return planted


def _is_usable(row):
    return row["saved"] and row["outcome"] == "success"


def _shift(random, start, station, age, takes, faults):
    def fault(number):
        return faults and station == number

    operator = f"op{(station + age % 2 * 3) % 9 + 1}"
    shift = f"{start:%Y%m%dT%H%M%S}000Z-{station:08x}"
    for take in range(takes):
        at, hours = start + timedelta(hours=6 * take / takes), 6 * take / takes
        episode_id = f"{at:%Y%m%dT%H%M%S}000Z-{random.integers(1 << 32):08x}"
        number = int(random.integers(len(CARDS)))
        card = list(CARDS)[number]
        variation = {
            factor: levels[random.integers(len(levels))] for factor, levels in PLAN.items()
        }
        broken = fault(1) and age == 0 and random.random() < 0.4
        gate = "frame_gap" if broken else GATES[random.integers(4)] if take % 40 == 7 else None
        gate = None if fault(2) else gate
        discarded = take % 30 == 11
        gate = "complete" if discarded else gate
        duration_s = round((20 + 4 * number) * float(np.exp(random.normal(0, 0.15))), 3)
        narrow = 0.2 if fault(3) and number == 2 and age < 4 else 1
        yield {
            "id": episode_id,
            "key": f"{'refused' if gate else 'episodes'}/{day_of(episode_id)}/{episode_id}.h5",
            "sha256": random.bytes(32).hex(),
            "size_bytes": int(duration_s * 30e6),
            "started_at": at.isoformat(),
            "started_s": at.timestamp(),
            "duration_s": duration_s,
            "timesteps": int(duration_s * 30),
            "station": f"cell-{station + 1:02}",
            "rig_revision": 1 + (age < 6 and station % 2),
            "calibration": f"{station * 7919 + (age < 6 and station % 2):012x}",
            "shift": shift,
            "operator": operator,
            "task": WORDINGS[random.integers(len(WORDINGS))].format(**variation),
            "card": card,
            "card_version": "2" if age < 8 else "1",
            "family": CARDS[card],
            "scene": ("kitchen", "workshop", "office")[station % 3],
            "variation": variation,
            "held_out": False,
            "outcome": None if discarded else "failure" if random.random() < 0.07 else "success",
            "termination": "discarded" if discarded else "operator",
            "saved": gate is None,
            "reason": gate and "The wrist camera sent nothing for 180 ms. Check its cable.",
            "refused_by": gate,
            "flags": ["stall"] * (take % 17 == 0),
            "loosened": ["skew: switched off"] * (fault(2) and age < 9),
            "cameras": [
                _camera(random, name, age, drifts=fault(4) and name == "wrist") for name in CAMERAS
            ],
            "jerk": 2400
            * random.lognormal(0, 0.2)
            * (1 + hours * 0.1 * (faults and operator == "op1")),
            "speed_deg_s": (9 + number) * random.lognormal(0, 0.1),
            "spread_deg": (14 + number) * random.lognormal(0, 0.1),
            "grasp_deg": (narrow * random.normal(0, (9, 6, 4, 1, 1, 1)) + 10 * number).tolist(),
            "path_deg": (random.normal(0, 4, 36) + 10 * number).tolist(),
        }


def _camera(random, name, age, drifts):
    noise = random.normal(size=6)
    return {
        "name": name,
        "verdict": "unknown" if noise[5] > 1.5 else "pass",
        "skew_ms": 1.5 * noise[0] + drifts * max(0, 7 - age),
        "latency_ms": CAMERAS[name] + noise[1],
        "reprojection_px": 0.2 + 0.02 * noise[2],
        "moved_mm": 0.3 + 0.05 * noise[2],
        "brightness": CAMERAS[name] + 70 + 6 * noise[3],
        "contrast": 40 + 3 * noise[4],
        "sharpness": 1.5 + 0.05 * noise[4],
    }


def _write(root, writer, rows, random, faults):
    empty = root / "empty"
    for day in {day_of(row["id"]) for row in rows}:
        own = [row for row in rows if day_of(row["id"]) == day]
        name = f"{writer}-{own[0]['shift'][:8]}"
        for folder in ("episodes", "refused", "manifests", "labels"):
            (root / folder / day).mkdir(parents=True, exist_ok=True)
        empty.touch()
        for row in own:
            os.link(empty, root / row["key"])
        empty.unlink()
        table = pa.Table.from_pylist(own, manifest.FACTS)
        (root / "manifests" / day / f"{name}.parquet").write_bytes(manifest.pack(table))
        reviews = [_review(row, random, faults) for row in own[::14] if row["outcome"]]
        (root / "labels" / day / f"{name}.jsonl").write_text("".join(reviews))


def _review(row, random, faults):
    disputed = faults and row["operator"] == "op2" and random.random() < 0.3
    labels = {"outcome": "failure" if disputed else row["outcome"]}
    entry = {"episode": row["id"], "at": row["started_at"], "by": "lead", "labels": labels}
    return json.dumps(entry | {"second_review": True}) + "\n"
