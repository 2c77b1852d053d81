"""Names inside an episode file. docs/episode-format.md is the specification."""

FORMAT = "rigd.episode"
FORMAT_VERSION = 1

GROUPS = {"camera": "cameras", "depth": "depth", "joints": "joints", "signal": "signals"}
PAYLOADS = ("video", "data", "offsets")  # Datasets of a stream that are not columns.
MEASURES = "evidence/pictures"
WINDOWS = "evidence/windows"
ESTIMATES = "evidence/estimates"
