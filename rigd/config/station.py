"""Reads and checks the station file. docs/configuration.md lists its keys."""

import hashlib
import json
import os
from collections import Counter
from collections.abc import Iterator, Mapping
from functools import cached_property
from itertools import islice
from operator import not_
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Self, get_args

from pydantic import (
    BeforeValidator,
    Field,
    JsonValue,
    SerializeAsAny,
    TypeAdapter,
    ValidationError,
    model_validator,
)
from pydantic_core import to_jsonable_python

from rigd.config import location
from rigd.config.devices import SECTIONS, Unusable, device_settings, with_drivers
from rigd.config.sections import (
    CheckSettings,
    OffloadSettings,
    RecordingSettings,
    SimSettings,
    VideoSettings,
)
from rigd.config.validation import MOVE_UP, InvalidTable, as_model, error_in
from rigd.errors import RigdError, did_you_mean
from rigd.gates.rules import GateTables, Preset, Rules
from rigd.plugins import Plugin, Plugins
from rigd_drivers.device import CameraSettings, DeviceSettings, Settings, Site, depth_stream
from rigd_drivers.driver import Driver
from rigd_drivers.pedals.settings import PedalSettings
from rigd_drivers.servos.settings import TeleopSettings
from rigd_drivers.streams import Name
from rigd_drivers.tap.settings import TapArm, TapSettings

if TYPE_CHECKING:
    from rigd.config.model_keys import ModelKeys
    from rigd_calib.model import Kinematics

FreeTable = Annotated[dict[str, JsonValue], BeforeValidator(to_jsonable_python)]  # Dates as text.
TEXT_KEYS = ("name", "preset", "store", "cards")
MOST_DEVICES = 64  # Of a kind. Each gets a process.


