"""An export, or an addition, in its stage. It can be built again from fewer or other episodes."""

import shutil
from collections.abc import Iterator, Mapping, Sequence
from copy import deepcopy
from dataclasses import replace
from pathlib import Path

from rigd.export import jobs
from rigd.export.formats import format_of
from rigd.export.manifest import EPISODES, SETTINGS, Manifest, Settings, read_records
from rigd.export.omissions import Omission, Omissions
from rigd.export.origin import Chosen
from rigd.export.plan import Plan, Request
from rigd.export.records import Record
from rigd.export.splits import in_order
from rigd.export.staging import Stage, extend_file, fresh, replace_file, sync_files
from rigd.export.take import Source
from rigd.export.totals import Totals
from rigd.jobs import Runner


class Draft:
    def __init__(
        self, stage: Stage, request: Request, shifts: Mapping[str, str], run: Runner
    ) -> None:
        self._stage, self._request, self._shifts, self._run = stage, request, shifts, run
        self._format = format_of(request.options.format)
        self._builds = 0
        self._lines = stage.work / "added.jsonl"
        self._surveyed: dict[str, tuple[Source, jobs.Findings | Omission]] = {}
        self._written: list[tuple[jobs.Order, int]] = []  # Each with where its lines end.
        self._documents: dict[str, str] = {}
        fresh(self._lines).touch()

    @property
    def folder(self) -> Path:
        """Each build has its own, since jobs of one that failed may still be writing."""
        return self._stage.work / f"build-{self._builds}"

    def records(self) -> Iterator[Record]:
        """Of what is written so far."""
        return read_records(self._lines, Record)

    def build(self, chosen: Chosen) -> tuple[Plan, Manifest | None]:
        """There is no manifest if there is nothing to add. Work that still holds is not redone."""
        plan = self._plan(chosen)
        if not plan.orders:
            return plan, None
        self._builds += 1
        self.folder.mkdir()
        settings, folder = plan.settings, self.folder
        orders = [jobs.Order(source, settings, places, folder) for source, places in plan.orders]
        self._keep_what_holds(orders)
        self._write(orders[len(self._written) :])
        manifest = self._finish(settings)
        for written in (self.folder, self._stage.whole):
            sync_files(written)
        return plan, manifest

    def _plan(self, chosen: Chosen) -> Plan:
        request, omissions = self._request, Omissions(dict(chosen.omissions.by_id))
        shifts, sources = dict(self._shifts), []
        for source in in_order(chosen.sources, self._shifts):
            if source.split in request.splits:
                sources.append(source)
            else:
                omissions.add([source.id], source.split)
                shifts |= {source.shift: source.split} if source.shift else {}
        self._survey(sources)
        others = {shift: split for shift, split in shifts.items() if split not in request.splits}
        surveyed = [(source, self._surveyed[source.id][1]) for source in sources]
        return Plan(request, surveyed, omissions, dict(sorted(others.items())))

    def _survey(self, sources: Sequence[Source]) -> None:
        new = [each for each in sources if self._surveyed.get(each.id, (None,))[0] != each]
        last = None
        surveys = [jobs.Survey(source, self._request.options) for source in new]
        for source, found in zip(new, self._run(jobs.survey, surveys), strict=True):
            if isinstance(found, jobs.Findings):
                if last and (last.shape, last.streams) == (found.shape, found.streams):
                    found = replace(found, shape=last.shape, streams=last.streams)  # Saves memory.
                last = found
            self._surveyed[source.id] = (source, found)

    def _keep_what_holds(self, orders: Sequence[jobs.Order]) -> None:
        """Up to the first episode that differs, since all that follow are numbered from it."""
        before, self._written = self._written, []
        for (done, end), order in zip(before, orders, strict=False):
            if not done.writes_the_same_as(order):
                break
            for _, at in order.pieces:
                for name in self._format.files(
                    order.settings, at.split, at.index, at.index_in_split
                ):
                    (done.folder / name).rename(fresh(order.folder / name))
            self._written.append((order, end))
        shutil.rmtree(self.folder.with_name(f"build-{self._builds - 1}"), ignore_errors=True)
        with self._lines.open("ab") as file:
            file.truncate(self._written[-1][1] if self._written else 0)

    def _write(self, orders: Sequence[jobs.Order]) -> None:
        with self._lines.open("ab") as file:
            for order, written in zip(orders, self._run(jobs.write, orders), strict=True):
                file.writelines(f"{each.model_dump_json()}\n".encode() for each in written.records)
                self._documents |= written.documents
                self._written.append((order, file.tell()))

    def _finish(self, settings: Settings) -> Manifest:
        stage, earlier = self._stage, self._request.earlier
        shutil.rmtree(stage.whole, ignore_errors=True)
        totals, documents = deepcopy(earlier.totals) if earlier else Totals(), set()
        for record in self.records():
            totals.add(record)
            documents |= {record.streams, record.calibration}
        for name, text in self._documents.items():
            if name in documents and not (stage.out / name).exists():
                replace_file(stage.whole / name, text)
        with self._lines.open(encoding="utf-8", newline="\n") as lines:
            extend_file(stage.whole / EPISODES, earlier.find(EPISODES) if earlier else None, lines)
        replace_file(stage.whole / SETTINGS, settings.model_dump_json(indent=1) + "\n")
        folders = (stage.whole, self.folder, stage.out)
        manifest = Manifest(settings, totals, folders, earlier.settings if earlier else None)
        self._format.finish(stage.whole, manifest)
        return manifest
