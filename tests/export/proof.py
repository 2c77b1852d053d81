"""The closing proof: `rigd audit` times an export from its pictures and joints alone."""

import json
import subprocess
import sys
from statistics import fmean

import pyarrow.parquet as pq

LATENCY_MS = 80
TOLERANCE_MS = 3
QUARTER_PERIOD_MS = 1000 / 30 / 4
SIZE = {"driver": "sim", "width": 320, "height": 240}
CAMERAS = {
    "top": {**SIZE, "view": "top", "delay_ms": LATENCY_MS},
    "wrist": {**SIZE, "arm": "main"},
}


def rigd(*arguments):
    command = [sys.executable, "-m", "rigd", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True)


def reported_and_found_ms(store, out, align):
    """For each camera, the mean offset that the export records, and the skew that is audited."""
    export = rigd("export", store, out, "--align", align)
    assert export.returncode == 0, export.stderr
    for path in out.glob("data/*/*.parquet"):
        table = pq.read_table(path)
        stamps = [name for name in table.column_names if name.startswith("capture.")]
        pq.write_table(table.drop_columns(stamps), path)
    found = json.loads(rigd("audit", out, "--json", "--jobs", 1).stdout)["cameras"]
    lines = (out / "provenance/episodes.jsonl").read_text().splitlines()
    records = [json.loads(line)["cameras"] for line in lines]
    return {
        name: (fmean(each[name]["offset_ms"] for each in records), found[name]["skew_ms"])
        for name in CAMERAS
    }