class Station(Settings):
    """The settings of a station file, and what follows from them."""

    name: str = Field("station", min_length=1)
    preset: Preset = "standard"
    store: str = Field(".", pattern=r"^[^\x00]*$")
    cards: str | None = Field(None, pattern=r"^[^\x00]+$")
    # `exclude_if` leaves a key out while it is empty, so that a file without it keeps its hash.
    plugins: list[str] = Field([], exclude_if=not_)
    cameras: dict[Name, SerializeAsAny[CameraSettings]] = Field({}, max_length=MOST_DEVICES)
    arms: dict[Name, SerializeAsAny[DeviceSettings]] = Field({}, max_length=MOST_DEVICES)
    signals: dict[Name, SerializeAsAny[DeviceSettings]] = Field(
        {}, max_length=MOST_DEVICES, exclude_if=not_
    )
    tap: TapSettings | None = None
    teleop: dict[Name, TeleopSettings] = {}
    pedals: dict[Name, PedalSettings] = {}
    gates: GateTables = {}
    check: CheckSettings = CheckSettings()
    recording: RecordingSettings = RecordingSettings()
    video: VideoSettings = VideoSettings()
    offload: OffloadSettings = Field(OffloadSettings(), exclude=True)  # It reaches no episode.
    setup: FreeTable = {}
    sim: SimSettings = SimSettings()

    _file: Path
    _plugin_set: Plugins
    _driver_set: Plugins | None

    @property
    def file(self) -> Path:
        return self._file

    @property
    def plugin_set(self) -> Plugins:
        """The installed plugins, and those in the files that `plugins` names."""
        return self._plugin_set

    @cached_property
    def store_root(self) -> Path:
        return location.store_root(self._file, self.store)

    @cached_property
    def site(self) -> Site:
        return Site(self._file.parent, location.run_dir(self.store_root), self.sim.seed)

    @cached_property
    def devices(self) -> dict[str, DeviceSettings]:
        """Every camera, arm and signal, and the tap if it is used. Each gets a worker."""
        arms = {name: arm for name, arm in self.arms.items() if not isinstance(arm, TapArm)}
        devices: dict[str, DeviceSettings] = {**self.cameras, **arms, **self.signals}
        if self.tap or self.teleop or len(arms) < len(self.arms):
            tap = self.tap or TapSettings()
            driven = [stream for arm, pair in self.teleop.items() for stream in pair.streams(arm)]
            required = tuple(dict.fromkeys([*tap.required, *driven]))
            devices["tap"] = tap.model_copy(update={"required": required})
        return devices

    @cached_property
    def driver_problems(self) -> dict[str, str]:
        """For each device whose driver is unknown or broken, a sentence that says so."""
        return {name: d.problem for name, d in self.devices.items() if isinstance(d, Unusable)}

    def require_drivers(self, *, may_be_broken: bool = False) -> None:
        """Raises if a driver is unknown or broken. Commands that open no device need not ask."""
        unusable = [device for device in self.devices.values() if isinstance(device, Unusable)]
        if problems := [each.problem for each in unusable if each.is_unknown or not may_be_broken]:
            raise error_in(self.file, problems)
        self.named_models()

    def named_models(self) -> "dict[str, Kinematics | None]":
        """By arm, the models that the file itself names."""
        return self.model_keys().written

    def model_keys(self) -> "ModelKeys":
        """The models that its arms' tables name. Raises if one cannot be read."""
        from rigd.config.model_keys import read_model_keys  # Here, so that no worker loads it.

        return read_model_keys(self.file, {"arms": self.arms, "teleop": self.teleop})

    @cached_property
    def drivers(self) -> dict[str, Plugin[Driver]]:
        """Each device's driver, if it can be used."""
        return {
            name: (self._driver_set or Plugins()).one(Driver, device.driver)
            for name, device in self.devices.items()
            if name not in self.driver_problems
        }

    def driver_title(self, device: str) -> str:
        """The subject of a sentence about a device's driver. It names a third party's."""
        plugin = self.drivers.get(device)
        return f"The {plugin}" if plugin and not plugin.is_built_in else "Its driver"

    def must_flow(self, device: str) -> tuple[str, ...]:
        """The streams whose silence is a fault of the device, and not of a program behind it."""
        plugin = self.drivers.get(device)
        return () if plugin and plugin.record.is_pushed else self.devices[device].streams(device)

    @cached_property
    def required_streams(self) -> tuple[str, ...]:
        return tuple(s for name, device in self.devices.items() for s in device.streams(name))

    @cached_property
    def camera_streams(self) -> dict[str, CameraSettings]:
        """The colour streams, each with its camera's table. A stereo camera has two."""
        return {
            stream: camera
            for name, camera in self.cameras.items()
            for stream in camera.streams(name)
            if stream != depth_stream(name)
        }

    @property
    def is_simulated(self) -> bool:
        return any(plugin.record.is_simulated for plugin in self.drivers.values())

    @cached_property
    def rules(self) -> Rules:
        return Rules(self.preset, self.gates)

    @model_validator(mode="after")
    def _names_fit_together(self) -> Self:
        devices = Counter([*self.cameras, *self.arms, *self.signals, "tap", "rigd"])
        if shared := [name for name, count in devices.items() if count > 1]:
            raise ValueError(f"The name '{shared[0]}' is taken. Give each device its own.")
        if shared := [name for name, count in Counter(self.required_streams).items() if count > 1]:
            raise ValueError(f"Two devices give a stream called '{shared[0]}'. Rename one.")
        return self

    @model_validator(mode="after")
    def _geometry_is_never_waived(self) -> Self:
        gate = self.gates.get("reprojection")
        if gate and any(table.unknown for table in (gate, *gate.streams.values())):
            raise ValueError(
                "gates.reprojection: A board sweep that decides nothing always has to be repeated. "
                "Remove `unknown`, or set `geometry = false` under [check]."
            )
        return self

    @model_validator(mode="after")
    def _references_exist(self) -> Self:
        if "tap" in self.devices or self.driver_problems:
            return self  # Their streams and arms are not known yet.
        for gate, settings in self.gates.items():
            for stream in settings.streams.keys() - self.required_streams:
                hint = did_you_mean(stream, self.required_streams)
                raise ValueError(f"gates.{gate}.streams.{stream}: No such stream. {hint}")
        arms = {s.rsplit("_", 1)[0] for name, arm in self.arms.items() for s in arm.streams(name)}
        for name, camera in self.cameras.items():
            if arms and camera.arm and camera.arm not in arms:
                raise ValueError(
                    f"cameras.{name}.arm: No such arm. {did_you_mean(camera.arm, arms)}"
                )
        return self


