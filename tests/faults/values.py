"""What the fuzzers draw from."""

import math
from dataclasses import dataclass

from hypothesis import strategies as st

EXTREMES = st.sampled_from([0.0, 1.0, -1.0, 5e-324, 1e-9, 1e9, 1e308, -1e308, math.inf, math.nan])
ANYTHING = st.recursive(
    st.booleans() | st.integers(-(2**63), 2**63 - 1) | EXTREMES | st.text(max_size=8),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=3), inner),
    max_leaves=4,
)


@dataclass
class Damage:
    """Puts bytes in place of some others, or of all the rest."""

    share: float
    removed: int | None
    put: bytes

    def __call__(self, data):
        at = int(self.share * len(data))
        return data[:at] + self.put + (b"" if self.removed is None else data[at + self.removed :])


DAMAGE = st.builds(
    Damage,
    st.integers(0, 9973).map(lambda step: step * 6151 % 9973 / 9973),  # Evenly, also when few.
    st.sampled_from([None, 0, 1, 1, 4, 512]),
    st.binary(max_size=4) | st.sampled_from([bytes(512), b"\xff" * 4, b"[" * 5000, b"\x91" * 5000]),
)
