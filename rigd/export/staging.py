"""The hidden folder in which an export is built, and its move into place once it is whole."""

import fcntl
import os
import shutil
import signal
import stat
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from threading import current_thread, main_thread

from rigd.episode.durable import make_folder, sync_folder
from rigd.errors import RigdError

ENDING_SIGNALS = (signal.SIGHUP, signal.SIGINT, signal.SIGTERM)


class Stage:
    """An export's folder, and the hidden one beside it."""

    def __init__(self, out: Path) -> None:
        self.out, self.work = out, out.with_name(f".{out.name}.partial")
        self.whole = self.work / "whole"  # Files that describe the export, or replace one of it.
        self._ready = self.work / "ready"  # The name of `whole` once only moving is left to do.
        self._episodes = self.work / "new"

    def publish(self, episodes: Path) -> None:
        """Moves the episodes and `whole` into the export, and touches nothing else there."""
        sync_files(self.whole)
        if not self.out.exists() or not any(self.out.iterdir()):
            _move([self.whole], episodes)
            episodes.rename(self.out)
            sync_folder(self.out.parent)
            return
        for name in _files_in(episodes):
            if (self.out / name).exists():
                raise RigdError(f"{self.out / name} is not the export's own. Move it away.")
        for folder in {name.parent for name in chain(_files_in(episodes), _files_in(self.whole))}:
            make_folder(self.out / folder)  # What can fail must do so before the first file moves.
            if not os.access(self.out / folder, os.W_OK):
                raise RigdError(f"This user may not write to {self.out / folder}.")
        episodes.rename(self._episodes)
        with _signals_delayed():
            self.whole.rename(self._ready)
            sync_folder(self.work)
            self._finish_move()

    def clear(self) -> None:
        """Empties the stage, after finishing a `publish` that was cut short."""
        if self._ready.exists() and self.out.exists():
            self._finish_move()
        if (self.work / "old").exists() and not self.out.exists():  # As release 0.1 left it.
            (self.work / "old").rename(self.out)
        for folder in (self._ready, *filter(Path.is_dir, self.work.iterdir())):
            shutil.rmtree(folder, ignore_errors=True)

    def _finish_move(self) -> None:
        _move([self._episodes, self._ready], self.out)


@contextmanager
def staged(out: Path) -> Iterator[Stage]:
    """Locks an empty stage for `out`, and removes it after the block."""
    out = out.resolve()
    if out.exists() and not out.is_dir():
        raise RigdError(f"{out} is a file. An export is a folder: name a new one.")
    if out.is_mount():
        raise RigdError(f"{out} is a mount point, which cannot be replaced. Name a folder in it.")
    stage = Stage(out)
    make_folder(stage.work)
    with (stage.work / "lock").open("w") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise RigdError(f"Another export is writing {out}. Wait for it to end.") from None
        try:
            stage.clear()
            yield stage
        finally:
            stage.clear()
            shutil.rmtree(stage.work, ignore_errors=True)


def cleared_path(path: Path) -> Path:
    """A path to write to, with nothing left there by a job that ran before."""
    path.parent.mkdir(parents=True, exist_ok=True)
    if path.is_dir():
        shutil.rmtree(path)
    path.unlink(missing_ok=True)
    return path


def has_content(path: str | Path) -> bool:
    """Whether it is a file that is not empty, or a folder that holds one."""
    try:
        found = os.stat(path)  # noqa: PTH116 (Path is slow)
    except FileNotFoundError:
        return False
    if stat.S_ISDIR(found.st_mode):
        return any(map(has_content, Path(path).iterdir()))
    return found.st_size > 0


def replace_file(path: Path, text: str) -> None:
    cleared_path(path).write_text(text, "utf-8")


def extend_file(path: Path, earlier: Path | None, lines: Iterable[str]) -> None:
    """Writes a copy of `earlier`, and then the lines."""
    cleared_path(path)
    if earlier:
        shutil.copyfile(earlier, path)
    with path.open("a+b") as file:
        if file.tell() and os.pread(file.fileno(), 1, file.tell() - 1) != b"\n":
            file.write(b"\n")
        file.writelines(line.encode() for line in lines)


def sync_files(folder: Path) -> None:
    for parent, _, names in os.walk(folder):
        for name in names:
            with Path(parent, name).open("rb") as file:
                os.fsync(file.fileno())
        sync_folder(Path(parent))


def _files_in(folder: Path) -> Iterator[Path]:
    for parent, _, names in os.walk(folder):
        yield from (Path(parent, name).relative_to(folder) for name in names)


def _move(sources: Iterable[Path], target: Path) -> None:
    """Moves the folders' files, with no wait for the disk between the first and the last."""
    folders = set()
    for source in sources:
        for name in _files_in(source):
            folders.add((target / name).parent)
            make_folder((target / name).parent)
            shutil.move(source / name, target / name)
    for folder in folders:
        sync_folder(folder)


@contextmanager
def _signals_delayed() -> Iterator[None]:
    """Delays a signal that asks the process to end until after the block."""
    caught: list[int] = []
    held = ENDING_SIGNALS if current_thread() is main_thread() else ()
    handlers = {each: signal.signal(each, lambda sent, _: caught.append(sent)) for each in held}
    try:
        yield
    finally:
        for each, handler in handlers.items():
            signal.signal(each, handler)
        for sent in caught:
            signal.raise_signal(sent)
