"""The data card: an export's README."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from rigd.export.manifest import FOLDER, Manifest
from rigd.export.summary import cautions, figures

MOST_TASKS = 50
ALIGNMENTS = {
    "physical": "Pictures and joints go with what happened at the same instant: each camera's "
    "latency is removed. At deployment, give the policy the joint state of the instant at which "
    "its picture was exposed, and skip the actions whose time has passed.",
    "arrival": "Pictures and joints go with what a live loop would have held at the same instant, "
    "so each camera's latency is left in. At deployment, give the policy the latest picture and "
    "the latest joint state, from cameras with the same latency.",
}
ACTIONS = {
    "command": "the command as it was sent",
    "leader": "what the operator's device read",
    "next-state": "the state of the next row",
}


def card(manifest: Manifest) -> str:
    settings = manifest.settings
    tags = "robotics, rigd" + (", LeRobot" if settings.options.has_videos else "")
    blocks = [
        f"---\ntask_categories: [robotics]\ntags: [{tags}]\n---",
        f"# {_text(settings.name)}",
        *_overview(manifest),
        *_timing(manifest),
        *_vectors(manifest),
        *_contents(manifest),
    ]
    return "\n\n".join(blocks) + "\n"


def _overview(manifest: Manifest) -> Iterator[str]:
    settings, options, totals = manifest.settings, manifest.settings.options, figures(manifest)
    yield f"Robot demonstrations that passed rigd's gates, exported by rigd {settings.rigd}."
    splits = (f"{split} {ranges}" for split, ranges in manifest.ranges.items())
    facts = {
        "Format": options.format,
        "Episodes": f"{totals['episodes']} ({', '.join(splits)})",
        "Length": f"{totals['duration_s'] / 60:.1f} minutes",
        "Rows": f"{totals['rows']} at {totals['fps']} Hz" if options.has_rows else "",
        "Snapshot": ", ".join(settings.snapshots),
        "Idle starts and ends": "trimmed" if options.trim_idle else "kept",
        "Cut out": ", ".join(options.cut),
        "Split at": ", ".join(options.split_at),
        "Streams left out": ", ".join(options.without),
        "Padded to": f"{settings.padded_rows} rows" if settings.padded_rows else "",
    }
    yield _table(("", ""), [fact for fact in facts.items() if fact[1]])
    yield from (f"> {_text(caution)}".replace("\\`", "`") for caution in cautions(manifest))


def _timing(manifest: Manifest) -> Iterator[str]:
    options, records = manifest.settings.options, manifest.records
    yield f"## Alignment: {options.align}"
    yield ALIGNMENTS[options.align]
    rows = []
    for name, camera in figures(manifest)["cameras"].items():
        latencies_ms = [ms for r in records if (ms := r.cameras[name].latency_ms) is not None]
        rows.append(
            (
                name + (" (reference)" if camera["reference"] else ""),
                _span_ms(latencies_ms),
                _span_ms(camera["offset_range_ms"]),
                _span_ms([camera["pairing_error_ms"]]),
                camera["repeats"],
                f"{camera['copied']} of {len(records)}",
            )
        )
    head = ("Camera", "Latency", "Offset", "Pairing error", "Repeated rows", "Videos copied")
    yield _table(head, rows)
    yield "The offset is how much older the picture is than its row's state, as an episode's mean."


def _vectors(manifest: Manifest) -> Iterator[str]:
    options, shape = manifest.settings.options, manifest.settings.shape
    yield "## Names and units"
    if options.has_rows:
        ahead = " It is stored one row early, as ACT reads it one row late."
        yield f"The action is {ACTIONS[options.action]}." + ahead * (options.format == "aloha")
    rows = [
        (key, index, each.name, each.unit, each.convention)
        for key, elements in shape.vectors.items()
        for index, each in enumerate(elements)
    ]
    yield _table(("Vector", "Index", "Name", "Unit", "Convention"), rows)
    for name, depth in shape.depth.items():
        yield f"{_text(name)} is lossless, in steps of {depth.scale_m:g} m. 0 means no reading."


def _contents(manifest: Manifest) -> Iterator[str]:
    records = manifest.records
    yield "## Contents"
    tasks = Counter(record.task for record in records)
    yield _table(("Task", "Episodes"), tasks.most_common(MOST_TASKS))
    if len(tasks) > MOST_TASKS:
        yield f"There are {len(tasks) - MOST_TASKS} more tasks."
    days = sorted(record.recorded["started_at"][:10] for record in records)
    calibrations = {record.calibration for record in records if record.calibration}
    uncalibrated = sum(not record.calibration for record in records)
    facts = {
        "Recorded": f"{days[0]} to {days[-1]}",
        "Outcomes": _tally(record.labels["outcome"] for record in records),
        "Stations": _tally(record.recorded["station"] for record in records),
        "Operators": len({record.recorded["operator"] for record in records}),
        "Flags": _tally(flag for record in records for flag in record.flags) or "none",
        "Rejudged": sum(record.revision > 0 for record in records),
        "With a person in view": sum(record.labels["person_in_view"] for record in records),
        "Calibrations": f"{len(calibrations)}; {uncalibrated} episodes have none",
    }
    yield _table(("", ""), facts.items())
    yield (
        f"`{FOLDER}/` has the export's options, each episode's origin, checksum and labels, the "
        "devices' descriptions, and the calibrations."
    )


def _tally(values: Iterable[str]) -> str:
    return ", ".join(f"{value} ({count})" for value, count in Counter(values).most_common())


def _span_ms(values_ms: Sequence[float]) -> str:
    ends = dict.fromkeys(f"{end(values_ms):z.1f}" for end in (min, max) if values_ms)
    return " to ".join(ends) + " ms" if ends else ""


def _table(head: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = [head, ["---"] * len(head), *([_text(str(cell)) for cell in row] for row in rows)]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def _text(text: str) -> str:
    """Users' words stay words in Markdown."""
    return re.sub(r"([\\`*\[\]<>|&~$]|\b_|_\b)", r"\\\1", " ".join(text.split()))
