"""The real control socket, before a simulated station: fuzzed, and pushed past its limits."""

import asyncio
import json
from contextlib import closing
from types import SimpleNamespace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import ConfigDict, TypeAdapter

from rigd.daemon import control
from rigd.daemon.client import Client
from rigd.daemon.requests import Reply, carry_out
from rigd.daemon.run_dir import CONTROL, Sockets
from rigd.errors import RigdError
from tests.faults.size import quick_or_long
from tests.faults.values import ANYTHING, DAMAGE
from tests.shift.bench import Bench

VALID = [
    {"command": "status"},
    {"command": "start_shift", "operator": "op", "consent": "c", "held_out": False},
    {"command": "check", "part": "top"},
    {"command": "hand_over", "operator": "op", "consent": "c"},
    {"command": "explain_revision", "reason": "why"},
    {"command": "end_shift"},
    {"command": "card", "id": "a"},
    {"command": "task", "text": "a"},
    {"command": "start", "task": "a", "duration_s": 1},
    {"command": "mark", "text": "a"},
    {"command": "stop", "outcome": "failure", "failure_class": "collision"},
    {"command": "press", "action": "flip"},
]


@st.composite
def lines(draw):
    request = dict(draw(st.sampled_from(VALID)))
    if draw(st.booleans()):
        request[draw(st.sampled_from(sorted(request)))] = draw(st.none() | ANYTHING)
    line = json.dumps(request).encode()
    return draw(DAMAGE)(line) if draw(st.integers(0, 3)) == 3 else line


def serve(folder, talk):
    """Runs `talk(connect, bench)` against a new station that is ready."""
    bench = Bench()
    bench.begin_shift()
    writers = []

    async def connect():
        reader, writer = await asyncio.open_unix_connection(sockets.path(CONTROL))
        writers.append(writer)
        return reader, writer

    async def run():
        served = control.ControlServer(
            lambda request: carry_out(request, bench.machine), lambda: None
        )
        await served.listen(sockets.path(CONTROL))
        try:
            await talk(connect, bench)
        finally:
            for writer in writers:
                writer.transport.abort()
            served.close()

    with closing(Sockets(folder)) as sockets:
        asyncio.run(run())


async def ask(connect, line):
    reader, writer = await connect()
    writer.write(line + b"\n")
    reply = json.loads(await reader.readline(), parse_constant=pytest.fail)
    writer.close()
    return reply


@settings(max_examples=quick_or_long(40, 1000))
@given(st.lists(lines(), min_size=4, max_size=12))
def test_every_line_is_carried_out_or_declined_with_a_sentence(tmp_path_factory, requests):
    async def talk(connect, bench):
        for line in requests:
            reply = await ask(connect, line)
            assert "error" not in reply or (reply["exit_status"] in (1, 2) and reply["error"])
            bench.wait(0.25)
        assert "state" in await ask(connect, b'{"command": "status"}')

    serve(tmp_path_factory.getbasetemp(), talk)


def test_each_reply_has_just_the_keys_and_types_that_its_sender_expects(tmp_path):
    replies = TypeAdapter(Reply, config=ConfigDict(extra="forbid", strict=True))
    status = {"command": "status"}

    async def talk(connect, bench):
        seen = []
        for request in [*VALID[7:], *[status] * 6, VALID[2], *[status] * 6]:
            reply = await ask(connect, json.dumps(request).encode())
            seen.append(replies.validate_json(json.dumps(reply)))
            bench.wait(0.25)
        verdicts = {each["saved"] for reply in seen for each in reply.get("episodes", ())}
        checks = [reply["check"] for reply in seen if "check" in reply]
        assert verdicts == {None, True}
        assert any(c["prompt"] for c in checks) and any(c["results"] for c in checks)

    serve(tmp_path, talk)


def test_a_request_or_a_mark_that_is_too_long_is_declined(tmp_path):
    async def talk(connect, _):
        assert "65536 bytes" in (await ask(connect, b"x" * 70_000))["error"]
        mark = json.dumps({"command": "mark", "text": "x" * 1001}).encode()
        assert "1000 characters" in (await ask(connect, mark))["error"]

    serve(tmp_path, talk)


def test_commands_past_the_rate_are_declined_but_never_the_status(tmp_path, monkeypatch):
    clock = SimpleNamespace(monotonic=lambda: 0)
    monkeypatch.setattr(control, "time", clock)

    async def talk(connect, _):
        line = b'{"command": "hand_over", "operator": "op"}'
        replies = [await ask(connect, line) for _ in range(101)]
        assert replies[:100] == [{}] * 100 and "100 commands a second" in replies[100]["error"]
        assert "state" in await ask(connect, b'{"command": "status"}')
        clock.monotonic = lambda: 1
        assert await ask(connect, line) == {}

    serve(tmp_path, talk)


def test_silent_clients_are_limited_and_then_dropped(tmp_path, monkeypatch):
    monkeypatch.setattr(control, "CLIENT_PATIENCE_S", 300)

    async def talk(connect, _):
        silent = [await connect() for _ in range(64)]
        with pytest.raises(RigdError, match="64 clients"):
            await asyncio.to_thread(Client(tmp_path).status)
        for reader, writer in silent:
            writer.write_eof()
            await reader.read()
        assert "state" in await asyncio.to_thread(Client(tmp_path).status)
        monkeypatch.setattr(control, "CLIENT_PATIENCE_S", 0.01)
        reader, _ = await connect()
        assert await reader.read() == b""

    serve(tmp_path, talk)
