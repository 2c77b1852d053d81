"""Every camera's newest picture, with the board's corners, in one reply.

The reply is a 4-byte length, that much JSON, and then the JPEG files that it lists.
"""

import json
import time
from pathlib import Path

from rigd.console.live.feed import Feed
from rigd.daemon import topics
from rigd.shift.published import CornersMessage
from rigd.shift.status_types import Status

PATIENCE_S = 0.5
CORNERS_LIFE_US = 400_000


class Previews:
    def __init__(self, run_dir: Path) -> None:
        self._run_dir = run_dir
        self._feeds: dict[tuple[str, ...], Feed] = {}

    async def after(self, after_us: int, status: Status) -> bytes:
        asked_ns = time.monotonic_ns()
        if after_us > asked_ns // 1000:
            after_us = 0  # The page is older than this boot.
        feed = self._feed(topics.PREVIEW, status)
        await feed.wait(after_us, PATIENCE_S)
        received, boards = feed.received_after(after_us), self._boards(status)
        previews = [new.message for new in received.values() if new.message["type"] == "preview"]
        now_ns = time.monotonic_ns()
        header = {
            "waited_ms": (now_ns - asked_ns) / 1e6,
            "after_us": max([after_us, *(new.at_us for new in received.values())]),
            "pictures": [
                {
                    "camera": preview["stream"],
                    "age_ms": (now_ns - preview["time_ns"]) / 1e6,
                    "bytes": len(preview["jpeg"]),
                    "corners": boards.get(preview["stream"], []),
                }
                for preview in previews
            ],
        }
        text = json.dumps(header).encode()
        return b"".join([len(text).to_bytes(4), text, *(p["jpeg"] for p in previews)])

    def _boards(self, status: Status) -> dict[str, list[tuple[float, float]]]:
        prompt = status["check"]["prompt"] if status["check"] else None
        if not (prompt and prompt["board"]):
            return {}
        feed = self._feed(topics.corners(prompt["board"]), status)
        fresh = feed.received_after(time.monotonic_ns() // 1000 - CORNERS_LIFE_US).items()
        return {k: _shares(new.message) for k, new in fresh if new.message["type"] == "corners"}

    def _feed(self, topic: str, status: Status) -> Feed:
        """The topic's feed. A further worker needs a new one, and the old one ends by itself."""
        workers = sorted(status["processes"])
        self._feeds = {key: feed for key, feed in self._feeds.items() if not feed.has_ended}
        if (topic, *workers) not in self._feeds:
            self._feeds[topic, *workers] = Feed(self._run_dir, workers, topic)
        return self._feeds[topic, *workers]


def _shares(board: CornersMessage) -> list[tuple[float, float]]:
    """Corners as shares of the picture, since previews are shrunk."""
    width, height = board["size"]
    return [((x + 0.5) / width, (y + 0.5) / height) for _, x, y in board["corners"]]
