"""Waiting for what the daemon does in its own time."""

import time
from collections.abc import Callable, Iterator
from typing import Any

from rigd.daemon.client import Client
from rigd.errors import RefusedError

Json = dict[str, Any]

POLL_S = 0.1


def statuses(client: Client) -> Iterator[Json]:
    while True:
        yield client.request("status")
        time.sleep(POLL_S)


def wait_until_up(client: Client) -> Json:
    return next(status for status in statuses(client) if status["state"] != "starting")


def wait_for_check(client: Client, begun: Json, tell: Callable[[str], None]) -> Json:
    """`begun` is the reply that began the check. Returns the status in which it is decided."""
    told: set[str] = set()
    for status in statuses(client):
        check = status["check"]
        if check is None or check["began_ns"] != begun["check"]["began_ns"]:
            break
        lines = [text for r in check["results"] for text in (r["message"], r["warning"]) if text]
        for line in lines + ([check["prompt"]["text"]] if check["prompt"] else []):
            if line not in told:
                told.add(line)
                tell(line)
        if check["verdict"]:
            return status
    raise RefusedError("The check was ended by another command. See `rigd status`.")


def wait_for_verdict(client: Client, take_id: str) -> Json:
    for status in statuses(client):
        if status["take"] and status["take"]["id"] == take_id:
            continue
        episode: Json | None = next((e for e in status["episodes"] if e["id"] == take_id), None)
        if episode is None:
            break
        if episode["saved"] is not None:
            return episode
        if episode["problem"]:
            raise RefusedError(episode["problem"])
    raise RefusedError(f"The daemon no longer knows of take {take_id}. See `rigd show {take_id}`.")
