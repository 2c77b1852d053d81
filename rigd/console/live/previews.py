"""Every camera's newest picture, with the board's corners, in one reply.

The reply is a 4-byte length, that much JSON, and then the JPEG files that it lists.
"""

import json
import time
from pathlib import Path

from rigd.console.live.feed import Feed
from rigd.console.messages import Json
from rigd.daemon import topics

PATIENCE_S = 0.5
CORNERS_LIFE_US = 400_000


class Previews:
    def __init__(self, run_dir: Path) -> None:
        self._run_dir = run_dir
        self._feeds: dict[tuple[str, ...], Feed] = {}

    async def after(self, after_us: int, status: Json) -> bytes:
        asked_ns = time.monotonic_ns()
        if after_us > asked_ns // 1000:
            after_us = 0  # The page is older than this boot.
        feed = self._feed(topics.PREVIEW, status)
        await feed.wait(after_us, PATIENCE_S)
        previews, boards = feed.heard_after(after_us), self._boards(status)
        now_ns = time.monotonic_ns()
        header = {
            "waited_ms": (now_ns - asked_ns) / 1e6,
            "after_us": max([after_us, *(preview["heard_us"] for preview in previews.values())]),
            "pictures": [
                {
                    "camera": name,
                    "age_ms": (now_ns - preview["time_ns"]) / 1e6,
                    "bytes": len(preview["jpeg"]),
                    "corners": _shares(boards[name]) if name in boards else [],
                }
                for name, preview in previews.items()
            ],
        }
        text = json.dumps(header).encode()
        return b"".join([len(text).to_bytes(4), text, *(p["jpeg"] for p in previews.values())])

    def _boards(self, status: Json) -> dict[str, Json]:
        prompt = status["check"] and status["check"]["prompt"]
        if not (prompt and prompt["board"]):
            return {}
        feed = self._feed(topics.corners(prompt["board"]), status)
        return feed.heard_after(time.monotonic_ns() // 1000 - CORNERS_LIFE_US)

    def _feed(self, topic: str, status: Json) -> Feed:
        """A worker that was not running before needs a new feed. The old one ends by itself."""
        workers = sorted(status["processes"])
        self._feeds = {key: feed for key, feed in self._feeds.items() if not feed.has_ended}
        if (topic, *workers) not in self._feeds:
            self._feeds[topic, *workers] = Feed(self._run_dir, workers, topic)
        return self._feeds[topic, *workers]


def _shares(board: Json) -> list[tuple[float, float]]:
    """Corners as shares of the picture, since previews are shrunk."""
    width, height = board["size"]
    return [((x + 0.5) / width, (y + 0.5) / height) for _, x, y in board["corners"]]
