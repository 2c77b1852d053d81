"""The console's end of the workers' real publishing sockets."""

import asyncio
import json
import signal
import subprocess
import sys
import time
from contextlib import closing

import pytest

from rigd.console.live import feed, previews
from rigd.daemon import topics
from tests.daemon.station import eventually

BOARD = "7x5:40:30:4X4_50"
STATUS = {"processes": {"top": 1}, "check": None}
WATCH_FOR_EVER = """
import asyncio, pathlib, sys
from rigd.console.live import feed
feed.SILENCE_S = feed.LINGER_S = 600
feed.lease_subscriptions()
async def watch():
    watching = feed.Feed(pathlib.Path(sys.argv[1]), ["top"], "preview")
    await watching.wait(0, 600)
asyncio.run(watch())
"""


@pytest.fixture
def worker(tmp_path, monkeypatch):
    monkeypatch.setattr(previews, "PATIENCE_S", 0.02)
    monkeypatch.setattr(feed, "LINGER_S", 600)
    monkeypatch.setattr(feed, "SILENCE_S", 600)
    with closing(topics.Publisher(tmp_path, "top")) as publisher:
        yield publisher


def run(coroutine):
    """Fails, and does not hang, if a message never comes."""
    return asyncio.run(asyncio.wait_for(coroutine, 60))


def topics_of(worker):
    worker.refresh()
    return worker.topics


def publish(worker, jpeg, stream="top"):
    head = {"type": "preview", "stream": stream, "time_ns": time.monotonic_ns()}
    worker.send(topics.PREVIEW, head | {"jpeg": jpeg})


async def ask_until(server, condition, after_us=0, status=STATUS):
    while True:
        body = await server.after(after_us, status)
        end = 4 + int.from_bytes(body[:4])
        if condition(header := json.loads(body[4:end]), body[end:]):
            return header
        await asyncio.sleep(0.01)  # As a request would, this lets the feed's task run.


def test_a_slow_page_gets_only_the_newest_picture_and_nobody_watching_costs_nothing(
    worker, tmp_path
):
    async def watch():
        server = previews.Previews(tmp_path)
        assert not topics_of(worker)
        await ask_until(server, lambda *_: topics_of(worker) == {topics.PREVIEW})
        for number in range(100):
            publish(worker, b"%d" % number)
        newest = await ask_until(server, lambda _, jpegs: jpegs == b"99")
        assert [picture["bytes"] for picture in newest["pictures"]] == [2]
        assert (await ask_until(server, lambda *_: True, newest["after_us"]))["pictures"] == []
        await ask_until(server, lambda _, jpegs: jpegs == b"99", after_us=10**17)  # After a reboot.
        feed.LINGER_S = 0
        while topics_of(worker):
            await asyncio.sleep(0.02)

    run(watch())


def test_a_worker_that_comes_later_is_watched_too(worker, tmp_path):
    async def watch():
        server = previews.Previews(tmp_path)
        await ask_until(server, lambda *_: topics_of(worker))
        status = STATUS | {"processes": {"top": 1, "wrist": 2}}
        await ask_until(server, lambda *_: topics_of(later), status=status)
        publish(later, b"late", "wrist")
        return await ask_until(server, lambda _, jpegs: jpegs == b"late", status=status)

    with closing(topics.Publisher(tmp_path, "wrist")) as later:
        assert run(watch())["pictures"][0]["camera"] == "wrist"


def test_one_reply_waits_for_the_other_cameras_but_not_for_a_dead_one(
    worker, tmp_path, monkeypatch
):
    async def watch():
        previews_feed = feed.Feed(tmp_path, ["top"], topics.PREVIEW)
        while not topics_of(worker):
            await asyncio.sleep(0.01)
        publish(worker, b"old", "top")
        publish(worker, b"old", "wrist")
        while len(known := previews_feed.received_after(0)) < 2:
            await asyncio.sleep(0.01)
        after_us = known["wrist"].at_us

        publish(worker, b"new", "top")
        await previews_feed.wait(after_us, 600)
        assert list(previews_feed.received_after(after_us)) == ["top"]
        monkeypatch.setattr(feed, "GATHER_S", 600)
        asyncio.get_running_loop().call_later(0.05, publish, worker, b"new", "wrist")
        await previews_feed.wait(after_us, 600)
        assert len(previews_feed.received_after(after_us)) == 2

    monkeypatch.setattr(feed, "GATHER_S", 0.01)
    run(watch())


def test_corners_come_as_shares_of_the_full_picture_during_a_sweep(worker, tmp_path):
    def has_corners(header, _):
        worker.refresh()
        publish(worker, b"jpeg")
        board = {"stream": "top", "size": (1280, 720), "corners": [(3, 319.5, 539.5)]}
        worker.send(topics.corners(BOARD), board | {"type": "corners"})
        return any(picture["corners"] for picture in header["pictures"])

    status = STATUS | {"check": {"prompt": {"board": BOARD}}}
    header = run(ask_until(previews.Previews(tmp_path), has_corners, status=status))
    assert header["pictures"][0]["corners"] == [[0.25, 0.75]]


def test_a_worker_stops_making_pictures_for_a_frozen_console(worker, tmp_path):
    def is_dropped():
        publish(worker, bytes(50_000))
        return not topics_of(worker)

    with subprocess.Popen([sys.executable, "-c", WATCH_FOR_EVER, tmp_path]) as console:
        try:
            eventually(lambda: topics_of(worker), "the subscription")
            time.sleep(2 * feed.HEARTBEAT_MS / 1000)
            console.send_signal(signal.SIGSTOP)
            eventually(is_dropped, "the lease to end")
        finally:
            console.kill()
