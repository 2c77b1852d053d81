"""An export is built beside its folder, and takes that folder's name only when it is whole."""

import fcntl
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from rigd.episode.durable import make_folder, sync_folder
from rigd.errors import RigdError


@dataclass(frozen=True)
class Stage:
    out: Path
    work: Path

    @property
    def folder(self) -> Path:
        return self.work / "new"

    @property
    def _replaced(self) -> Path:
        return self.work / "old"

    def begin(self) -> None:
        """With whatever the export holds already, as links: such a file is never written to."""
        if self.out.exists():
            shutil.copytree(self.out, self.folder, symlinks=True, copy_function=_link)
        else:
            self.folder.mkdir()

    def publish(self) -> None:
        for parent, _, names in os.walk(self.folder):
            for path in (Path(parent, name) for name in names):
                if not path.is_symlink() and path.stat().st_nlink == 1:
                    with path.open("rb") as file:
                        os.fsync(file.fileno())
            sync_folder(Path(parent))
        if self.out.exists():
            self.out.rename(self._replaced)
        self.folder.rename(self.out)
        sync_folder(self.out.parent)

    def clear(self) -> None:
        """Also undoes a `publish` that was killed between its two renames."""
        if self._replaced.exists() and self.folder.exists() and not self.out.exists():
            self._replaced.rename(self.out)
        for folder in (self._replaced, self.folder):
            shutil.rmtree(folder, ignore_errors=True)


@contextmanager
def staged(out: Path) -> Iterator[Stage]:
    out = out.resolve()
    if out.exists() and not out.is_dir():
        raise RigdError(f"{out} is a file. An export is a folder: name a new one.")
    if out.is_mount():
        raise RigdError(f"{out} is a mount point, which cannot be replaced. Name a folder in it.")
    stage = Stage(out, out.with_name(f".{out.name}.partial"))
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


def fresh(path: Path) -> Path:
    """A path to write to, with no link left there to a file of the published export."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.unlink(missing_ok=True)
    return path


def replace_file(path: Path, text: str) -> None:
    fresh(path).write_text(text, "utf-8")


def _link(source: str, target: str) -> None:
    try:
        os.link(source, target)
    except OSError:  # exFAT and some network file systems have no links.
        shutil.copy2(source, target)
