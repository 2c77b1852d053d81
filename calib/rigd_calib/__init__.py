"""Solves and checks lenses, cameras' poses and arms' bases from pictures of a board."""

from typing import Any

from numpy.typing import NDArray

Array = NDArray[Any]  # Not in `geometry`, which imports scipy, so that camera workers can use it.
