"""What comes back from one episode's audit."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

import msgpack

from rigd.audit.jobs import Job
from rigd.audit.results import Audited, CameraResult, EpisodeResult
from rigd.gates.verdict import Finding
from rigd.timing.window import Window
from rigd_drivers.datasets.episode import Source
from rigd_drivers.datasets.reader import camera_key


@dataclass(frozen=True)
class Answer:
    audited: Audited
    windows: dict[str, list[Window]]  # By camera, for pooling.

    def pack(self) -> bytes:
        windows = {name: [window.pack() for window in own] for name, own in self.windows.items()}
        return bytes(msgpack.packb([self.audited.model_dump_json(), windows]))

    @classmethod
    def unpack(cls, packed: bytes) -> Self:
        audited, windows = msgpack.unpackb(packed)
        return cls(
            Audited.model_validate_json(audited),
            {name: [Window.unpack(window) for window in own] for name, own in windows.items()},
        )


def damaged(job: Job, why: str) -> Answer:
    clips = job.source.clips if isinstance(job.source, Source) else {}
    chosen = [camera_key(name) for name in job.options.choices.cameras or clips]
    result = EpisodeResult(episode=job.episode, id=job.id, saved=False)
    return Answer(Audited(result=with_damage(result, why, chosen)), {})


def with_damage(result: EpisodeResult, why: str, unseen: Iterable[str]) -> EpisodeResult:
    """`unseen` are the cameras that it kept from being measured."""
    finding = Finding(name="complete", verdict="fail", effect="refuse", message=why)
    gates = finding, *(each for each in result.gates if each.name != "complete")
    cameras = result.cameras | {name: CameraResult(reason="no_evidence") for name in unseen}
    changes = {"saved": False, "damaged": why, "gates": gates, "cameras": cameras}
    return result.model_copy(update=changes)
