"""An export's figures, and what its user should know before training."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

from rigd.errors import did_you_mean
from rigd.export.formats import FullExporter
from rigd.export.manifest import Manifest
from rigd.export.omissions import omission_notes
from rigd.export.plan import Plan
from rigd.export.privacy import HIDDEN

DEPLOYMENTS = {
    "physical": "Each camera's latency is taken out. At deployment, give the policy the joint "
    "state from midway between its pictures' exposures, and skip the actions whose time has "
    "passed. For a plain loop, such as LeRobot's, export with --align arrival instead.",
    "arrival": "Each camera's latency is left in. At deployment, give the policy the latest "
    "picture and the latest joint state, from cameras with the same latency.",
}
WITHOUT_ROWS = (
    "Each camera's latency is taken out of its messages' stamps. For a plain loop, export with "
    "--align arrival, and pair the messages by their log times."
)


def deployment(manifest: Manifest) -> Iterator[str]:
    """What a policy's loop must do to meet what it was trained on. It is said before all else."""
    settings, totals = manifest.settings, manifest.totals
    if not totals.cameras:
        return
    align = settings.options.align
    yield DEPLOYMENTS[align] if settings.shape.fps or align == "arrival" else WITHOUT_ROWS
    if totals.corrected:
        by_camera = defaultdict(list)
        for each in totals.corrections:
            by_camera[each.camera].append(each.correction.skew_ms)
        sizes = "; ".join(f"{name} by {span_ms(ms, '+z.1f')}" for name, ms in by_camera.items())
        effect = (
            "That is taken out as a part of the latency."
            if align == "physical"
            else "That is a part of the latency, so it is left in too, and only the stamps show it."
        )
        yield f"{totals.corrected} of the episodes have a corrected time ({sizes}). {effect}"


def span_ms(values_ms: Sequence[float], form: str = "z.1f") -> str:
    ends = dict.fromkeys(format(end(values_ms), form) for end in (min, max) if values_ms)
    return " to ".join(ends) + " ms" if ends else ""


def figures(manifest: Manifest) -> dict[str, Any]:
    settings, totals = manifest.settings, manifest.totals
    return {
        "format": settings.options.format,
        "align": settings.options.align,
        "fps": settings.shape.fps,
        "episodes": len(totals),
        "rows": totals.rows,
        "duration_s": round(totals.duration_s, 3),
        "snapshots": settings.snapshots,
        "splits": dict(totals.counts),
        "flags": dict(totals.flags.most_common()),
        "loosened": [
            {"what": what, "why": why, "episodes": count}
            for (what, why), count in totals.loosened.items()
        ],
        "corrections": [each.model_dump(mode="json") for each in totals.corrections],
        "without_skew_estimate": totals.unestimated,
        "cameras": {
            name: {
                "reference": camera.is_reference,
                "copied": camera.copied,
                "repeats": camera.repeats,
                "offset_ms": camera.offset_ms,
                "pairing_error_ms": camera.pairing_error_ms,
                "skew_ms": camera.skew_ms,
                "corrected": camera.corrected,
                "without_skew_estimate": camera.unestimated,
            }
            for name, camera in totals.cameras.items()
        },
    }


def cautions(manifest: Manifest, exporter: FullExporter) -> Iterator[str]:
    """Sentences on what anyone who trains on the export should know."""
    yield from _on_verdicts(manifest)
    yield from _on_measurements(manifest)
    yield from _on_contents(manifest)
    yield from exporter.cautions(manifest)


def remarks(plan: Plan) -> Iterator[str]:
    """Sentences on what this run left out, or found no use for."""
    options = plan.request.options
    yield from omission_notes(plan.omissions)
    for kind in (*options.cut, *options.split_at) if plan.positions else ():
        if kind not in plan.segment_kinds:
            hint = did_you_mean(kind, plan.segment_kinds) if plan.segment_kinds else ""
            yield f"No episode has a segment of the kind '{kind}'. {hint}".strip()
    if plan.has_depth and not options.depth:
        yield "Depth was left out. --depth adds it."


def _on_verdicts(manifest: Manifest) -> Iterator[str]:
    totals = manifest.totals
    if flags := dict(totals.flags.most_common()):
        counts = ", ".join(f"{gate} {count}" for gate, count in flags.items())
        unproven = " A skew flag means that the timing is not proven." * ("skew" in flags)
        example = "skew" if "skew" in flags else next(iter(flags))
        yield f"Flagged episodes: {counts}.{unproven} --without-flag {example} leaves those out."
    alike = defaultdict(list)
    for (what, why), count in totals.loosened.items():
        alike[count, why].append(what)
    for (count, why), whats in alike.items():
        limits, reason = "; ".join(whats), f" They were rejudged because: {why}" if why else ""
        yield f"{count} of the episodes were judged more leniently than usual ({limits}).{reason}"


def _on_measurements(manifest: Manifest) -> Iterator[str]:
    totals = manifest.totals
    if totals.skewed:
        yield f"In {totals.skewed} of the episodes, the best estimate of skew is beyond the limit."
    if totals.unestimated:
        cameras = ((name, each.unestimated) for name, each in totals.cameras.items())
        counts = ", ".join(f"{name} {count}" for name, count in cameras if count)
        yield (
            f"{totals.unestimated} of the episodes have a camera with no estimate of its skew "
            f"({counts}), so no limit is known to hold for it."
        )
    if totals.with_learned_geometry:
        yield (
            f"{totals.with_learned_geometry} of the episodes have lenses and poses that were "
            "learned from motion. They are no calibration: each states its error."
        )


def _on_contents(manifest: Manifest) -> Iterator[str]:
    settings, totals = manifest.settings, manifest.totals
    if silent := sum(count for task, count in totals.tasks.items() if not task.strip()):
        yield f"{silent} of the episodes have no task text. Give them one with `rigd label`."
    if totals.with_hidden_names:
        yield f"In {totals.with_hidden_names} of the episodes, a name in the task became {HIDDEN}."
    if len(robots := sorted(robot or "unnamed" for robot in totals.robots)) > 1:
        yield f"It holds several kinds of robot: {'; '.join(robots)}."
    if totals.with_names:
        yield (
            f"{totals.with_names} of the episodes are from an earlier rigd, and name their "
            "operators and consents. Export to a new folder before you share it."
        )
    if totals.counts.keys() - settings.splits:
        yield (
            "It holds held-out episodes from an earlier rigd, which a trainer may read. Export to "
            f"a new folder, or train only on these: {totals.ranges.get('train', 'none')}."
        )
    unmeasured = [n for n in settings.shape.cameras if None in totals.cameras[n].latencies_ms]
    if unmeasured and settings.options.align == "physical":
        yield f"The latency of {', '.join(unmeasured)} was not always known, and is then left in."
