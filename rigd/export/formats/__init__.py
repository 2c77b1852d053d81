"""Finds an exporter by its name. rigd's own are the modules here, each with an entry point."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from rigd.export.clip import Clip
from rigd.export.exporter import Exporter
from rigd.export.manifest import ExportSettings, Manifest
from rigd.export.options import Needs
from rigd.export.records import Statistics
from rigd.export.third_party import raise_for_crash, write_guarded
from rigd.jobs import Function
from rigd.plugins import Plugins


@dataclass(frozen=True, kw_only=True)
class FullExporter(Exporter):
    """An exporter with the further needs and steps that rigd's own declare, which are not public.

    Its `write` is given the whole `Clip`, and the path of the episode's first file.
    """

    write: Callable[[Clip, Path], Statistics | None] = field()  # type: ignore[assignment]
    needs: Needs = field(default_factory=Needs)
    # An episode's files, by its split, its index and its index in the split.
    layout: Callable[[ExportSettings, str, int, int], list[str]] | None = None
    # Describes all the episodes, in an empty folder whose files then replace the export's.
    finish: Callable[[Path, Manifest], None] = lambda *_: None
    cautions: Callable[[Manifest], Iterable[str]] = lambda _: ()  # For the user and the data card.
    card_tags: tuple[str, ...] = ()
    action_note: str = ""  # For the data card.
    outdated_by_an_addition: tuple[str, ...] = ()  # Files that a trainer puts into the export.
    crashed: Function | None = None  # If given, its jobs run in workers, and this reports a crash.

    def files(
        self, settings: ExportSettings, split: str, index: int, index_in_split: int
    ) -> list[str]:
        """The paths of one episode's files, within the export."""
        if self.layout:
            return self.layout(settings, split, index, index_in_split)
        return [f"episode_{index:06d}{self.suffix}"]

    def files_of_first(self, manifest: Manifest, episodes: int) -> Iterator[str]:
        """The paths of the files of an export's first episodes."""
        counts = Counter[str]()
        for index, split in enumerate(manifest.totals.splits[:episodes]):
            yield from self.files(manifest.settings, split, index, counts[split])
            counts[split] += 1


def exporter_named(name: str, plugins: Plugins) -> FullExporter:
    plugin = plugins.one(Exporter, name)
    if isinstance(plugin.record, FullExporter):
        return plugin.record
    own = plugin.record
    return FullExporter(
        name=name,
        write=partial(write_guarded, plugin),
        crashed=partial(raise_for_crash, plugin),
        suffix=own.suffix,
        fps=own.fps,
        units=own.units,
    )
