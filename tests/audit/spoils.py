"""Ways to spoil a camera's grey pictures, and harmless things that resemble them.

Each takes `Footage` and gives one picture for each row. Times assume 30 fps.
"""

import io
from dataclasses import dataclass
from functools import partial

import av
import cv2
import numpy as np


@dataclass
class Footage:
    own: np.ndarray  # [row, y, x]
    other: np.ndarray  # The same camera in another take.
    random: np.random.Generator

    def place(self, length):
        """Somewhere that leaves a second on each side."""
        first = self.random.integers(30, len(self.own) - length - 30)
        return slice(first, first + length)


def through_codec(frames, crf=20, key_every=250):
    file, (height, width) = io.BytesIO(), (side // 2 * 2 for side in frames[0].shape)
    options = {"crf": str(crf), "g": str(key_every), "preset": "veryfast", "threads": "1"}
    colour = np.full((height // 2, width), 128, np.uint8)
    with av.open(file, "w", format="mp4") as container:
        stream = container.add_stream("libx264", 30, options=options)
        stream.width, stream.height = width, height
        for frame in frames:
            planes = np.vstack([frame[:height, :width], colour])
            container.mux(stream.encode(av.VideoFrame.from_ndarray(planes, format="yuv420p")))
        container.mux(stream.encode())
    file.seek(0)
    with av.open(file) as container:
        return [frame.to_ndarray()[:height] for frame in container.decode(video=0)]


def untouched(f):
    return f.own


def backwards(f):
    return f.own[::-1]


def text_order(f):
    return f.own[sorted(range(len(f.own)), key=str)]


def shuffled(f, block):
    blocks = np.array_split(np.arange(len(f.own)), len(f.own) // block)
    order = np.arange(len(blocks))
    while (np.diff(order) == 1).mean() > 0.5:
        f.random.shuffle(order)
    return f.own[np.concatenate([blocks[index] for index in order])]


def neighbours_swapped(f, every):
    rows = np.arange(len(f.own))
    firsts = np.arange(0, len(rows) - 1, every)
    rows[firsts], rows[firsts + 1] = firsts + 1, firsts
    return f.own[rows]


def torn(f, shape, share):
    frames, (count, height, width) = f.own.copy(), f.own.shape
    for row in f.random.choice(np.arange(4, count), max(1, round(share * (count - 4))), False):
        top = f.random.integers(height // 6, 5 * height // 6)
        part = slice(top, top + height // 8 if shape == "band" else height)
        if shape in ("slid", "band"):
            by = f.random.integers(width // 8, 7 * width // 8)
            frames[row, part] = np.roll(frames[row, part], by, axis=1)
        elif shape in ("grey", "green"):
            frames[row, part] = 128 if shape == "grey" else 0
        else:
            frames[row, part] = f.own[row - (1 if shape == "previous" else 4), part]
    return frames


def repeated(f, times, length=None):
    rows, part = np.arange(len(f.own)), f.place(length) if length else slice(None)
    rows[part] -= rows[part] % times
    return f.own[rows]


def frozen(f):
    return f.own[[len(f.own) // 2] * len(f.own)]


def of_another_take(f, where):
    frames, half = f.own.copy(), len(f.own) // 2
    halves = {"whole": slice(None), "first": slice(half), "second": slice(half, None)}
    part = halves.get(where) or f.place(where)
    frames[part] = f.other[part]
    return frames


def stray(f, row):
    frames = f.own.copy()
    frames[f.place(1) if row is None else row] = f.other[len(f.other) // 3]
    return frames


def _lit(frames, gains):
    return (frames * np.asarray(gains, np.float32)).clip(0, 235).astype(np.uint8)


def lamp(f):
    """It lights one side more than the other, and is on for a while."""
    frames, part = f.own.copy(), f.place(f.random.integers(20, 120))
    frames[part] = _lit(frames[part], np.linspace(1.05, 1.5, frames.shape[2]))
    return frames


def flicker_bands(f):
    rows, y = np.ogrid[: len(f.own), : f.own.shape[1]]
    phase = 2 * np.pi * (rows * f.random.uniform(0.1, 0.5) + 3 * y / f.own.shape[1])
    return _lit(f.own, (1 + 0.08 * np.sin(phase))[..., None])


def exposure_steps(f):
    gains = np.repeat(f.random.uniform(0.85, 1.1, len(f.own) // 45 + 1), 45)
    return _lit(f.own, gains[: len(f.own), None, None])


def passing_hand(f):
    """A dark shape crosses most of the picture in a third of a second, three times."""
    frames, (_, height, width) = f.own.copy(), f.own.shape
    for _ in range(3):
        for step, frame in enumerate(frames[f.place(10)]):
            centre = round(width * (step / 6 - 0.25)), height // 2
            cv2.ellipse(frame, centre, (width // 4, 2 * height // 3), 20, 0, 360, 45, cv2.FILLED)
    return frames


HARMLESS = {
    each.__name__: each for each in (untouched, lamp, flicker_bands, exposure_steps, passing_hand)
}
# Each with the gate that should name it.
SPOILS = {
    "backwards": (backwards, "frame_order"),
    "text order": (text_order, "frame_order"),
    **{f"shuffled by {n}": (partial(shuffled, block=n), "frame_order") for n in (1, 10, 30, 90)},
    **{
        f"swapped every {n}": (partial(neighbours_swapped, every=n), "frame_order") for n in (2, 10)
    },
    **{
        f"torn {shape} {share:.0%}": (partial(torn, shape=shape, share=share), "torn_frames")
        for shape, share in (
            *(("slid", share) for share in (0.06, 1)),
            *((shape, 0.15) for shape in ("band", "grey", "green", "previous", "older")),
        )
    },
    **{f"{30 // n} fps": (partial(repeated, times=n), "repeated_frames") for n in (2, 3, 6, 30)},
    "5 fps for 3 s": (partial(repeated, times=6, length=90), "repeated_frames"),
    "frozen": (frozen, "frozen_picture"),
    **{
        f"another take, {where}": (partial(of_another_take, where=where), "foreign_video")
        for where in ("whole", "first", "second", 30, 90)
    },
    "stray first": (partial(stray, row=0), "stray_frames"),
    "stray last": (partial(stray, row=-1), "stray_frames"),
    "stray middle": (partial(stray, row=None), "stray_frames"),
    "one torn": (partial(torn, shape="slid", share=0), "stray_frames"),
}
