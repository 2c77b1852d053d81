"""The work of `rigd retime`: corrections that are measured, given, listed or taken back."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import islice

from rigd.errors import RigdError, did_you_mean
from rigd.gates.plugin_gates import PluginGates
from rigd.store.amending import Amendment, entries_for, histories_of
from rigd.store.backends.backend import Progress, quietly
from rigd.store.catalog import Catalog
from rigd.store.corrections import CameraTiming, Correction
from rigd.store.filters import Filters
from rigd.store.log import Entry
from rigd.store.run_advice import UNSAID, advice, new_correction_id
from rigd.store.shift_runs import CameraRun, runs_around
from rigd.store.state import timing_of, unjudged

MOST_MS = 1000  # An episode keeps so much of the joints on each side.
BATCH_EPISODES = 50
Words = dict[tuple[str, str], CameraTiming]  # By episode and camera.


@dataclass(frozen=True)
class Made:
    """A correction that is in force, and the selected episodes that have it."""

    camera: str
    correction: Correction
    entry: Entry  # The first that gave it.
    episodes: list[str]


class Retiming:
    """The selected episodes' cameras, and what the logs say of their timing."""

    def __init__(self, catalog: Catalog, filters: Filters, cameras: Collection[str] = ()) -> None:
        self._catalog = catalog
        self.episodes = [
            e for day in catalog.days(filters) for e in catalog.episodes_of(day, filters)
        ]
        rows = catalog.rows(["id", "cameras"], filters).to_pylist()
        found = [(row["id"], camera["name"]) for row in rows for camera in row["cameras"] or ()]
        known = {camera for _, camera in found}
        for camera in sorted({*cameras} - known) if rows else ():
            raise RigdError(
                f"None of these episodes has a camera '{camera}'. {did_you_mean(camera, known)}"
            )
        self._histories = histories_of(catalog.store, (each.id for each in self.episodes))
        self._said: Words = {
            (key, camera): timing_of(self._histories[key]).get(camera, UNSAID)
            for key, camera in found
            if camera in (cameras or known)
        }

    @cached_property
    def runs(self) -> list[CameraRun]:
        """The runs that hold any of them. All of a run's takes are evidence."""
        return [
            each
            for each in runs_around(self._catalog, self.episodes, reads_windows=True)
            if any((take.id, each.camera) in self._said for take in each.run.takes)
        ]

    def measured(self, why: str = "") -> Words:
        """What their runs call for, and what was said of them that no verdict has taken in.

        A person's number stays. A correction that a person took back is measured again.
        """
        words = {
            (key, camera): timing
            for key, history in self._histories.items()
            for camera, timing in timing_of(unjudged(history)).items()
            if (key, camera) in self._said
        }
        for each in self.runs:
            ids = [take.id for take in each.run.takes if (take.id, each.camera) in self._said]
            said = {key: self._said[key, each.camera] for key in ids}
            new = advice(each.camera, each.run, {key: _reopened(said[key]) for key in ids})
            words |= {
                (key, each.camera): new[key].model_copy(update={"by_hand": said[key].by_hand})
                for key in ids
                if key in new
            }
        return {
            key: timing.model_copy(update={"why": f"{timing.why} {why}".strip()})
            for key, timing in words.items()
        }

    def corrected(self, each: CameraRun) -> int:
        """How many selected takes of a run have a correction."""
        said = (self._said.get((take.id, each.camera), UNSAID) for take in each.run.takes)
        return sum(timing.correction is not None for timing in said)

    def given(self, skew_ms: float, why: str) -> Words:
        """A person's number, in place of any correction. It mends no step and no drift."""
        if not 0 < abs(skew_ms) <= MOST_MS:
            raise RigdError(
                f"--ms takes a number from -{MOST_MS} to {MOST_MS}, but not 0. "
                "To take a correction back, use --undo."
            )
        correction = Correction(id=new_correction_id(), skew_ms=skew_ms, source="person")
        return {
            key: CameraTiming(
                correction=correction,
                fault=old.fault if old.fault and old.fault.kind != "beyond" else None,
                why=why,
                by_hand=True,
            )
            for key, old in self._said.items()
            if not (old.by_hand and old.correction and old.correction.skew_ms == skew_ms)
        }

    def taken_back(self, correction_id: str | None, why: str) -> Words:
        """Takes back one correction, or else every correction and every fault of a run."""
        ids = {key: old.correction and old.correction.id for key, old in self._said.items()}
        if correction_id is not None and correction_id not in ids.values():
            raise RigdError(
                f"None of these episodes has a correction '{correction_id}'. "
                "See `rigd retime --list`."
            )
        return {
            key: CameraTiming(why=why, by_hand=True)
            for key, old in self._said.items()
            if (old.correction or old.fault) and correction_id in (None, ids[key])
        }

    def made(self) -> list[Made]:
        found: dict[str, Made] = {}
        for (key, camera), timing in self._said.items():
            if correction := timing.correction:
                entry = next(e for e in self._histories[key] if e.timing.get(camera) == timing)
                found.setdefault(correction.id, Made(camera, correction, entry, []))
                found[correction.id].episodes.append(key)
        return list(found.values())

    def entries(
        self,
        words: Words,
        gates: PluginGates,
        by: str,
        *,
        writes: bool,
        progress: Progress = quietly,
    ) -> Iterator[tuple[Entry, str | None]]:
        """Each episode's entry, and any problem in judging it. A batch is written, then yielded."""
        amendments: defaultdict[str, Amendment] = defaultdict(Amendment)
        for (key, camera), timing in words.items():
            amendments[key].timing[camera] = timing
        store, ids = self._catalog.store, iter(progress(sorted(amendments), "Judging"))
        while batch := {key: amendments[key] for key in islice(ids, BATCH_EPISODES)}:
            judged = list(entries_for(store, batch, self._histories, gates, by))
            if writes:
                store.append(entry for entry, _ in judged)
            yield from judged


def _reopened(timing: CameraTiming) -> CameraTiming:
    """A word that a measurement may replace, unless it has a person's number."""
    is_given = timing.correction is not None and timing.correction.source == "person"
    return timing.model_copy(update={"by_hand": is_given})
