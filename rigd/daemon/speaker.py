"""Plays a tune on the station's speaker for each kind of announcement."""

import array
import contextlib
import math
import queue
import shutil
import subprocess
import wave
from pathlib import Path

from rigd.daemon.guarded_jobs import GuardedJobs
from rigd.shift.outputs import AnnouncementKind

# A desktop prefers the first, and a service has only the last.
PLAYERS = ("pw-play", "paplay", "aplay")
RATE_HZ = 22_050
FADE_S = 0.005
LOUDNESS = 0.4
UNHEARD = (
    "Nothing plays sound here. Install alsa-utils and connect a speaker, "
    "or set recording.sound = false."
)

# Pitches in Hz with lengths in seconds; a pitch of 0 is a rest. Good news rises; bad news falls.
TUNES: dict[AnnouncementKind, tuple[tuple[float, float], ...]] = {
    "start": ((880, 0.15),),
    "success": ((660, 0.08), (880, 0.08)),
    "failure": ((440, 0.3),),
    "discard": ((440, 0.07), (0, 0.05), (440, 0.07)),
    "stop": ((660, 0.15),),
    "saved": ((1047, 0.07), (1319, 0.07), (1568, 0.12)),
    "refused": ((392, 0.2), (311, 0.2), (233, 0.4)),
    "lost": ((988, 0.12), (698, 0.12)) * 4,
    "corrected": ((392, 0.1), (523, 0.1), (0, 0.05), (1047, 0.07), (1568, 0.15)),
    "ready": ((523, 0.1), (659, 0.1), (784, 0.1), (1047, 0.2)),
    "blocked": ((196, 0.25), (0, 0.08), (196, 0.25)),
    "prompt": ((784, 0.08), (0, 0.05), (784, 0.08), (0, 0.05), (784, 0.08)),
}


class Speaker:
    def __init__(self, folder: Path, jobs: GuardedJobs) -> None:
        self.problem: str | None = None
        self._folder = folder
        self._players = [path for name in PLAYERS if (path := shutil.which(name))]
        self._queue: queue.Queue[AnnouncementKind] = queue.Queue(maxsize=4)
        jobs.repeat("Playing a sound", self._play_next, pause_s=0)

    def play(self, kind: AnnouncementKind) -> None:
        if kind in TUNES:
            with contextlib.suppress(queue.Full):
                self._queue.put_nowait(kind)

    def _play_next(self) -> None:
        kind = self._queue.get()
        self.problem = None if any(self._play(each, kind) for each in self._players) else UNHEARD

    def _play(self, player: str, kind: AnnouncementKind) -> bool:
        path = self._folder / f"{kind}.wav"
        try:
            if not path.exists():
                write_tune(path, kind)
            run = subprocess.run([player, path], capture_output=True, timeout=5, check=False)
        except (OSError, subprocess.TimeoutExpired):
            return False
        return run.returncode == 0


def write_tune(path: Path, kind: AnnouncementKind) -> None:
    samples = array.array("h")
    for pitch_hz, length_s in TUNES[kind]:
        for index in range(round(length_s * RATE_HZ)):
            time_s = index / RATE_HZ
            fade = min(1, time_s / FADE_S, (length_s - time_s) / FADE_S)
            samples.append(round(32767 * LOUDNESS * fade * math.sin(math.tau * pitch_hz * time_s)))
    with wave.open(str(path), "wb") as file:
        file.setparams((1, 2, RATE_HZ, len(samples), "NONE", ""))
        file.writeframes(samples.tobytes())
