"""Reads the `model` keys of a station's arms."""

from collections.abc import Mapping
from contextlib import suppress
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
            if (field := type(table).model_fields.get("model")) is None:
                continue
            arm = getattr(table, "arm", None) or name
            with suppress(CalibError):
                if isinstance(field.default, str):
                    keys.defaults[arm] = _load(field.default, file)
            try:
                if "model" in table.model_fields_set and (text := dict(table)["model"]):
                    keys.written[arm] = _load(str(text), file)
            except CalibError as error:
                # A plugin's driver may have a key of this name for something else.
                is_ours = field.exclude_if is ArmSettings.model_fields["model"].exclude_if
                if is_ours or arm in keys.defaults:
                    raise error_in(file, [f"{section}.{name}.model: {error}"]) from None
    return keys


def _load(text: str, file: Path) -> Kinematics | None:
    from rigd_calib.arms.shipped import load_model  # Here, so that only a key costs scipy's import.

    return load_model(text, file.parent)
