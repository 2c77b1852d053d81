"""Records robot demonstrations, and saves only those that pass its gates.

The names in `__all__` are public. Every other name in this package is internal.
"""

import importlib
from typing import TYPE_CHECKING

from rigd.errors import RigdError

if TYPE_CHECKING:
    from rigd.export.exporter import EpisodeRows, Exporter
    from rigd.gates.gate import Gate
    from rigd.gates.gate_input import GateInput
    from rigd.gates.verdict import Finding
    from rigd.store.reading import open_episode
    from rigd.store.store_reader import open_store
    from rigd_drivers.datasets.episode import DatasetEpisode, EpisodeSource, Reader, ReadOptions
    from rigd_drivers.datasets.frame_sources import Stills, Video
    from rigd_drivers.device import ArmSettings, CameraSettings, DeviceError, DeviceSettings
    from rigd_drivers.driver import Diagnosis, Driver, FoundDevice
    from rigd_drivers.samples import Frame, Reading, Stamp, Trouble
    from rigd_drivers.series import Series
    from rigd_drivers.streams import (
        CameraStream,
        DepthStream,
        Gripper,
        Hardware,
        JointStream,
        SignalStream,
    )

# Each is imported on first use, so that commands and workers do not pay for h5py and PyAV.
_HOMES = {
    "ArmSettings": "rigd_drivers.device",
    "CameraSettings": "rigd_drivers.device",
    "CameraStream": "rigd_drivers.streams",
    "DatasetEpisode": "rigd_drivers.datasets.episode",
    "DepthStream": "rigd_drivers.streams",
    "DeviceError": "rigd_drivers.device",
    "DeviceSettings": "rigd_drivers.device",
    "Diagnosis": "rigd_drivers.driver",
    "Driver": "rigd_drivers.driver",
    "EpisodeRows": "rigd.export.exporter",
    "EpisodeSource": "rigd_drivers.datasets.episode",
    "Exporter": "rigd.export.exporter",
    "Finding": "rigd.gates.verdict",
    "FoundDevice": "rigd_drivers.driver",
    "Frame": "rigd_drivers.samples",
    "Gate": "rigd.gates.gate",
    "GateInput": "rigd.gates.gate_input",
    "Gripper": "rigd_drivers.streams",
    "Hardware": "rigd_drivers.streams",
    "JointStream": "rigd_drivers.streams",
    "ReadOptions": "rigd_drivers.datasets.episode",
    "Reader": "rigd_drivers.datasets.episode",
    "Reading": "rigd_drivers.samples",
    "Series": "rigd_drivers.series",
    "SignalStream": "rigd_drivers.streams",
    "Stamp": "rigd_drivers.samples",
    "Stills": "rigd_drivers.datasets.frame_sources",
    "Trouble": "rigd_drivers.samples",
    "Video": "rigd_drivers.datasets.frame_sources",
    "open_episode": "rigd.store.reading",
    "open_store": "rigd.store.store_reader",
}

__all__ = [
    "ArmSettings",
    "CameraSettings",
    "CameraStream",
    "DatasetEpisode",
    "DepthStream",
    "DeviceError",
    "DeviceSettings",
    "Diagnosis",
    "Driver",
    "EpisodeRows",
    "EpisodeSource",
    "Exporter",
    "Finding",
    "FoundDevice",
    "Frame",
    "Gate",
    "GateInput",
    "Gripper",
    "Hardware",
    "JointStream",
    "ReadOptions",
    "Reader",
    "Reading",
    "RigdError",
    "Series",
    "SignalStream",
    "Stamp",
    "Stills",
    "Trouble",
    "Video",
    "open_episode",
    "open_store",
]


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'rigd' has no attribute '{name}'")
    return getattr(importlib.import_module(_HOMES[name]), name)
