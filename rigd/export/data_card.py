"""The data card: an export's README."""

import re
import shutil
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from rigd.export.formats import FullExporter
from rigd.export.manifest import FOLDER, SETTINGS, Manifest
from rigd.export.omissions import REASONS
from rigd.export.staging import cleared_path, replace_file
from rigd.export.summary import cautions, deployment, figures, span_ms
from rigd.export.totals import AppliedCorrection

README = "README.md"
CARD = f"{FOLDER}/card.md"
FIRST_README = f"{FOLDER}/first-readme.md"
LAST_WORDS = "the devices' descriptions, and the calibrations."
MOST_TASKS = MOST_CORRECTIONS = 50
ALIGNMENTS = {
    "physical": "Pictures and joints go with what happened at the same instant.",
    "arrival": "Pictures and joints go with what a live loop would have held at the same instant.",
}
CORRECTED_FROM = {"pooled": "{} takes, pooled", "check": "a shift check", "person": "a person"}
ACTIONS = {
    "command": "the command as it was sent",
    "leader": "what the operator's device read",
    "next-state": "the state of the next row",
}


def write_card(folder: Path, manifest: Manifest, exporter: FullExporter) -> list[str]:
    """Writes the card, and also as the README unless the user edited that. Returns a note if so."""
    readme, last_card, text = manifest.find(README), manifest.find(CARD), _card(manifest, exporter)
    if not readme.exists():
        is_edited = False
    elif last_card.exists():
        is_edited = readme.read_bytes().split() != last_card.read_bytes().split()
    elif not (is_edited := not readme.read_bytes().rstrip().endswith(LAST_WORDS.encode())):
        # An edit inside it would not show.
        shutil.copyfile(readme, cleared_path(folder / FIRST_README))
    for name in [CARD] if is_edited else [CARD, README]:
        replace_file(folder / name, text)
    return [f"{README} was edited, and is left as it is. The data card is {CARD}."] * is_edited


def _card(manifest: Manifest, exporter: FullExporter) -> str:
    settings = manifest.settings
    tags = ", ".join(["robotics", "rigd", *exporter.card_tags])
    blocks = [
        f"---\ntask_categories: [robotics]\ntags: [{tags}]\n---",
        f"# {_escaped(settings.name)}",
        *_overview(manifest, exporter),
        *_timing(manifest),
        *_skews(manifest),
        *_vectors(manifest, exporter),
        *_contents(manifest),
        *_left_out(manifest),
        f"`{FOLDER}/` has the export's options, each episode's origin, checksum and labels, "
        + LAST_WORDS,
    ]
    return "\n\n".join(blocks) + "\n"


def _overview(manifest: Manifest, exporter: FullExporter) -> Iterator[str]:
    settings, options, totals = manifest.settings, manifest.settings.options, figures(manifest)
    lenient = ", some with loosened limits" * bool(manifest.totals.loosened)
    yield (
        f"Robot demonstrations that passed rigd's gates{lenient}, exported by rigd {settings.rigd}."
    )
    yield from map(_escaped, deployment(manifest))
    splits = (f"{split} {ranges}" for split, ranges in manifest.totals.ranges.items())
    facts = {
        "Format": options.format,
        "Episodes": f"{totals['episodes']} ({', '.join(splits)})",
        "Length": f"{totals['duration_s'] / 60:.1f} minutes",
        "Rows": f"{totals['rows']} at {totals['fps']} Hz" if exporter.needs.has_rows else "",
        "Snapshot": ", ".join(settings.snapshots),
        "Idle starts and ends": "trimmed" if options.trim_idle else "kept",
        "Cut out": ", ".join(options.cut),
        "Split at": ", ".join(options.split_at),
        "Streams left out": ", ".join(options.without),
        "Padded to": f"{settings.padded_rows} rows" if settings.padded_rows else "",
    }
    yield _table(("", ""), [fact for fact in facts.items() if fact[1]])
    yield from (
        f"> {_escaped(caution)}".replace("\\`", "`") for caution in cautions(manifest, exporter)
    )


