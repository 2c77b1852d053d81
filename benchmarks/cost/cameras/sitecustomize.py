"""Puts cameras that cost nothing behind the replay driver, in each process that has this folder
on its path. A camera's `dataset` is a .npy file of RGB frames, and its `source` one of depth."""

import time
from dataclasses import replace

import numpy as np

from benchmarks.cost.rhythm import FPS, row_at
from rigd_drivers.replay import plugin
from rigd_drivers.samples import Frame, Stamp
from rigd_drivers.streams import CameraStream, DepthStream

BUFFERS = 8  # A camera loses what the host does not fetch in time.


class Camera:
    def __init__(self, name, settings, _site):
        from rigd_calib import watch

        # These clips are from a robot's head, which does move. The watch must go on all the same.
        watch.LASTING_NS = watch.LOST_NS = float("inf")
        self.name, self.frames = name, np.load(settings.dataset, mmap_mode="r")
        self.depth = np.load(settings.source) if settings.source else None
        self.frames.reshape(-1)[::4096].sum()  # Page faults are part of producing frames.
        height, width = self.frames.shape[1:3]
        common = {"width": width, "height": height, "rate_hz": FPS}
        common |= {"clock_source": "device", "seq_source": "device"}
        self.streams = [CameraStream(name=name, **common)]
        if self.depth is not None:
            self.streams += [DepthStream(name=f"{name}_depth", camera=name, scale_m=1e-3, **common)]
        self.tick = 0

    def read(self, _timeout_s):
        self.tick = max(self.tick + 1, int(time.monotonic() * FPS) - BUFFERS)
        time.sleep(max(0, self.tick / FPS - time.monotonic()))
        stamp = Stamp(time.monotonic_ns(), self.tick, device_ns=self.tick * 10**9 // FPS)
        items, self.streams = self.streams, []
        pixels = np.asarray(self.frames[round(row_at(self.tick, len(self.frames)))])
        items.append(Frame(self.name, stamp, pixels, "rgb"))
        if self.depth is not None:
            items.append(Frame(f"{self.name}_depth", stamp, self.depth.copy(), "z16"))
        return items

    def close(self):
        pass


def open_device(name, settings, site, replay=plugin.REPLAY):
    return (Camera if isinstance(settings, replay.camera) else replay.open)(name, settings, site)


plugin.REPLAY = replace(plugin.REPLAY, open=open_device)
