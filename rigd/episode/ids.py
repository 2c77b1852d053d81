"""The IDs of episodes and shifts, which sort by time."""

import re
import secrets
from datetime import UTC, datetime, timedelta

ID_PATTERN = re.compile(r"\d{8}T\d{9}Z-[0-9a-f]{8}")


def new_id(at: datetime, after: str = "") -> str:
    """A new ID for an episode or a shift: UTC to the millisecond, then 32 random bits.

    It sorts behind the ID `after`, even if the wall clock has been stepped back since.
    """
    utc = at.astimezone(UTC)
    if ID_PATTERN.fullmatch(after):
        utc = max(utc, time_of(after) + timedelta(milliseconds=1))
    return f"{utc:%Y%m%dT%H%M%S}{utc.microsecond // 1000:03}Z-{secrets.token_hex(4)}"


def time_of(episode_id: str) -> datetime:
    return datetime.strptime(episode_id[:18], "%Y%m%dT%H%M%S%f").replace(tzinfo=UTC)


def day_of(episode_id: str) -> str:
    return f"{episode_id[:4]}-{episode_id[4:6]}-{episode_id[6:8]}"