def _timing(manifest: Manifest) -> Iterator[str]:
    align, totals = manifest.settings.options.align, manifest.totals
    yield f"## Alignment: {align}"
    yield ALIGNMENTS[align]
    rows = [
        (
            name + (" (reference)" if camera.is_reference else ""),
            span_ms([ms for ms in camera.latencies_ms if ms is not None]),
            span_ms([camera.offset_ms]),
            span_ms([camera.pairing_error_ms]),
            camera.repeats,
            f"{camera.copied} of {len(totals)}",
        )
        for name, camera in totals.cameras.items()
    ]
    head = ("Camera", "Latency", "Offset", "Pairing error", "Repeated rows", "Videos copied")
    yield _table(head, rows)
    yield "The offset is the largest distance between a picture's exposure and its row's state."


def _skews(manifest: Manifest) -> Iterator[str]:
    totals = manifest.totals
    if not totals.cameras:
        return
    yield "## Skew and corrections"
    rows = [
        (name, span_ms([] if c.skew_ms is None else [c.skew_ms]), c.unestimated, c.corrected)
        for name, c in totals.cameras.items()
    ]
    yield _table(("Camera", "Largest skew", "Episodes with no estimate", "Corrected"), rows)
    yield "A skew is an episode's best estimate, after its correction. A latency includes that."
    if corrections := totals.corrections:
        head = ("Correction", "Camera", "Taken out", "95% interval", "From", "Episodes")
        yield _table(head, map(_correction_row, corrections[:MOST_CORRECTIONS]))
    if len(corrections) > MOST_CORRECTIONS:
        yield f"`{SETTINGS}` lists {len(corrections) - MOST_CORRECTIONS} more."


def _correction_row(applied: AppliedCorrection) -> Sequence[object]:
    made = applied.correction
    size, interval = (span_ms(ms, "+z.1f") for ms in ([made.skew_ms], made.interval_ms or ()))
    return (
        made.id,
        applied.camera,
        size,
        interval,
        CORRECTED_FROM[made.source].format(made.episodes),
        applied.episodes,
    )


def _vectors(manifest: Manifest, exporter: FullExporter) -> Iterator[str]:
    options, shape = manifest.settings.options, manifest.settings.shape
    yield "## Names and units"
    if exporter.needs.has_rows:
        yield f"The action is {ACTIONS[options.action]}. {exporter.action_note}".strip()
    rows = [
        (key, index, each.name, each.unit, each.convention)
        for key, elements in shape.vectors.items()
        for index, each in enumerate(elements)
    ]
    yield _table(("Vector", "Index", "Name", "Unit", "Convention"), rows)
    for name, depth in shape.depth.items():
        yield f"{_escaped(name)} is lossless, in steps of {depth.scale_m:g} m. 0 means no reading."


def _contents(manifest: Manifest) -> Iterator[str]:
    totals = manifest.totals
    yield "## Contents"
    yield _table(("Task", "Episodes"), totals.tasks.most_common(MOST_TASKS))
    if len(totals.tasks) > MOST_TASKS:
        yield f"There are {len(totals.tasks) - MOST_TASKS} more tasks."
    calibrations = totals.calibrations.keys() - {None}
    # One person has another pseudonym under each key.
    operators = max(map(len, totals.operators.values()))
    facts = {
        "Recorded": f"{min(totals.days)} to {max(totals.days)}",
        "Outcomes": _tally(totals.outcomes),
        "Stations": _tally(totals.stations),
        "Operators": f"at least {operators}" if len(totals.operators) > 1 else operators,
        "Flags": _tally(totals.flags) or "none",
        "Rejudged": totals.rejudged,
        "With a person in view": totals.with_people,
        "Calibrations": f"{len(calibrations)}; {totals.calibrations[None]} episodes have none",
        "With learned lenses and poses": totals.with_learned_geometry,
    }
    yield _table(("", ""), facts.items())


def _left_out(manifest: Manifest) -> Iterator[str]:
    yield "## Left out"
    rows = [(REASONS[reason][0], count) for reason, count in manifest.settings.left_out.items()]
    verdict = "these were" if rows else "none was"
    yield f"Of the episodes that were asked for when it was last written, {verdict} left out."
    if rows:
        yield _table(("Episodes", "Count"), rows)


def _tally(counts: Counter[str]) -> str:
    return ", ".join(f"{value} ({count})" for value, count in counts.most_common())


def _table(head: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = [head, ["---"] * len(head), *([_escaped(str(cell)) for cell in row] for row in rows)]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def _escaped(text: str) -> str:
    """Escapes a user's words for Markdown."""
    return re.sub(r"([\\`*\[\]<>|&~$]|\b_|_\b)", r"\\\1", " ".join(text.split()))
