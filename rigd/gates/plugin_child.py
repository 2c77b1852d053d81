"""The program that loads one plugin's gates, and runs them for its parent."""

import math
import os
import signal
import traceback
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from multiprocessing.connection import Connection
from pathlib import Path

import msgpack
import numpy as np

from rigd.gates.gate import Gate, by_function
from rigd.gates.plugin_process import Judged, JudgeRequest, Loaded, LoadRequest
from rigd.gates.verdict import Finding
from rigd.plugins import Found

MAX_FINDINGS = 200
MAX_MESSAGE_LENGTH = 1000
ORPHAN_S = 5  # If its parent has not ended it this long after a time limit, the parent is dead.
NICENESS = 5  # A gate in a busy loop must not cost a frame.


class BadAnswerError(Exception):
    """A gate's function gave something other than its own findings."""


def _described(found: Found[Gate]) -> Loaded:
    if found.problems:
        return Loaded(problem=_shortened(" ".join(found.problems)))
    for plugin in found.plugins.values():
        if plugin.record.function is None:
            return Loaded(problem=f"The {plugin} has no function. Give it one.")
    groups = by_function(plugin.record for plugin in found.plugins.values())
    return Loaded(groups=[[replace(gate, function=None) for gate in own] for _, own in groups])


def _judged(found: Found[Gate], request: JudgeRequest) -> Judged:
    for _, series in request.inputs.streams():
        for column in (*series.columns.values(), *series.measures.values()):
            column.flags.writeable = False  # It is only a copy, but its author should know.
    try:
        ((function, _),) = by_function(found.plugins[name].record for name in request.gates)
        with np.errstate(all="ignore"):
            return Judged(findings=list(_checked(function(request.inputs), request)))
    except BadAnswerError as error:
        return Judged(cause=_shortened(str(error)))
    except BaseException as error:
        return Judged(cause=_shortened(f"{type(error).__name__}: {error}") + _where(error))


def _checked(answer: object, request: JudgeRequest) -> Iterator[Finding]:
    findings = [answer] if isinstance(answer, Finding) else answer
    if not isinstance(findings, Iterable):
        raise BadAnswerError(f"it returned {answer!r}, which is not a finding")
    for count, finding in enumerate(islice(findings, MAX_FINDINGS + 1)):
        if not isinstance(finding, Finding):
            raise BadAnswerError(f"it gave {finding!r}, which is not a finding")
        if count == MAX_FINDINGS:
            raise BadAnswerError(f"it gave over {MAX_FINDINGS} findings")
        if finding.name not in request.gates:
            raise BadAnswerError(f"it answered for the gate '{finding.name}'")
        if finding.stream not in (None, *request.inputs.recording.streams):
            raise BadAnswerError(f"it answered for '{finding.stream}', which is not a stream")
        if finding.verdict != "pass" and not finding.message.strip():
            raise BadAnswerError("it objected, but gave no message")
        yield Finding.model_validate({**dict(finding), "message": _shortened(finding.message)})


def _shortened(text: str) -> str:
    return " ".join(text[:MAX_MESSAGE_LENGTH].encode(errors="replace").decode().split())


def _where(error: BaseException) -> str:
    """The first line outside rigd on the way to an error, which is the gate's own."""
    own = str(Path(__file__).parent)
    frames = (f for f in traceback.extract_tb(error.__traceback__) if own not in f.filename)
    return next((f", at line {f.lineno} of {Path(f.filename).name}" for f in frames), "")


def serve(parent: Connection) -> None:
    """Answers a request to load, and then requests to judge, until the parent is gone."""
    own_pid = os.getpid()
    while True:
        request: LoadRequest | JudgeRequest = parent.recv()
        # Unhandled, this signal ends even C code that holds the GIL.
        signal.alarm(math.ceil(request.time_limit_s) + ORPHAN_S)
        if isinstance(request, LoadRequest):
            found = request.plugins.all(Gate, request.origin)
            answer: Loaded | Judged = _described(found)
        else:
            answer = _judged(found, request)
        if os.getpid() != own_pid:  # A gate forked. A second answer would pass for the next take's.
            os._exit(0)
        signal.alarm(0)
        del request
        parent.send_bytes(msgpack.packb(answer.model_dump()))


if __name__ == "__main__":
    os.nice(NICENESS)
    with suppress(OSError):  # When memory runs out, Linux then ends this process first.
        Path("/proc/self/oom_score_adj").write_text("1000")
    connection = Connection(os.dup(0))
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)  # A gate that asks for input gets none.
    with suppress(EOFError, OSError):
        serve(connection)
    os.killpg(os.getpid(), signal.SIGKILL)
