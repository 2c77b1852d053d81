"""Records robot demonstrations, and saves only those that pass its gates.

`open_episode` and `RigdError` are public. Every other name in this package is internal.
"""

from typing import TYPE_CHECKING

from rigd.errors import RigdError

if TYPE_CHECKING:
    from rigd.store.reading import open_episode

__all__ = ["RigdError", "open_episode"]


def __getattr__(name: str) -> object:
    # On first use, so that commands and workers do not pay for h5py and PyAV.
    if name == "open_episode":
        from rigd.store.reading import open_episode

        return open_episode
    raise AttributeError(f"module 'rigd' has no attribute '{name}'")
