"""Asks every driver what is plugged in, whether or not a station file names it."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import TypeVar

from pydantic import TypeAdapter

from rigd.config.devices import with_drivers
from rigd.config.validation import InvalidTable, as_model
from rigd.errors import RigdError
from rigd.plugins import Plugin, PluginError, Plugins, call_in_thread
from rigd_drivers.device import DeviceError, DeviceSettings
from rigd_drivers.driver import Driver, FoundDevice
from rigd_drivers.servos.adapters import Adapter, list_adapters

ANSWER_LIMIT_S = 20.0

T = TypeVar("T")


@dataclass(frozen=True)
class AttachedDevice:
    driver: Driver
    found: FoundDevice
    settings: DeviceSettings  # Of the table that was found for it.


@dataclass(frozen=True)
class Attached:
    """The devices and serial adapters, and a sentence on each driver that could not look."""

    devices: list[AttachedDevice]
    adapters: list[Adapter]
    problems: list[str]

    def lines(self) -> list[str]:
        return [
            *(
                f'{each.found.kind.title()} with driver = "{each.driver.name}": {each.found.title}'
                for each in self.devices
            ),
            *(f"Serial adapter: {adapter}" for adapter in self.adapters),
        ]


def find_attached(plugins: Plugins) -> Attached:
    drivers = with_drivers(plugins).all(Driver)
    devices, problems = [], list(drivers.problems)
    for plugin in drivers.plugins.values():
        try:
            for found in ask_driver(plugin, plugin.record.discover or list, FoundDevice):
                devices.append(_with_settings(plugin, found))
        except (DeviceError, RigdError) as error:
            problems.append(f'A device with driver = "{plugin.record.name}" is unusable. {error}')
    return Attached(devices, list_adapters(), problems)


def ask_driver(plugin: Plugin[Driver], call: Callable[[], Iterable[T]], kind: type[T]) -> list[T]:
    """Calls a driver's `discover` or `diagnose`. Raises DeviceError or RigdError."""
    if plugin.is_built_in:
        return list(call())
    outcome = call_in_thread(ANSWER_LIMIT_S, lambda: list(call()))
    if not outcome.done():
        raise PluginError(
            f"The {plugin} gave no answer in {ANSWER_LIMIT_S:g} s. Report this to its author."
        )
    with plugin.named_in_errors(DeviceError):
        answers = outcome.result()
        if not all(isinstance(answer, kind) for answer in answers):
            raise TypeError(f"each item of its answer must be a rigd.{kind.__name__}")
        # A dataclass takes any values, until it is made again from its fields.
        return [TypeAdapter(kind).validate_python(vars(answer)) for answer in answers]


def _with_settings(plugin: Plugin[Driver], found: FoundDevice) -> AttachedDevice:
    driver = plugin.record
    if (model := driver.settings_of(found.kind)) is None:
        raise PluginError(f"The {plugin} found a {found.kind}, but has no settings for one.")
    try:
        with plugin.named_in_errors():
            settings = as_model(model, {**found.table, "driver": driver.name})
            settings.streams(found.kind)
    except InvalidTable as invalid:
        why = " ".join(invalid.args)
        raise PluginError(f"The {plugin} refuses its own table for {found.title}: {why}") from None
    return AttachedDevice(driver, found, settings)
