"""Reads a folder for each episode, with `joints.csv` (seconds, then radians) and MP4 videos."""

import numpy as np

import rigd


def find(path, options):
    tables = sorted(path.glob("*/joints.csv"))
    return [rigd.EpisodeSource(id=table.parent.name, path=table) for table in tables]


def read(source, options):
    table = np.genfromtxt(source.path, delimiter=",", names=True, encoding="utf-8-sig")
    time_ns, names = np.rint(table["time"] * 1e9).astype(int), table.dtype.names[1:]
    position = np.column_stack([table[name] for name in names])
    arm = rigd.JointStream(
        name="arm_state", role="state", arm="arm", names=names, units=["rad"] * len(names)
    )
    streams = {arm.name: rigd.Series(arm, {"time_ns": time_ns, "position": position})}
    videos = {file.stem: rigd.Video(file) for file in sorted(source.path.parent.glob("*.mp4"))}
    for name, video in videos.items():
        width, height, rate_hz = video.describe()
        camera = rigd.CameraStream(name=name, width=width, height=height, rate_hz=rate_hz)
        streams[name] = rigd.Series(camera, {"time_ns": time_ns})  # Frame i belongs to row i.
    return rigd.DatasetEpisode(streams, videos)


READER = rigd.Reader("csv", find, read)
