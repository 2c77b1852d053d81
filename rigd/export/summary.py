"""What an export came to: its figures, and what its user should know before training."""

from collections.abc import Iterator
from statistics import fmean
from typing import Any

from rigd.errors import did_you_mean
from rigd.export.manifest import Manifest
from rigd.export.plan import Plan

ACT_WIDTH = 14
NOTABLE_RATE_ERROR = 0.02
FEWEST_ROWS_FOR_A_RATE = 200


def figures(manifest: Manifest) -> dict[str, Any]:
    settings, records = manifest.settings, manifest.records
    return {
        "format": settings.options.format,
        "align": settings.options.align,
        "fps": settings.shape.fps,
        "episodes": len(records),
        "rows": sum(record.rows for record in records),
        "duration_s": round(sum(record.duration_s for record in records), 3),
        "snapshots": settings.snapshots,
        "cameras": {name: _camera(manifest, name) for name in records[0].cameras},
    }


def _camera(manifest: Manifest, name: str) -> dict[str, Any]:
    records = manifest.records
    own = [record.cameras[name] for record in records]
    offsets_ms = [each.offset_ms for each in own]
    return {
        "reference": all(record.reference == name for record in records),
        "copied": sum(each.copied for each in own),
        "repeats": sum(each.repeats for each in own),
        "offset_ms": round(fmean(offsets_ms, [record.duration_s for record in records]), 3),
        "offset_range_ms": [min(offsets_ms), max(offsets_ms)],
        "pairing_error_ms": max(each.pairing_error_ms for each in own),
    }


def cautions(manifest: Manifest) -> Iterator[str]:
    """True of the export, whenever it is read."""
    records, shape = manifest.records, manifest.settings.shape
    if silent := sum(not record.task.strip() for record in records):
        yield f"{silent} of the episodes have no task text. Give them one with `rigd label`."
    if len(robots := sorted({record.robot or "unnamed" for record in records})) > 1:
        yield f"It holds several kinds of robot: {'; '.join(robots)}."
    if manifest.settings.options.has_videos and set(ranges := manifest.ranges) != {"train"}:
        yield (
            "LeRobot trains on every episode, those held back too. Give it only the train split "
            f"({ranges.get('train', 'empty')}) as its `episodes`."
        )
    unmeasured = [
        name for name in shape.cameras if any(r.cameras[name].latency_ms is None for r in records)
    ]
    if unmeasured and manifest.settings.options.align == "physical":
        yield f"The latency of {', '.join(unmeasured)} was not always known, and is then left in."
    stretched = [
        record
        for record in records
        if record.rows >= FEWEST_ROWS_FOR_A_RATE
        and abs(record.duration_s * 1e9 / (record.stop_ns - record.start_ns) - 1)
        > NOTABLE_RATE_ERROR
    ]
    if stretched and not manifest.settings.options.fps:
        yield (
            f"In {len(stretched)} of the episodes the reference camera missed its declared rate, "
            f"so they play at the wrong speed. Use --fps {shape.fps} for true time."
        )
    if manifest.settings.options.format == "aloha":
        if len(shape.vectors["state"]) != ACT_WIDTH:
            yield f"The original ACT expects {ACT_WIDTH} joints. Set its state_dim to this robot's."
        if len({(camera.width, camera.height) for camera in shape.cameras.values()}) > 1:
            yield "ACT needs its cameras to have one size. Train on those that do."
        if len({record.rows for record in records}) > 1 and not manifest.settings.padded_rows:
            yield "The original ACT needs episodes of one length. Use --equal-lengths for it."


def remarks(plan: Plan) -> Iterator[str]:
    """True of this run."""
    options = plan.options
    if plan.emptied:
        yield f"Trimming and cutting left nothing of: {', '.join(plan.emptied)}."
    for kind in (*options.cut, *options.split_at) if plan.orders else ():
        if kind not in plan.segment_kinds:
            hint = did_you_mean(kind, plan.segment_kinds) if plan.segment_kinds else ""
            yield f"No episode has a segment of the kind '{kind}'. {hint}".strip()
    if plan.has_depth and not options.depth:
        yield "Depth was left out. --depth adds it."
