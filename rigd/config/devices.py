"""Checks each device's table against the settings of the driver that it names."""

import re
from collections.abc import Mapping
from contextlib import suppress
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from pydantic import BaseModel, Field, TypeAdapter

from rigd.config.validation import NO_DRIVER_KEY, InvalidTable, as_model, unknown_choice
from rigd.errors import did_you_mean
from rigd.plugins import BUILT_IN, Plugin, PluginError, Plugins
from rigd_drivers.device import CameraSettings, DeviceSettings
from rigd_drivers.driver import DeviceKind, Driver
from rigd_drivers.streams import Name

SECTIONS: dict[DeviceKind, str] = {"camera": "cameras", "arm": "arms", "signal": "signals"}
STREAM_NAMES: TypeAdapter[tuple[str, ...]] = TypeAdapter(tuple[Name, ...])


class Unusable(CameraSettings):
    """Stands for a device's table, of any kind, whose driver is unknown or broken."""

    problem: str = Field(exclude=True)
    is_unknown: bool = Field(False, exclude=True)


def with_drivers(plugins: Plugins) -> Plugins:
    """The plugins without the files that cannot have a driver.

    Drivers are imported by rigd's own processes. A gate's file must not be, as it may crash them.
    """
    return Plugins(tuple(filter(_mentions_driver, plugins.files)))


def _mentions_driver(file: Path) -> bool:
    with suppress(OSError):
        return bool(re.search(b"Driver|DRIVER", file.read_bytes()))
    return True  # Loading it says what is wrong.


def device_settings(
    kind: DeviceKind,
    name: str,
    table: Mapping[str, Any],
    plugins: Plugins | None,
    within: type[BaseModel],
) -> DeviceSettings:
    """The table as its driver's settings, or else an `Unusable`. Raises InvalidTable.

    Without `plugins`, only rigd's own drivers are loaded.
    """
    keys = (SECTIONS[kind], name)
    path = ".".join(keys)
    if "driver" not in table:
        raise InvalidTable(f"{path}: {NO_DRIVER_KEY}")
    typed = str(table["driver"])
    driver = typed.strip().lower()
    if plugins is None and driver not in Plugins().all(Driver, BUILT_IN).plugins:
        return Unusable(driver=driver, problem=f"{path}: Its driver was not loaded.")
    plugins = plugins or Plugins()
    try:
        plugin = plugins.one(Driver, driver)
    except PluginError:
        return _without_driver(kind, path, typed, plugins)
    if (model := plugin.record.settings_of(kind)) is None:
        return _without_driver(kind, path, typed, plugins)
    try:
        with plugin.named_in_errors():
            settings = as_model(model, {**table, "driver": driver}, within, keys)
            if not plugin.is_built_in:
                _try_out(settings, plugin)
    except PluginError as error:
        return Unusable(driver=driver, problem=f"{path}: {error}")
    return settings


def _try_out(settings: DeviceSettings, plugin: Plugin[Driver]) -> None:
    """Makes the calls that every process will make, while an error can still name the plugin."""
    if not STREAM_NAMES.validate_python(settings.streams("device"), strict=True):
        raise PluginError(f"The {plugin} gives no stream. Report this to its author.")
    type(settings).model_validate(settings.model_dump(mode="json", exclude_unset=True))


def _without_driver(kind: DeviceKind, path: str, typed: str, plugins: Plugins) -> Unusable:
    found = plugins.all(Driver)
    able = [name for name, plugin in found.plugins.items() if plugin.record.settings_of(kind)]
    if found.problems:
        hint = f" {did_you_mean(typed, able)}" if get_close_matches(typed, able) else ""
        why = f"No driver that loads is called '{typed}'. {' '.join(found.problems)}{hint}"
    else:
        advice = "If it is a plugin's, install that, or name its file in `plugins`."
        why = f"{unknown_choice(typed, able)} {advice}"
    return Unusable(driver=typed, problem=f"{path}.driver: {why}", is_unknown=not found.problems)
