"""The starting points of a camera's model."""

from collections.abc import Iterator, Mapping, Sequence

from rigd.timing.rig.footage import Footage
from rigd.timing.rig.learned import ArmModel, CameraModel, Lens


def find_starts(
    footages: Sequence[Footage],
    arms: Mapping[str, ArmModel],
    wrist_of: str | None,
    lens: Lens | None = None,
) -> Iterator[CameraModel]:
    """A few rough models of the camera, best first. There may be none."""
    yield from ()
