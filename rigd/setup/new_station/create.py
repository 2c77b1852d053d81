"""Finds the devices, shows what each camera sees, asks for names, and writes the file."""

import itertools
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from rigd.config.location import DEFAULT_FILE
from rigd.config.station import Station, station_from
from rigd.config.templates import commented, create_station, header
from rigd.daemon.logs import one_line
from rigd.errors import RigdError
from rigd.setup.attached import find_attached
from rigd.setup.new_station.arms import plan_arms
from rigd.setup.new_station.cameras import Table, camera_table, preset_for
from rigd.setup.new_station.dialogue import Dialogue
from rigd.setup.new_station.pedal import pedal_text
from rigd.setup.probing.probe import probing
from rigd_drivers.cameras.found import FoundCamera
from rigd_drivers.cameras.settings import SIDES

LEAVE_OUT = "-"
CAMERA_NAME = re.compile(r"[a-z][a-z0-9_]{0,39}")
TAKEN_BY_STREAMS = re.compile(r"tap|.*_(depth|leader|command|state)")
CALIBRATION_COMMENT = (
    "This records as it is, with no printed board and no URDF; episodes then say that their\n"
    "cameras are uncalibrated. To check geometry at each shift too, see docs/calibration.md."
)


@dataclass
class Camera:
    found: FoundCamera
    table: Table
    name: str
    is_used: bool
    snapshots: list[Path] = field(default_factory=list)

    def names_if_called(self, name: str) -> set[str]:
        return {name, *(f"{name}_{side}" for side in SIDES if "side_by_side" in self.table)}

    def rename(self, name: str) -> None:
        self.snapshots = [
            path.rename(path.with_name(path.name.replace(self.name, name, 1)))
            for path in self.snapshots
        ]
        self.name, self.is_used = name, True


def create_from_devices(folder: Path, dialogue: Dialogue) -> Station:
    _check_target(folder)
    attached = find_attached()
    if not attached.cameras:
        advice = attached.problems or ["Plug one in, or try rigd with `rigd init DIR --sim`."]
        raise RigdError(" ".join(["No camera was found.", *advice]))
    for problem in attached.problems:
        dialogue.say(problem)
    all_built_in = all(found.built_in for found in attached.cameras)
    cameras = [
        Camera(
            found,
            camera_table(found, attached.cameras),
            name=f"camera_{number}",
            is_used=all_built_in or not found.built_in,
        )
        for number, found in enumerate(attached.cameras, 1)
    ]
    _take_snapshots(cameras, folder, dialogue)
    arms = plan_arms(attached.adapters, dialogue)
    for camera in cameras:
        _name(camera, [other for other in cameras if other is not camera], dialogue)
        if arm := _carrying_arm(camera.name, arms.names):
            camera.table["arm"] = arm
    parts = [
        header(
            folder.resolve().name or "station", preset_for([c.table for c in cameras if c.is_used])
        ),
        *(_camera_text(camera, folder, arms.names[0]) for camera in cameras),
        arms.text,
        pedal_text(dialogue),
        commented(CALIBRATION_COMMENT, {}),
    ]
    return create_station(folder, "\n".join(parts))


def _check_target(folder: Path) -> None:
    """Before any question, so that no answer is lost."""
    if (folder / DEFAULT_FILE).exists():
        raise RigdError(
            f"{folder / DEFAULT_FILE} exists already. Edit it, or choose another folder."
        )
    if folder.exists() and not folder.is_dir():
        raise RigdError(f"{folder} is a file. Give a folder.")


def _take_snapshots(cameras: Sequence[Camera], folder: Path, dialogue: Dialogue) -> None:
    """All cameras run together, so a bus that cannot carry them shows now."""
    names = ("camera-views" if n == 1 else f"camera-views-{n}" for n in itertools.count(1))
    views = next(folder / name for name in names if not (folder / name).exists())
    views.mkdir(parents=True)
    dialogue.say("Taking a picture with each camera.")
    tables = {camera.name: camera.table for camera in cameras}
    with probing(station_from({"cameras": tables}, folder.absolute() / DEFAULT_FILE)) as probe:
        probe.listen(1)  # Automatic exposure starts dark.
    for camera in cameras:
        heard = probe.devices[camera.name]
        for stream, jpeg in heard.snapshots.items():
            camera.snapshots.append(views / f"{stream}.jpg")
            camera.snapshots[-1].write_bytes(jpeg)
        seen = heard.problem or f"See {' and '.join(map(str, camera.snapshots))}"
        dialogue.say(f"{camera.name} is {camera.found}. {seen}")


def _name(camera: Camera, others: Sequence[Camera], dialogue: Dialogue) -> None:
    default = camera.name if camera.is_used else LEAVE_OUT
    question = f"Name {camera.name}, such as top or wrist, or type - to leave it out [{default}]:"
    taken = {name for other in others for name in other.names_if_called(other.name)}
    while (answer := dialogue.ask(question, default)) != LEAVE_OUT:
        name = re.sub(r"[ -]+", "_", answer.lower())
        if not CAMERA_NAME.fullmatch(name):
            dialogue.say(
                "Use up to 40 of the letters a to z, digits and _, and begin with a letter."
            )
        elif TAKEN_BY_STREAMS.fullmatch(name) or taken & camera.names_if_called(name):
            dialogue.say("That name is taken, or could be one of another stream. Choose another.")
        else:
            camera.rename(name)
            return
    camera.is_used = False


def _carrying_arm(camera: str, arms: Sequence[str]) -> str | None:
    words = camera.split("_")
    if not any(word.startswith(("wrist", "hand", "gripper")) for word in words):
        return None
    return arms[0] if len(arms) == 1 else next((arm for arm in arms if arm in words), None)


def _camera_text(camera: Camera, folder: Path, arm: str) -> str:
    views = " and ".join(str(path.relative_to(folder)) for path in camera.snapshots)
    comment = one_line(camera.found.model) + (f"; its view is in {views}." if views else ".")
    table: Mapping[str, object] = {"cameras": {camera.name: camera.table}}
    if not camera.is_used:
        return commented(f"{comment} It is left out.\n{commented('', table)}", {})
    hints = [] if "arm" in camera.table else [f'arm = "{arm}"  # If that arm carries it.']
    if camera.found.driver != "uvc":
        hints += ["depth = true", "exposure_ms = 10  # Fixed, it keeps the latency constant."]
    return commented(comment, table) + commented("\n".join(hints), {})
