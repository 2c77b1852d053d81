"""The results of `rigd retime`, as JSON and as lines of text."""

from collections.abc import Sequence
from typing import Any

from rigd.daemon.logs import one_line
from rigd.store.log import Entry
from rigd.store.retiming import Made
from rigd.store.run_advice import WHY_NOT
from rigd.store.shift_runs import CameraRun

Json = dict[str, Any]


def described_run(each: CameraRun, corrected: int) -> Json:
    run, take = each.run, each.run.telling_take
    skew, obstacle = run.skew(take), run.obstacle(take)
    return {
        "station": each.station,
        "shift": each.shift,
        "camera": each.camera,
        "episodes": [take.id for take in run.takes],
        "pooled": len(run.pooled),
        "latency_ms": skew and round(take.applied_ms + skew.ms, 2),
        "skew_ms": skew and round(skew.ms, 2),
        "interval_ms": skew and [round(end_ms, 2) for end_ms in skew.interval_ms],
        "after_slip": run.after_slip,
        "corrected": corrected,
        "not_corrected": obstacle and WHY_NOT[obstacle],
    }


def described_change(entry: Entry) -> Json:
    revision = entry.revision
    return {
        "id": entry.episode,
        "was_saved": revision and revision.previous.saved,
        "saved": revision and revision.verdict.saved,
        "reason": next((f.message for f in revision.verdict.refusals), None) if revision else None,
        "cameras": {
            camera: timing.model_dump(mode="json", include={"correction", "fault"})
            for camera, timing in entry.timing.items()
        },
    }


def described_correction(made: Made) -> Json:
    entry = made.entry
    return made.correction.model_dump(mode="json") | {
        "pooled": made.correction.episodes,
        "episodes": made.episodes,
        "camera": made.camera,
        "at": entry.at.isoformat(),
        "by": entry.by,
        "why": entry.timing[made.camera].why,
    }


def print_corrections(made: Sequence[Json]) -> None:
    for each in made:
        what = f"{each['camera']}  {_number(each)}  {_span(each['episodes'])}"
        print(one_line(f"{each['id']}  {what}  by {each['by']}: {each['why']}"))
    if not made:
        print("No correction is in force in these episodes.")


def print_result(result: Json, is_by_hand: bool) -> None:
    for run in result["runs"]:
        left = f"  Left as it is: {run['not_corrected']}." if run["not_corrected"] else ""
        left = f"  {run['corrected']} already corrected." if run["corrected"] else left
        print(one_line(f"{run['camera']}  {_span(run['episodes'])}  {_number(run)}{left}"))
    for change in result["changes"]:
        print(one_line(_change(change)))
    counted = f"{len(result['changes'])} of {result['episodes']} episodes"
    options = '--apply --why "..."' if is_by_hand else "--apply"
    if not result["episodes"]:
        print("No episode was selected. See what there is with `rigd ls`.")
    elif result["applied"]:
        print(f"{counted} were changed.")
    else:
        print(f"{counted} would change." + f" Write that with {options}." * bool(result["changes"]))


def _span(ids: Sequence[str]) -> str:
    return ids[0] if len(ids) == 1 else f"{ids[0]} to {ids[-1]} ({len(ids)})"


def _number(found: Json) -> str:
    if found["skew_ms"] is None:
        return "no number"
    low_ms, high_ms = found["interval_ms"] or (0, 0)
    error = f" ±{(high_ms - low_ms) / 2:.1f}" if found["interval_ms"] else ""
    return f"{found['skew_ms']:+.1f}{error} ms"


def _change(change: Json) -> str:
    verdict = "saved" if change["saved"] else "refused"
    verdict = f"{'still' if change['saved'] == change['was_saved'] else 'now'} {verdict}"
    cameras = "; ".join(
        f"{camera} corrected by {made['skew_ms']:+.1f} ms"
        if (made := timing["correction"])
        else f"{camera} not corrected"
        for camera, timing in change["cameras"].items()
    )
    verdict = "not judged" if change["saved"] is None else verdict
    return f"{change['id']}  {verdict:13}  {cameras}. {change['reason'] or ''}".rstrip()
