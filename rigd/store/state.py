"""An episode's current state: what was recorded, with all that was decided since laid over it."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from datetime import datetime
from typing import Any

from rigd.episode.meta import Labels
from rigd.gates.recording import Incident, Recording
from rigd.gates.verdict import Finding, Verdict
from rigd.store.corrections import CameraTiming, with_corrections
from rigd.store.log import Entry, LabelChange, Rejudgement
from rigd.store.recalls import NAMES, Recall

UNLABELLED = Labels().model_dump(mode="json") | {"excluded": None, "restored": False}
SETTLED_BY_A_LABEL = ("outcome", "task")  # Gates that flag the lack of that label.


@dataclass(frozen=True)
class EpisodeState:
    """An episode's latest labels, verdict and recall, with the entries that led to them."""

    # With the latest labels, and the keys `tags`, `excluded`, `restored` and `corrections`.
    meta: dict[str, Any]
    verdict: Verdict
    recalled: str | None  # The ID of the first recall that covers it.
    rejudgements: list[Rejudgement]  # Oldest first. A restoration is one.
    history: Sequence[Entry]
    origin: dict[str, Any]  # What a recall asks about: see `Recall.covers_take`.


def current_state(
    meta: Mapping[str, Any],
    verdict: Verdict,
    calibration: str | None,
    history: Sequence[Entry] = (),
    recalls: Iterable[Recall] = (),
) -> EpisodeState:
    """Lay an episode's log entries, and the recalls in force, over what was recorded.

    `meta` is the file's /meta, or as much of it as is known, and `calibration` is a hash.
    """
    latest, origin = with_labels(meta, history), origin_of(meta, calibration, history)
    rejudgements = rejudgements_of(history)
    verdict = _settled(rejudgements[-1].verdict if rejudgements else verdict, latest)
    return EpisodeState(
        meta=latest,
        verdict=_with_unjudged_faults(verdict, history),
        recalled=next((recall.id for recall in recalls if recall.covers_take(origin)), None),
        rejudgements=rejudgements,
        history=history,
        origin=origin,
    )


def with_labels(meta: Mapping[str, Any], history: Sequence[Entry]) -> dict[str, Any]:
    """An episode's /meta with the latest value of each label, and with its corrections."""
    latest = {**UNLABELLED, "paraphrases": [], "segments": [], "tags": {}, **meta}
    for entry in (entry for entry in history if not entry.second_review):
        given = entry.labels.model_fields_set & LabelChange.model_fields.keys()
        change = entry.labels.model_dump(mode="json", include=given)
        if entry.added_paraphrases:
            both = [*latest["paraphrases"], *entry.added_paraphrases]
            change["paraphrases"] = list(dict.fromkeys(both))
        tags = latest["tags"] | entry.labels.tags
        latest |= change | {"tags": {key: tag for key, tag in tags.items() if tag is not None}}
        if entry.restores:
            latest |= {"restored": True, "termination": "operator"}
        if latest["outcome"] != "failure":
            latest["failure_class"] = None
        for incident in map(asdict, entry.incidents):
            if incident not in (known := latest.get("incidents", [])):
                latest["incidents"] = [*known, incident]
    corrections = {
        camera: timing.correction.model_dump(mode="json")
        for camera, timing in timing_of(history).items()
        if timing.correction
    }
    return latest | with_corrections(meta, corrections)


def timing_of(history: Iterable[Entry]) -> dict[str, CameraTiming]:
    """The latest word on each camera's timing. Only a person's replaces a person's."""
    words = [word for entry in history for word in entry.timing.items()]
    return dict(words) | {camera: timing for camera, timing in words if timing.by_hand}


def on_verdict(history: Iterable[Entry]) -> list[Entry]:
    """The entries that bear on an episode's verdict: its rejudgements and its amendments."""
    return [entry for entry in history if entry.revision or entry.is_amendment]


def rejudgements_of(history: Iterable[Entry]) -> list[Rejudgement]:
    """The verdicts that count, oldest first.

    An amendment's does not if its writer had missed an entry, such as a person's new limits.
    """
    return [
        entry.revision
        for earlier, entry in enumerate(on_verdict(history))
        if entry.revision and (entry.revision.follows >= earlier or not entry.is_amendment)
    ]


def unjudged(history: Sequence[Entry]) -> list[Entry]:
    """An episode's amendments, unless its verdict was given with all of them in view.

    Their writer may have lacked the file, or the verdict's writer may have lacked their log.
    """
    entries, verdicts = on_verdict(history), rejudgements_of(history)
    is_judged = verdicts and verdicts[-1].follows + 1 >= len(entries)
    return [] if is_judged else [entry for entry in entries if entry.is_amendment]


def labelled(recording: Recording, meta: Mapping[str, Any]) -> Recording:
    """A recording with the latest labels of `meta`, for judging it again."""
    session = recording.session and replace(
        recording.session,
        termination=meta["termination"],
        outcome=meta["outcome"],
        has_task=bool(meta["task"].strip()),
    )
    incidents = tuple(Incident(**incident) for incident in meta["incidents"])
    return replace(recording, session=session, incidents=incidents)


def origin_of(
    meta: Mapping[str, Any], calibration: str | None, history: Iterable[Entry] = ()
) -> dict[str, Any]:
    """When, where and by whom a take was recorded, with every operator and consent it has had."""
    operators, consents = [meta.get("operator")], [meta.get("consent")]
    consent_since_s = -math.inf if meta.get("consent") else math.inf
    for entry in (entry for entry in history if entry.is_mend):
        operators.append(entry.labels.operator)
        if "consent" in entry.labels.model_fields_set:
            consents.append(entry.labels.consent)
            given_s = min(consent_since_s, entry.at.timestamp())
            consent_since_s = given_s if entry.labels.consent else math.inf
    return {name: meta.get(name) for name in (*NAMES, "operator")} | {
        "calibration": calibration,
        "started_s": datetime.fromisoformat(meta["started_at"]).timestamp(),
        "operators": list(dict.fromkeys(filter(None, operators))),
        "consents": list(dict.fromkeys(filter(None, consents))),
        "consent_since_s": consent_since_s,
    }


def _with_unjudged_faults(verdict: Verdict, history: Sequence[Entry]) -> Verdict:
    """A verdict with the faults that no gate has judged yet, so that they refuse all the same."""
    entries = unjudged(history)
    found = [
        Finding(name="skew", stream=name, verdict=f.verdict, effect=f.effect, message=f.message)
        for name, timing in timing_of(entries).items()
        if (f := timing.fault)
    ]
    found += [
        Finding(
            name="camera_moved", stream=i.stream, verdict="fail", effect="refuse", message=i.message
        )
        for entry in entries
        for i in entry.incidents
        if i.kind == "moved"
    ]
    if not found:
        return verdict
    saved = verdict.saved and all(finding.effect != "refuse" for finding in found)
    return Verdict(saved=saved, gates=(*found, *verdict.gates))


def _settled(verdict: Verdict, meta: Mapping[str, Any]) -> Verdict:
    """A verdict in which the findings that a label has answered pass."""
    answered = {(gate, "flag") for gate in SETTLED_BY_A_LABEL if meta[gate]}
    if meta["restored"]:  # A rejudge may not have known of that.
        answered.add(("complete", "refuse"))
    passes = [f.name for f in verdict.gates if (f.name, f.effect) in answered]
    if not passes:
        return verdict
    gates = [f for f in verdict.gates if (f.name, f.effect) not in answered]
    gates += [Finding(name=name, verdict="pass", effect="none") for name in passes]
    return Verdict(saved=all(f.effect != "refuse" for f in gates), gates=tuple(gates))
