"""Where the tracked corners are in one frame."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True, eq=False)
class Points:
    """Where the tracked corners are in one frame."""

    ids: NDArray[np.uint32]  # A corner keeps its id for as long as it is followed.
    xy: NDArray[np.float32]  # One row for each id, in pixels of the shrunk picture.

    def pack(self) -> list[bytes]:
        return [self.ids.astype("<u4").tobytes(), self.xy.astype("<f4").tobytes()]

    @classmethod
    def unpack(cls, packed: list[bytes]) -> Self:
        ids, xy = packed
        return cls(np.frombuffer(ids, "<u4"), np.frombuffer(xy, "<f4").reshape(-1, 2))
