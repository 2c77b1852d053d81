"""Builds an export, or an addition to one, in its stage."""

import shutil
from collections.abc import Iterator, Mapping, Sequence
from copy import deepcopy
from dataclasses import replace
from functools import partial
from pathlib import Path

from rigd.export import jobs
from rigd.export.manifest import EPISODES, SETTINGS, ExportSettings, Manifest, read_records
from rigd.export.omissions import Omission
from rigd.export.origin import Chosen
from rigd.export.plan import Plan, Request, in_order
from rigd.export.privacy import Privacy
from rigd.export.records import EpisodeRecord
from rigd.export.skews import skew_omission
from rigd.export.staging import Stage, cleared_path, extend_file, replace_file, sync_files
from rigd.export.totals import Totals
from rigd.jobs import Runner
from rigd.store.selection import EpisodeRef


class Draft:
    """An unpublished export. It can be built again from fewer or other episodes."""

    def __init__(
        self, stage: Stage, request: Request, shifts: Mapping[str, str], run: Runner
    ) -> None:
        self._stage, self._request, self._shifts, self._run = stage, request, shifts, run
        self._builds = 0
        self._lines = stage.work / "added.jsonl"
        self._surveyed: dict[str, tuple[EpisodeRef, jobs.Contents | Omission]] = {}
        self._written: list[tuple[jobs.WriteJob, int]] = []  # Each with where its lines end.
        self._documents: dict[str, str] = {}
        cleared_path(self._lines).touch()

    @property
    def folder(self) -> Path:
        """The latest build's own folder. Jobs of a build that failed may still be writing."""
        return self._stage.work / f"build-{self._builds}"

    def records(self) -> Iterator[EpisodeRecord]:
        """The records of the episodes that are written so far."""
        return read_records(self._lines, EpisodeRecord)

    def build(self, chosen: Chosen) -> tuple[Plan, Manifest | None]:
        """Writes the episodes, keeping earlier work that holds. With none, there is no manifest."""
        plan = self._plan(chosen)
        if not plan.positions:
            return plan, None
        self._builds += 1
        self.folder.mkdir()
        settings, plugins = plan.settings, self._request.plugins
        privacy, skews = chosen.privacy, chosen.skews
        writes = [
            jobs.WriteJob(ref, settings, at, self.folder, plugins, privacy, skews.get(ref.id, {}))
            for ref, at in plan.positions
        ]
        self._keep_what_holds(writes)
        self._write(writes[len(self._written) :])
        manifest = self._finish(settings)
        for written in (self.folder, self._stage.whole):
            sync_files(written)
        return plan, manifest

    def _plan(self, chosen: Chosen) -> Plan:
        request, omissions = self._request, dict(chosen.omissions)
        shifts, refs = dict(self._shifts), []
        for ref in in_order(chosen.refs, self._shifts):
            if ref.split in request.splits:
                refs.append(ref)
            else:
                omissions[ref.id] = Omission(ref.split)
                shifts |= {ref.shift: ref.split}
        self._survey(refs, chosen.privacy)
        others = {shift: split for shift, split in shifts.items() if split not in request.splits}
        surveyed = [(ref, self._within_limits(ref, chosen)) for ref in refs]
        return Plan(request, surveyed, omissions, dict(sorted(others.items())))

    def _within_limits(self, ref: EpisodeRef, chosen: Chosen) -> jobs.Contents | Omission:
        """What its survey found, unless a camera that is exported is beyond its limit."""
        found = self._surveyed[ref.id][1]
        exported = found.cameras if isinstance(found, jobs.Contents) else ()
        if cameras := [name for name in chosen.skewed.get(ref.id, ()) if name in exported]:
            return skew_omission(cameras, is_snapshot=bool(self._request.snapshot))
        return found

    def _survey(self, refs: Sequence[EpisodeRef], privacy: Privacy) -> None:
        new = [each for each in refs if self._surveyed.get(each.id, (None,))[0] != each]
        request, last = self._request, None
        survey = partial(jobs.survey, request.options, request.plugins, privacy)
        for ref, found in zip(new, self._run(survey, new), strict=True):
            if isinstance(found, jobs.Contents):
                if last and replace(last, pieces=found.pieces) == found:
                    found = replace(last, pieces=found.pieces)  # Saves memory.
                last = found
            self._surveyed[ref.id] = (ref, found)

    def _keep_what_holds(self, writes: Sequence[jobs.WriteJob]) -> None:
        """Keeps the last build's files up to the first that differs, as the rest are renumbered."""
        before, self._written, files = self._written, [], self._request.exporter.files
        for (done, end), job in zip(before, writes, strict=False):
            if not done.writes_the_same_as(job):
                break
            for _, at in job.pieces:
                for name in files(job.settings, at.split, at.index, at.index_in_split):
                    (done.folder / name).rename(cleared_path(job.folder / name))
            self._written.append((job, end))
        shutil.rmtree(self.folder.with_name(f"build-{self._builds - 1}"), ignore_errors=True)
        with self._lines.open("ab") as file:
            file.truncate(self._written[-1][1] if self._written else 0)

    def _write(self, writes: Sequence[jobs.WriteJob]) -> None:
        with self._lines.open("ab") as file:
            for job, written in zip(writes, self._run(jobs.write, writes), strict=True):
                file.writelines(f"{each.model_dump_json()}\n".encode() for each in written.records)
                self._documents |= written.documents
                self._written.append((job, file.tell()))

    def _finish(self, settings: ExportSettings) -> Manifest:
        stage, earlier = self._stage, self._request.earlier
        shutil.rmtree(stage.whole, ignore_errors=True)
        totals, documents = deepcopy(earlier.totals) if earlier else Totals(), set()
        for record in self.records():
            totals.add(record)
            documents |= {record.streams, record.calibration, record.learned_geometry}
        for name, text in self._documents.items():
            if name in documents and not (stage.out / name).exists():
                replace_file(stage.whole / name, text)
        with self._lines.open(encoding="utf-8", newline="\n") as lines:
            extend_file(stage.whole / EPISODES, earlier.find(EPISODES) if earlier else None, lines)
        settings = settings.model_copy(update={"corrections": totals.corrections})
        replace_file(stage.whole / SETTINGS, settings.model_dump_json(indent=1) + "\n")
        folders = (stage.whole, self.folder, stage.out)
        manifest = Manifest(settings, totals, folders, earlier.settings if earlier else None)
        self._request.exporter.finish(stage.whole, manifest)
        return manifest
