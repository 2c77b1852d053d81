"""Where a LeRobot dataset keeps an episode's rows and videos."""

import re
from collections import defaultdict
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from rigd_drivers.datasets import DatasetError
from rigd_drivers.datasets.lerobot_info import INFO, Info

V2_DATA = "data/chunk-{episode_chunk:03d}/episode_{episode_index:06d}.parquet"
V2_VIDEO = "videos/chunk-{episode_chunk:03d}/{video_key}/episode_{episode_index:06d}.mp4"
V3_DATA = "data/chunk-{chunk_index:03d}/file-{file_index:03d}.parquet"
V3_VIDEO = "videos/{video_key}/chunk-{chunk_index:03d}/file-{file_index:03d}.mp4"
VIDEO_SUFFIXES = {".avi", ".m4v", ".mkv", ".mov", ".mp4", ".webm"}
FIELD = re.compile(r"\{(\w+)(?::(\d{0,3}[ds]?))?\}")
NUMBERED = re.compile(r"(.*?)_?episode[_-]?(\d+)")


class FileLocator:
    """Fills in the path templates. Converters get them wrong, so it also looks at the files."""

    def __init__(self, root: Path, info: Info) -> None:
        self._root = root
        self._info = info

    @cached_property
    def episode_rows(self) -> dict[int, Path]:
        """The data files that are named for one episode."""
        paths = sorted(self._root.glob("data/**/episode*.parquet"), reverse=True)
        return {int(named[2]): path for path in paths if (named := NUMBERED.fullmatch(path.stem))}

    def rows_v2(self, episode: int) -> Path:
        try:
            stated = self._fill(self._info.data_path or V2_DATA, self._fields_v2(episode))
        except DatasetError:
            if episode in self.episode_rows:
                return self.episode_rows[episode]
            raise
        return stated if stated.exists() else self.episode_rows.get(episode, stated)

    def video_v2(self, episode: int, camera: str) -> Path:
        stated = self._fill(self._info.video_path or V2_VIDEO, self._fields_v2(episode), camera)
        if stated.exists():
            return stated
        for name in (camera, camera.rpartition(".")[2]):
            if len(found := self._episode_videos.get((episode, name), [])) == 1:
                return found[0]
        return stated

    def rows_v3(self, episode: int, chunk: int, file: int) -> Path:
        return self._fill(self._info.data_path or V3_DATA, _fields(episode, chunk, file))

    def video_v3(self, episode: int, chunk: int, file: int, camera: str) -> Path:
        fields = _fields(episode, chunk, file)
        stated, usual = (
            self._fill(template, fields, camera)
            for template in (self._info.video_path or V3_VIDEO, V3_VIDEO)
        )
        return usual if not stated.exists() and usual.exists() else stated

    @cached_property
    def _episode_videos(self) -> dict[tuple[int, str], list[Path]]:
        """The videos, by episode and by each name in the path that may be a camera's."""
        found = defaultdict(list)
        for path in self._root.glob("videos/**/*episode*"):
            if path.suffix.lower() in VIDEO_SUFFIXES and (named := NUMBERED.fullmatch(path.stem)):
                for name in {named[1], *path.parent.relative_to(self._root).parts}:
                    found[int(named[2]), name].append(path)
        return found

    def _fields_v2(self, episode: int) -> dict[str, int]:
        return _fields(episode, episode // self._info.chunks_size, episode)

    def _fill(self, template: str, fields: dict[str, int], camera: str = "") -> Path:
        values: dict[str, object] = {
            **fields,
            **dict.fromkeys(("video_key", "image_key", "camera_key"), camera),
            "total_episodes": self._info.total_episodes,
        }
        with suppress(KeyError, ValueError, TypeError):
            filled = FIELD.sub(lambda field: format(values[field[1]], field[2] or ""), template)
            if "{" not in filled.replace(camera, "") and "\0" not in filled:
                return self._root / filled.replace("\\", "/")
        raise DatasetError(f"{self._root / INFO} has a path that cannot be filled in: {template}")


def _fields(episode: int, chunk: int, file: int) -> dict[str, int]:
    """The values of a template's fields, under both versions' names, which writers mix."""
    return {
        "episode_index": episode,
        **dict.fromkeys(("chunk_index", "episode_chunk", "chunk_id", "chunk"), chunk),
        **dict.fromkeys(("file_index", "episode_file"), file),
    }