def load_station(path: Path | None, *, runs_plugins: bool = True) -> Station:
    """Reads a station file. An unknown or broken driver is no error until `require_drivers`.

    Without `runs_plugins`, no third party's code runs, and so its tables are not checked.
    """
    from rigd.gates.plugin_gates import check_gate_tables  # Here, so that no worker loads it.

    file = location.station_file(path)
    station = station_from(location.read_toml(file), file, runs_plugins=runs_plugins)
    if runs_plugins and not station.driver_problems:  # A missing plugin may have had gates too.
        check_gate_tables(station.gates, station.plugin_set, file)
    for keys, value in _entries(station.setup):
        *tables, key = keys
        is_misplaced = _was_meant_for_the_top if tables or key == "plugins" else _is_a_setting
        if is_misplaced(key, value, station):
            fix = f"Write [{key}], and not [setup.{key}]." if isinstance(value, dict) else MOVE_UP
            raise RigdError(
                f"{file}: setup.{'.'.join(keys)}: This is one of the station's own keys, and has "
                f"no effect here. {fix} If it only describes the rig, rename it."
            )
    return station


def _entries(table: Mapping[str, JsonValue]) -> Iterator[tuple[tuple[str, ...], JsonValue]]:
    """Every value at every depth, each with the keys that lead to it."""
    for key, value in table.items():
        yield (key,), value
        if isinstance(value, dict):
            yield from (((key, *keys), inner) for keys, inner in _entries(value))


def _was_meant_for_the_top(key: str, value: JsonValue, station: Station) -> bool:
    """Whether a value shows that its key is the station's, where it could be a lamp's too."""
    if key == "plugins" and isinstance(value, list):
        return any(isinstance(name, str) and name.strip().endswith(".py") for name in value)
    if not (isinstance(value, str) and value.strip() and value.isprintable()):
        return False
    if key == "preset":
        return value.strip().lower() in {*get_args(Preset)} - {station.preset}
    return key in ("store", "cards") and os.access(
        location.store_root(station.file, value), os.F_OK
    )


def _is_a_setting(key: str, value: JsonValue, station: Station) -> bool:
    """Whether a key of [setup] would be valid at the top. `cameras = "two webcams"` is not."""
    if key in SECTIONS.values():
        tables = list(value.values()) if isinstance(value, dict) else []
        return bool(tables) and all(_is_a_device(key, table, station) for table in tables)
    if key in TEXT_KEYS or key == "setup" or key not in Station.model_fields:
        return key in TEXT_KEYS and isinstance(value, str)
    try:
        TypeAdapter(Station.model_fields[key].rebuild_annotation()).validate_python(value)
    except ValidationError:
        return False
    return bool(value)


def _is_a_device(section: str, table: JsonValue, station: Station) -> bool:
    alone = {section: {"a": table}, "plugins": station.plugins}
    try:
        tried = station_from(alone, station.file, runs_plugins=bool(station._driver_set))
    except RigdError:
        return False
    return not tried.driver_problems


def station_from(table: Mapping[str, Any], file: Path, *, runs_plugins: bool = True) -> Station:
    """Makes a station of the parsed text of `file`."""
    plugins = Plugins(location.plugin_files_in(table, file))
    drivers = with_drivers(plugins) if runs_plugins else None
    table, complaints, driver_problems = dict(table), list[str](), list[str]()
    for kind, section in SECTIONS.items():
        if not isinstance(table.get(section), Mapping):
            continue
        devices = table[section] = dict(islice(table[section].items(), MOST_DEVICES + 1))
        for name, keys in devices.items():
            try:
                if isinstance(keys, Mapping):
                    devices[name] = device_settings(kind, name, keys, drivers, Station)
            except InvalidTable as invalid:
                complaints += invalid.args
                devices[name] = Unusable(driver="", problem=invalid.args[0])
        driver_problems += [d.problem for d in devices.values() if isinstance(d, Unusable)]
    try:
        station = as_model(Station, table)
    except InvalidTable as invalid:
        complaints += invalid.args
    if complaints:
        raise error_in(file, driver_problems + complaints)
    station._file, station._plugin_set, station._driver_set = file, plugins, drivers
    return station


def digest(value: object) -> str:
    """The SHA-256 of a value's JSON, with sorted keys and no spaces."""
    return hashlib.sha256(
        json.dumps(value, sort_keys=True, separators=(",", ":")).encode()
    ).hexdigest()
