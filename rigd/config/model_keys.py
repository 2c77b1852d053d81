"""Reads the `model` keys of a station's arms."""

from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from rigd.config.validation import error_in
from rigd_calib.errors import CalibError
from rigd_calib.model import Kinematics
from rigd_drivers.device import ArmSettings, Settings


class ModelKeys(NamedTuple):
    """Each by arm. None stands for "none"."""

    defaults: dict[str, Kinematics | None]  # Those that drivers give the key.
    written: dict[str, Kinematics | None]


def read_model_keys(file: Path, sections: Mapping[str, Mapping[str, Settings]]) -> ModelKeys:
    """The models that these tables name. Raises if one cannot be read."""
    keys = ModelKeys({}, {})
    for section, tables in sections.items():
        for name, table in tables.items():
            if not (text := dict(table).get("model")):
                continue
            into = keys.written if "model" in table.model_fields_set else keys.defaults
            try:
                into[getattr(table, "arm", None) or name] = _load(str(text), file)
            except CalibError as error:
                if _is_rigds_key(table):
                    raise error_in(file, [f"{section}.{name}.model: {error}"]) from None
    return keys


def _is_rigds_key(table: Settings) -> bool:
    """A plugin that declares `model` itself may mean more by it than rigd knows."""
    declared, ours = type(table).model_fields.get("model"), ArmSettings.model_fields["model"]
    return declared is not None and declared.exclude_if is ours.exclude_if


def _load(text: str, file: Path) -> Kinematics | None:
    from rigd_calib.arms.shipped import load_model  # Here, so that only a key costs scipy's import.

    return load_model(text, file.parent)
