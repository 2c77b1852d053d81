"""What the operator is told. Every change of state is, so that a missed tap is noticed.

It also goes to the system's log, which no erasure reaches, so it names no person or consent.
"""

from collections import deque
from dataclasses import dataclass
from typing import Literal

Kind = Literal[
    "start", "success", "failure", "discard", "stop", "saved", "refused", "lost",
    "ready", "blocked", "prompt", "notice",
]  # fmt: skip


@dataclass(frozen=True)
class Announcement:
    number: int  # Counts from the daemon's start.
    kind: Kind
    text: str
    episode: str | None


class Announcer:
    def __init__(self) -> None:
        self.recent: deque[Announcement] = deque(maxlen=32)

    def say(self, kind: Kind, text: str, episode: str | None = None) -> None:
        number = self.recent[-1].number + 1 if self.recent else 1
        self.recent.append(Announcement(number, kind, text, episode))

    def after(self, number: int) -> list[Announcement]:
        return [announcement for announcement in self.recent if announcement.number > number]
