"""Calls a third party's exporter, so that none of its faults can harm the export."""

from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NoReturn

from numpy.typing import NDArray

from rigd.errors import RigdError, did_you_mean
from rigd.export.clip import Clip
from rigd.export.exporter import EpisodeRows, Exporter
from rigd.export.staging import has_content
from rigd.jobs import CRASH, guarded_items
from rigd.plugins import Plugin, PluginError

# The default limit. Compressing three cameras' raw pictures takes about 4 s for each second.
LEAST_LIMIT_S, LIMIT_S_PER_SECOND = 30, 10


def write_guarded(plugin: Plugin[Exporter], clip: Clip, path: Path) -> None:
    """Has it write in a folder of its own, and moves what it wrote to `path` if that is sound."""
    rows = _rows_of(clip)
    usual_s = LEAST_LIMIT_S + LIMIT_S_PER_SECOND * clip.record.duration_s
    limit_s = plugin.record.time_limit_s or round(usual_s)
    with TemporaryDirectory(dir=clip.folder.parent, ignore_cleanup_errors=True) as folder:
        target, write = Path(folder, path.name), plugin.record.write
        list(
            guarded_items(str(plugin), "write", lambda: [write(rows, target)], limit_s, PluginError)
        )
        if others := sorted(each.name for each in Path(folder).iterdir() if each != target):
            raise PluginError(
                f"The {plugin} wrote {others[0]}, and may write only {path.name}. "
                "Give it the right `suffix`, or have it make a folder at its path."
            )
        if not has_content(target):
            raise PluginError(f"The {plugin} wrote nothing at its path. Report this to its author.")
        target.rename(path)


def raise_for_crash(plugin: Plugin[Exporter], _job: object) -> NoReturn:
    raise PluginError(f"The {plugin} failed ({CRASH}). Report this to its author.")


def _rows_of(clip: Clip) -> EpisodeRows:
    shape = clip.settings.shape

    def pictures(name: str) -> Iterator[NDArray[Any]]:
        if name in shape.depth:
            return map(shape.depth[name].metres, clip.pictures(name))
        if name not in shape.cameras:
            known = [*shape.cameras, *shape.depth]
            raise RigdError(f"There is no camera '{name}'. {did_you_mean(name, known)}")
        return (picture.copy() for picture in clip.pictures(name))  # Rows may share one.

    return EpisodeRows(
        task=clip.piece.task,
        fps=clip.table.fps,
        time_ns=clip.table.time_ns,
        vectors=clip.table.vectors,
        names={key: [each.name for each in elements] for key, elements in shape.vectors.items()},
        units={key: [each.unit for each in elements] for key, elements in shape.vectors.items()},
        cameras=list(shape.cameras),
        depth=list(shape.depth),
        pictures=pictures,
        provenance=clip.record.model_dump(mode="json"),
    )
