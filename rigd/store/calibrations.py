"""A store's calibrations. Each is named by its content and never changes; one is in use."""

from rigd.episode.durable import write_whole
from rigd.errors import RigdError
from rigd.store.store import Store
from rigd_calib.errors import CalibError
from rigd_calib.model import Calibration

POINTER = "current"


def install_calibration(store: Store, calibration: Calibration) -> None:
    """Store a calibration and make it the one in use. A running daemon takes it up."""
    name = calibration.content_hash
    write_whole(store.calibrations / f"{name}.json", calibration.to_json().encode())
    write_whole(store.calibrations / POINTER, f"{name}\n".encode())


class CurrentCalibration:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._name = ""
        self._calibration: Calibration | None = None

    def get(self) -> Calibration | None:
        """The calibration in use, or None. Its file is read again only when it changes."""
        try:
            name = (self._store.calibrations / POINTER).read_text("utf-8-sig", "replace").strip()
        except FileNotFoundError:
            return None
        if name != self._name:
            self._calibration, self._name = self._load(name), name
        return self._calibration

    def _load(self, name: str) -> Calibration:
        path = self._store.calibrations / f"{name}.json"
        try:
            calibration = Calibration.load(path)
        except (CalibError, OSError, ValueError) as error:
            raise RigdError(f"The calibration cannot be read: {error} Import it again.") from error
        if calibration.content_hash != name:
            raise RigdError(f"{path} has been edited. Install it with `rigd calib import`.")
        return calibration
