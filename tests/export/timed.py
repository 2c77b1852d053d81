"""Crafted episodes whose top camera has the windows of simulated tracks with a known skew."""

from dataclasses import replace
from functools import cache

import h5py
import msgpack
import numpy as np

from rigd.episode import layout
from rigd.episode.layout import seal
from rigd.timing.window import METHOD
from tests.export.crafted import craft, ns
from tests.timing.world import Case, simulate

SLIP_MS, MOTIONS = 14, 3
SECONDS, FASTER = 10, 10  # The episode is so much shorter than its windows were.


@cache
def _windows(motion, skew_ms):
    return simulate(Case(seed=motion, seconds=SECONDS, skew_ms=skew_ms)).windows()


def _packed(window, vague):
    """A window in the episode's time. A vague one's frames have an uncertain age."""

    def at(time_ns):
        return int(ns(time_ns / 1e9 / FASTER))

    if evidence := window.evidence:
        evidence = replace(evidence, since_ns=at(evidence.since_ns), wander_ms=8.0 * vague)
    span = {"start_ns": at(window.start_ns), "stop_ns": at(window.stop_ns)}
    return replace(window, camera="top", evidence=evidence, **span).pack()


def take(store, skew_ms, vague=False, **meta):
    """A take that was saved, unless `meta` says otherwise. With no `skew_ms`, it has no windows."""
    motion = len(list(store.rglob("*.h5"))) % MOTIONS
    path = craft(store, duration_s=SECONDS // FASTER, **meta)
    windows = () if skew_ms is None else _windows(motion, skew_ms)
    records = [{"type": "windows", "windows": [_packed(w, vague) for w in windows]}]
    with h5py.File(path, "r+") as file:
        file[layout.WINDOWS] = np.frombuffer(msgpack.packb(records), np.uint8)
        file["evidence"].attrs["method"] = METHOD
    seal(path)
    return path


def shift_of(store, clean, slipped, **meta):
    return [take(store, skew_ms, **meta) for skew_ms in [0] * clean + [SLIP_MS] * slipped]
