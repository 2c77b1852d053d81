"""The schemas of an episode's JSON. `python -m tests.episode.schemas DIR` writes them."""

import json
import sys
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter

from rigd.episode.meta import Meta
from rigd.gates.verdict import Verdict
from rigd_calib.model import Calibration


def schemas() -> dict[str, Any]:
    parts: dict[str, Any] = {"meta": Meta, "calibration": Calibration | None, "verdict": Verdict}
    dialect = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
    return {name: dialect | TypeAdapter(part).json_schema() for name, part in parts.items()}


if __name__ == "__main__":
    for name, schema in schemas().items():
        Path(sys.argv[1], f"{name}.json").write_text(json.dumps(schema, indent=1) + "\n")
