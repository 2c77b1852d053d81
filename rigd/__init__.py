"""Records robot demonstrations, and saves only those that pass its gates.

The names in `__all__` are public. Every other name in this package is internal.
"""

import importlib
from typing import TYPE_CHECKING

from rigd.errors import RigdError

if TYPE_CHECKING:
    from rigd.gates.gate import Gate
    from rigd.gates.gate_input import GateInput
    from rigd.gates.verdict import Finding
    from rigd.store.reading import open_episode

# Each is imported on first use, so that commands and workers do not pay for h5py and PyAV.
_HOMES = {
    "Finding": "rigd.gates.verdict",
    "Gate": "rigd.gates.gate",
    "GateInput": "rigd.gates.gate_input",
    "open_episode": "rigd.store.reading",
}

__all__ = ["Finding", "Gate", "GateInput", "RigdError", "open_episode"]


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'rigd' has no attribute '{name}'")
    return getattr(importlib.import_module(_HOMES[name]), name)
