"""Sets for GR00T name the parts of a vector in a file of their own."""

from collections.abc import Iterator
from pathlib import Path

from pydantic import BaseModel, Field, ValidationError

from rigd_drivers.datasets import limits
from rigd_drivers.files import read_text

MODALITY = Path("meta/modality.json")
VECTORS = ("observation.state", "action")


class _Part(BaseModel):
    start: int = Field(ge=0)
    end: int
    original_key: str | None = None


class _Modality(BaseModel):
    state: dict[str, _Part] = {}
    action: dict[str, _Part] = {}


def part_names(root: Path) -> dict[str, tuple[str, ...]]:
    """For each vector whose parts leave no hole."""
    try:
        modality = _read(root)
    except (OSError, ValidationError):
        return {}
    found = {}
    for key, parts in zip(VECTORS, (modality.state, modality.action), strict=True):
        names = {
            index: f"{name}_{index - part.start}"
            for name, part in parts.items()
            if part.original_key in (None, key)
            for index in range(part.start, min(part.end, limits.WIDEST))
        }
        if names.keys() == set(range(len(names))):
            found[key] = tuple(names[index] for index in range(len(names)))
    return found


def modality_notes(root: Path) -> Iterator[str]:
    try:
        if (root / MODALITY).exists():
            _read(root)
    except (OSError, ValidationError) as error:
        why = error.strerror if isinstance(error, OSError) else error.errors()[0]["msg"]
        yield f"{MODALITY} cannot be read, so it does not name the arms' parts: {why}."


def _read(root: Path) -> _Modality:
    text = read_text(root / MODALITY, limits.DESCRIPTION_BYTES, errors="replace")
    return _Modality.model_validate_json(text)
