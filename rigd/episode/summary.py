"""One line's worth of an episode, for listings."""

from pathlib import Path
from typing import Any

from rigd.episode.reader import Episode


def summary_of(path: Path, episode: Episode) -> dict[str, Any]:
    meta, gates = episode.meta, episode.verdict["gates"]
    refusal = next((gate for gate in gates if gate["effect"] == "refuse"), None)
    return {
        **{key: meta[key] for key in ("id", "started_at", "station", "shift", "operator", "task")},
        "path": str(path),
        "duration_s": round((meta["stop_ns"] - meta["start_ns"]) / 1e9, 3),
        "outcome": meta["outcome"],
        "failure_class": meta["failure_class"],
        "saved": episode.verdict["saved"],
        "reason": refusal and refusal["message"],
        "flags": sorted({gate["name"] for gate in gates if gate["effect"] == "flag"}),
    }
