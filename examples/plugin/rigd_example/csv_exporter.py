"""Writes each episode's state and action as a CSV file."""

import csv

import numpy as np

import rigd


def write(episode, path):
    keys = [key for key in ("state", "action") if key in episode.vectors]
    rows = np.hstack([episode.vectors[key] for key in keys])
    with path.open("w", newline="", encoding="utf-8") as file:
        table = csv.writer(file)
        table.writerow(["time_ns", *(f"{k}.{name}" for k in keys for name in episode.names[k])])
        table.writerows([time_ns, *row] for time_ns, row in zip(episode.time_ns, rows, strict=True))


EXPORTER = rigd.Exporter("csv", write, suffix=".csv")
