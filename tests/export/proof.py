"""The closing proof: `rigd audit` times an export from its pictures and joints alone."""

import json
import subprocess
import sys

import pyarrow.parquet as pq

LATENCY_MS = 80
TOLERANCE_MS = 3
SIZE = {"driver": "sim", "width": 320, "height": 240}
CAMERAS = {
    "top": {**SIZE, "view": "top", "delay_ms": LATENCY_MS},
    "wrist": {**SIZE, "arm": "main"},
}


def rigd(*arguments):
    command = [sys.executable, "-m", "rigd", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True)


def reported_and_found_ms(store, out, align):
    """For each camera, the offset that the export reports and the skew that the audit measures."""
    export = rigd("export", store, out, "--align", align, "--json")
    assert export.returncode == 0, export.stderr
    for path in out.glob("data/*/*.parquet"):
        table = pq.read_table(path)
        stamps = [name for name in table.column_names if name.startswith("capture.")]
        pq.write_table(table.drop_columns(stamps), path)
    found = json.loads(rigd("audit", out, "--json", "--jobs", 1).stdout)["cameras"]
    reported = json.loads(export.stdout)["cameras"]
    return {name: (reported[name]["offset_ms"], found[name]["skew_ms"]) for name in reported}
