"""Waiting for what the daemon does in its own time."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

from rigd.daemon.client import Client
from rigd.errors import RefusedError

if TYPE_CHECKING:
    from rigd.shift.status_types import JudgedTake, Status

POLL_S = 0.1


def statuses(client: Client) -> Iterator[Status]:
    """Poll the status, without end."""
    while True:
        yield client.status()
        time.sleep(POLL_S)


def wait_until_up(client: Client) -> Status:
    return next(status for status in statuses(client) if status["state"] != "starting")


def wait_for_check(client: Client, begun: Status, tell: Callable[[str], None]) -> Status:
    """Tell a check's progress, and return the status in which it is decided.

    `begun` is the reply to the request that began it.
    """
    told: set[str] = set()
    for status in statuses(client):
        check = status["check"]
        if not (check and begun["check"]) or check["began_ns"] != begun["check"]["began_ns"]:
            break
        lines = [text for r in check["results"] for text in (r["message"], r["warning"]) if text]
        for line in lines + ([check["prompt"]["text"]] if check["prompt"] else []):
            if line not in told:
                told.add(line)
                tell(line)
        if check["verdict"]:
            return status
    raise RefusedError("The check was ended by another command. See `rigd status`.")


def wait_for_verdict(client: Client, take_id: str) -> JudgedTake:
    for status in statuses(client):
        if status["take"] and status["take"]["id"] == take_id:
            continue
        episode = next((e for e in status["episodes"] if e["id"] == take_id), None)
        if episode is None:
            break
        if episode["saved"] is not None:
            return episode
        if episode["problem"]:
            raise RefusedError(episode["problem"])
    raise RefusedError(f"The daemon no longer knows of take {take_id}. See `rigd show {take_id}`.")
