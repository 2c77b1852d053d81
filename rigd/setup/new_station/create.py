"""Finds the devices, shows what each camera sees, asks for names, and writes the file."""

import itertools
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from pydantic import JsonValue

from rigd.config.devices import SECTIONS
from rigd.config.location import DEFAULT_FILE
from rigd.config.station import Station, station_from
from rigd.daemon.logs import one_line
from rigd.errors import RigdError
from rigd.plugins import Plugins
from rigd.setup.attached import AttachedDevice, find_attached
from rigd.setup.new_station.arms import plan_arms
from rigd.setup.new_station.dialogue import Dialogue, pedal_text
from rigd.setup.probing.probe import probing
from rigd.setup.templates import commented, create_station, header, require_no_station
from rigd_drivers.driver import DeviceKind

LEAVE_OUT = "-"
DEVICE_NAME = re.compile(r"[a-z][a-z0-9_]{0,39}")
RESERVED_NAME = re.compile(r"tap|rigd|.*_(depth|leader|command|state)")
EXAMPLE_NAMES = {"camera": "top or wrist", "arm": "main or left", "signal": "force"}
CALIBRATION_COMMENT = (
    "This records as it is, with no printed board and no URDF; episodes then say that their\n"
    "cameras are uncalibrated. To check geometry at each shift too, see docs/calibration.md."
)


@dataclass
class NewDevice:
    """A device that was found, and what the owner has chosen for it so far."""

    attached: AttachedDevice
    name: str
    is_used: bool
    arm: str | None = None  # That carries it.
    snapshots: list[Path] = field(default_factory=list)

    @property
    def kind(self) -> DeviceKind:
        return self.attached.found.kind

    @property
    def table(self) -> dict[str, JsonValue]:
        arm = {"arm": self.arm} if self.arm else {}
        keys = {"driver": self.attached.driver.name, **self.attached.found.table, **arm}
        return {key: value for key, value in keys.items() if value is not None}

    def names_if_called(self, name: str) -> set[str]:
        return {name, *self.attached.settings.streams(name)}

    def rename(self, name: str) -> None:
        self.snapshots = [
            path.rename(path.with_name(path.name.replace(self.name, name, 1)))
            for path in self.snapshots
        ]
        self.name, self.is_used = name, True


def create_from_devices(folder: Path, plugins: Plugins, dialogue: Dialogue) -> Station:
    require_no_station(folder)  # Before any question, so that no answer is lost.
    attached = find_attached(plugins)
    devices = list(_numbered(attached.devices))
    cameras = [device for device in devices if device.kind == "camera"]
    if not cameras:
        advice = attached.problems or ["Plug one in, or try rigd with `rigd init DIR --sim`."]
        raise RigdError(" ".join(["No camera was found.", *advice]))
    for problem in attached.problems:
        dialogue.say(problem)
    _take_snapshots(cameras, folder, plugins, dialogue)
    for device in devices:
        if device.kind != "camera":
            dialogue.say(f"{device.name} is {device.attached.found.title}.")
            _ask_for_name(device, devices, dialogue)
    named_arms = [device.name for device in devices if device.kind == "arm" and device.is_used]
    arms = plan_arms(attached.adapters, dialogue, named_arms)
    for camera in cameras:
        _ask_for_name(camera, devices, dialogue)
        camera.arm = _carrying_arm(camera.name, arms.names)
    is_coarse = any(d.attached.driver.has_coarse_stamps for d in devices if d.is_used)
    root = folder.resolve()
    files = [
        file.relative_to(root) if file.is_relative_to(root) else file for file in plugins.files
    ]
    parts = [
        header(root.name or "station", "webcam" if is_coarse else "standard", files),
        *(_device_text(device, folder, arms.names[0]) for device in devices),
        arms.text,
        pedal_text(dialogue),
        commented(CALIBRATION_COMMENT, {}),
    ]
    return create_station(folder, "\n".join(filter(None, parts)))


def _numbered(attached: Sequence[AttachedDevice]) -> Iterator[NewDevice]:
    """Gives each device a numbered name. A built-in one is left out, if its kind has another."""
    counts = Counter[str]()
    plugged_kinds = {each.found.kind for each in attached if not each.found.is_built_in}
    for each in attached:
        kind = each.found.kind
        counts[kind] += 1
        is_left_out = each.found.is_built_in and kind in plugged_kinds
        yield NewDevice(each, f"{kind}_{counts[kind]}", is_used=not is_left_out)


def _take_snapshots(
    cameras: Sequence[NewDevice], folder: Path, plugins: Plugins, dialogue: Dialogue
) -> None:
    """Saves a picture from each camera. They run together, so a bus that is too slow shows now."""
    names = ("camera-views" if n == 1 else f"camera-views-{n}" for n in itertools.count(1))
    views = next(folder / name for name in names if not (folder / name).exists())
    views.mkdir(parents=True)
    dialogue.say("Taking a picture with each camera.")
    table = {
        "plugins": list(map(str, plugins.files)),
        "cameras": {camera.name: camera.table for camera in cameras},
    }
    with probing(station_from(table, folder.absolute() / DEFAULT_FILE)) as probe:
        probe.listen(1)  # Automatic exposure starts dark.
    for camera in cameras:
        probed = probe.devices[camera.name]
        for stream, jpeg in probed.snapshots.items():
            camera.snapshots.append(views / f"{stream}.jpg")
            camera.snapshots[-1].write_bytes(jpeg)
        seen = probed.problem or f"See {' and '.join(map(str, camera.snapshots))}"
        dialogue.say(f"{camera.name} is {camera.attached.found.title}. {seen}")


def _ask_for_name(device: NewDevice, devices: Sequence[NewDevice], dialogue: Dialogue) -> None:
    default = device.name if device.is_used else LEAVE_OUT
    question = (
        f"Name {device.name}, such as {EXAMPLE_NAMES[device.kind]}, "
        f"or type - to leave it out [{default}]:"
    )
    taken = {name for d in devices if d is not device for name in d.names_if_called(d.name)}
    while (answer := dialogue.ask(question, default)) != LEAVE_OUT:
        name = re.sub(r"[ -]+", "_", answer.lower())
        if not DEVICE_NAME.fullmatch(name):
            dialogue.say(
                "Use up to 40 of the letters a to z, digits and _, and begin with a letter."
            )
        elif RESERVED_NAME.fullmatch(name) or taken & device.names_if_called(name):
            dialogue.say("That name is taken, or could be one of another stream. Choose another.")
        else:
            device.rename(name)
            return
    device.is_used = False


def _carrying_arm(camera: str, arms: Sequence[str]) -> str | None:
    words = camera.split("_")
    if not any(word.startswith(("wrist", "hand", "gripper")) for word in words):
        return None
    return arms[0] if len(arms) == 1 else next((arm for arm in arms if arm in words), None)


def _device_text(device: NewDevice, folder: Path, arm: str) -> str:
    found = device.attached.found
    views = " and ".join(str(path.relative_to(folder)) for path in device.snapshots)
    comment = one_line(found.title) + (f"; its view is in {views}." if views else ".")
    table = {SECTIONS[device.kind]: {device.name: device.table}}
    if not device.is_used:
        return commented(f"{comment} It is left out.\n{commented('', table)}", {})
    hints = list(map(one_line, found.hints))
    if device.kind == "camera" and not device.arm:
        hints.insert(0, f'arm = "{arm}"  # If that arm carries it.')
    return commented(comment, table) + commented("\n".join(hints), {})
