"""The rigid model on real recordings, beside the estimator that needs no model.

No real recording has a known skew. So shifts are planted in the frames' stamps, and halves are
compared, and each time the rig is learned again from nothing.

    make bench-rig_real ARGS="DATASET[=MODEL] ..."

A dataset is whatever `rigd audit` reads. It may also be a folder with one NAME.mp4, its stamps in
seconds in NAME.csv, and the camera's poses in pose.csv (stamp, x, y, z, qx, qy, qz, qw).
"""

import sys
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import av
import cv2
import numpy as np

from rigd.audit.inputs import open_input
from rigd.audit.jobs import AuditOptions, find_jobs
from rigd.audit.pictures import is_carried, track_pictures, windows_of
from rigd.audit.tracked import arms_of, motions_of
from rigd.timing.estimate import estimate
from rigd.timing.learning.learn import learn_camera
from rigd.timing.results import half_width_ms
from rigd.timing.rig.footage import Footage
from rigd.timing.rig.learned import ArmModel
from rigd.timing.tracking import Tracker, shrink
from rigd_calib.arms.shipped import load_kinematics
from rigd_drivers.streams import JointStream, SignalStream

EPISODES = 4
PLANTED_MS = (-21, 13, 150)


def dataset_cameras(path, model):
    """Each camera's name, footages, arms, and the arm that its name suggests is carrying it."""
    footages, named = defaultdict(list), {None: load_kinematics(model)} if model else {}
    for job in find_jobs(path, AuditOptions())[:EPISODES]:
        with open_input(job) as opened:
            recording = opened.recording
            arms = arms_of(opened, motions_of(recording), named).models
            for name, source in opened.frames.items():
                footages[name] += track_pictures(recording.streams[name], source).footages(
                    recording
                )
    for name, own in footages.items():
        yield (
            name,
            own,
            arms,
            min(arms, default=None) if is_carried(name, opened.origin, None) else None,
        )


def captured_cameras(path):
    video = next(path.glob("*.mp4"))
    stamps, poses = (
        np.loadtxt(each, delimiter=",", skiprows=1, ndmin=2)
        for each in (video.with_suffix(".csv"), path / "pose.csv")
    )
    frames_ns, poses_ns = (np.int64(1e9 * (rows[:, 0] - stamps[0, 0])) for rows in (stamps, poses))
    with av.open(video) as container:
        greys = [shrink(frame.to_ndarray(format="gray")) for frame in container.decode(video=0)]
    frames = list(zip(frames_ns.tolist(), map(Tracker().track, greys), strict=True))
    names = ("x", "y", "z", "qx", "qy", "qz", "qw")
    state = {"role": "state", "arm": "arm", "names": names, "units": ("m",) * 3 + ("",) * 4}
    streams = (
        JointStream(name="arm", **state),
        SignalStream(name="pose", rotation="quat_xyzw", **state),
    )
    motions = [(stream, poses_ns, poses[:, 1:]) for stream in streams]
    footage = Footage(frames, motions, greys[0].shape[::-1], inter_coded=True)
    yield video.stem, [footage], {"arm": ArmModel(stream="pose")}, "arm"


def timed(footages, arms, wrist_of):
    """Each footage's skew with no model and after learning, and what was learned."""

    def skews(learned):
        return [
            estimate(windows_of([each], "camera", learned, bool(wrist_of))) for each in footages
        ]

    plain = skews(None)
    near = [replace(f, near_ms=skew.skew_ms) for f, skew in zip(footages, plain, strict=True)]
    learned = learn_camera(near, arms, wrist_of)
    return plain, skews(learned), learned


def later(footage, ms):
    return replace(footage, frames=[(ns + ms * 10**6, points) for ns, points in footage.frames])


def half(footage, second):
    middle = len(footage.frames) // 2
    return replace(footage, frames=footage.frames[middle:] if second else footage.frames[:middle])


def words(skews, less_ms=0):
    return ", ".join(
        f"{skew.reason or skew.change.kind}"
        if skew.skew_ms is None or skew.change
        else f"{skew.skew_ms - less_ms:+.1f} ±{half_width_ms(skew):.1f}"
        for skew in skews
    )


def line(title, plain, skews, learned, less_ms=0):
    if model := learned.model:
        outcome = f"rigid, focal {model.lens.focal_px:.0f} px, readout {model.readout_ms:.0f} ms"
    else:
        outcome = learned.why_no_model
    row = f"{words(plain, less_ms)} | {words(skews, less_ms)} | {outcome}"
    print(f"  {title:<28}{row}", flush=True)


def report(footages, arms, wrist_of):
    whole = timed(footages, arms, wrist_of)
    line("As recorded", *whole)
    for ms in PLANTED_MS:
        shifted = [later(each, ms) for each in footages]
        line(f"{ms:+} ms planted, less that", *timed(shifted, arms, wrist_of), ms)
    for second, title in enumerate(("First half", "Second half")):
        halves = [half(each, second) for each in footages]
        plain, skews, learned = timed(halves, arms, wrist_of)
        line(f"{title}, alone", plain, skews, learned)
        windows = [windows_of([each], "camera", whole[2], bool(wrist_of)) for each in halves]
        line(f"{title}, whole's rig", plain, map(estimate, windows), whole[2])


if __name__ == "__main__":
    cv2.setNumThreads(1)
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    for argument in sys.argv[1:]:
        folder, _, model = argument.partition("=")
        path = Path(folder)
        is_captured = (path / "pose.csv").exists()
        for name, *rest in captured_cameras(path) if is_captured else dataset_cameras(path, model):
            print(
                f"{path.name}, {name}. Skew in ms with nothing learned | after learning | outcome"
            )
            report(*rest)
