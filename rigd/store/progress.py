"""How long work is shown, if at all."""

from collections.abc import Callable, Iterable, Sequence

Progress = Callable[[Sequence[str], str], Iterable[str]]  # Passes the steps on, under a title.


def quietly(steps: Sequence[str], title: str) -> Iterable[str]:
    return steps
