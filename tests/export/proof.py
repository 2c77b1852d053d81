"""The closing proof: `rigd audit` times an export from its pictures and joints alone."""

import io
import json
from statistics import fmean

import pyarrow.parquet as pq

from rigd.audit.episode import audit_episode
from rigd.audit.jobs import AuditOptions, find_jobs
from rigd.audit.report import AuditReport
from tests.export.commands import run

LATENCY_MS = 80
TOLERANCE_MS = 3
QUARTER_PERIOD_MS = 1000 / 30 / 4
SIZE = {"driver": "sim", "width": 320, "height": 240}
CAMERAS = {
    "top": {**SIZE, "view": "top", "delay_ms": LATENCY_MS},
    "wrist": {**SIZE, "arm": "main"},
}


def reported_and_found_ms(store, out, align):
    """For each camera, the mean offset that the export records, and the skew that is audited."""
    run("export", store, out, "--align", align)
    for path in out.glob("data/*/*.parquet"):
        table = pq.read_table(path)
        stamps = [name for name in table.column_names if name.startswith("capture.")]
        pq.write_table(table.drop_columns(stamps), path)
    report = AuditReport(io.BytesIO())
    for job in find_jobs(out, AuditOptions()):
        report.add(audit_episode(job))
    lines = (out / "provenance/episodes.jsonl").read_text().splitlines()
    records = [json.loads(line)["cameras"] for line in lines]
    return {
        name: (fmean(each[name]["offset_ms"] for each in records), report.cameras[name].skew_ms)
        for name in CAMERAS
    }
