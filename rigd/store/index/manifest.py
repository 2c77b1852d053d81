"""A manifest: a Parquet file with a row of facts for each episode, as its file has them."""

import io
from collections.abc import Collection, Mapping
from typing import TYPE_CHECKING, Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

if TYPE_CHECKING:
    from rigd.gates.verdict import Verdict

VERSION = "1"  # Raise it when a column, or how it is computed, changes.

_TEXT, _NUMBER = pa.string(), pa.float32()
_TEXTS, _NUMBERS = pa.list_(_TEXT), pa.list_(_NUMBER)
CAMERA_FIGURES = (
    *("skew_ms", "latency_ms", "reprojection_px", "moved_mm"),
    *("brightness", "contrast", "sharpness"),
)
_CAMERA = pa.struct({"name": _TEXT, "verdict": _TEXT} | dict.fromkeys(CAMERA_FIGURES, _NUMBER))

FACTS = pa.schema(
    {
        "id": _TEXT,
        "key": _TEXT,
        "sha256": _TEXT,  # The checksum in its user block.
        "size_bytes": pa.int64(),
        "started_at": _TEXT,
        "started_s": pa.float64(),  # Unix time.
        "duration_s": pa.float64(),
        "timesteps": pa.int32(),
        "station": _TEXT,
        "rig_revision": pa.int32(),
        "calibration": _TEXT,
        "shift": _TEXT,
        "operator": _TEXT,
        "consent": _TEXT,
        "task": _TEXT,
        "card": _TEXT,
        "card_version": _TEXT,
        "family": _TEXT,
        "scene": _TEXT,
        "variation": pa.map_(_TEXT, _TEXT),
        "held_out": pa.bool_(),
        "outcome": _TEXT,
        "failure_class": _TEXT,
        "termination": _TEXT,
        "saved": pa.bool_(),
        "reason": _TEXT,
        "refused_by": _TEXT,
        "flags": _TEXTS,
        "loosened": _TEXTS,
        "cameras": pa.list_(_CAMERA),
        "jerk": _NUMBER,
        "speed_deg_s": _NUMBER,
        "spread_deg": _NUMBER,
        "grasp_deg": _NUMBERS,
        "path_deg": _NUMBERS,
        "skews": _TEXT,  # JSON of each camera's `TakeSkew`. Null in a manifest of rigd 0.1.
    }
)

# What the logs add. They also replace the labels and the verdict above.
STATE = pa.schema(
    {
        "labels": _TEXT,  # JSON of those given since that an export may hold.
        "notes": _TEXT,
        "person_in_view": pa.bool_(),
        "first_opinion": _TEXT,
        "second_opinion": _TEXT,
        "revision": pa.int32(),
        "why": _TEXT,  # Of the latest revision.
        "recalled": _TEXT,
        "tags": pa.map_(_TEXT, _TEXT),
        "excluded": _TEXT,  # The reason.
        "restored": pa.bool_(),
        "corrections": _TEXT,  # JSON, by camera. Null if it never had a word on its timing.
        "usable": pa.bool_(),  # `why_unfit` finds no reason.
        # Null until a label sets the operator or the consent.
        "operators": _TEXTS,  # All that it has ever had.
        "consents": _TEXTS,
        "consent_since_s": pa.float64(),  # Since when it has named one, in Unix time.
    }
)
ROWS = pa.unify_schemas([FACTS, STATE])

# Trying a dictionary on numbers, and on texts that never repeat, would triple the time to write.
_UNIQUE = ("id", "key", "sha256", "started_at", "skews")
_REPEATING = [field.name for field in ROWS if field.type == _TEXT and field.name not in _UNIQUE]
_WRITING = {"store_schema": False, "write_statistics": False, "write_page_checksum": True}


def verdict_columns(verdict: "Verdict") -> dict[str, Any]:
    refusal = next(iter(verdict.refusals), None)
    return {
        "saved": verdict.saved,
        "reason": refusal and refusal.message,
        "refused_by": refusal and refusal.name,
        "flags": sorted({gate.name for gate in verdict.flags}),
    }


def pack(table: pa.Table, notes: Mapping[str, str] | None = None) -> bytes:
    sink = io.BytesIO()
    with pq.ParquetWriter(sink, table.schema, use_dictionary=_REPEATING, **_WRITING) as writer:
        writer.write_table(table)
        writer.add_key_value_metadata({"version": VERSION, **(notes or {})})
    return sink.getvalue()


def unpack(content: bytes) -> pa.Table | None:
    """A manifest's facts, or None for a damaged file or one of another version."""
    try:
        file = pq.ParquetFile(pa.BufferReader(content), page_checksum_verification=True)
        if (file.metadata.metadata or {}).get(b"version") != VERSION.encode():
            return None
        table = file.read(use_threads=False)
        if "skews" not in table.column_names:
            table = table.append_column("skews", pa.nulls(len(table), _TEXT))
        return table.cast(FACTS)
    except (pa.ArrowException, OSError, ValueError):
        return None


def among(table: pa.Table, values: Collection[str], column: str = "id") -> pa.Table:
    return table.filter(pc.is_in(table[column], pa.array(list(values), pa.string())))


def with_column(table: pa.Table, name: str, column: Any) -> pa.Table:
    return table.set_column(table.schema.get_field_index(name), name, column)


def once_each(tables: list[pa.Table]) -> pa.Table:
    """Merge tables into one row for each ID, in order. An earlier table wins."""
    table = pa.concat_tables([FACTS.empty_table(), *tables])
    first: dict[str, int] = {}
    for position, episode_id in enumerate(table["id"].to_pylist()):
        first.setdefault(episode_id, position)
    return table.take(pa.array([first[key] for key in sorted(first)], pa.int64()))
