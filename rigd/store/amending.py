"""Writes what was found out about filed episodes, each with the verdict that follows from it."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import groupby

from rigd.episode.ids import day_of
from rigd.episode.meta import Labels
from rigd.episode.reader import EpisodeFile
from rigd.errors import RigdError
from rigd.gates.plugin_gates import PluginGates
from rigd.gates.recording import Incident
from rigd.store.backends.backend import UnreachableError
from rigd.store.corrections import CameraTiming
from rigd.store.judging import judged_with
from rigd.store.log import Entry, new_entry
from rigd.store.store import Store


@dataclass
class Amendment:
    """What is to be said of one episode."""

    timing: dict[str, CameraTiming] = field(default_factory=dict)  # By camera.
    incidents: list[Incident] = field(default_factory=list)

    @property
    def why(self) -> str:
        reasons = [
            *(each.why for each in self.timing.values()),
            *(i.message for i in self.incidents),
        ]
        return " ".join(dict.fromkeys(reasons))


def histories_of(store: Store, ids: Iterable[str]) -> dict[str, list[Entry]]:
    """The entries of each of these episodes. A day's logs are read once."""
    found: dict[str, list[Entry]] = {}
    for day, of_day in groupby(sorted(ids), day_of):
        wanted = list(of_day)
        histories = store.histories(day, *wanted)
        found |= {episode_id: histories.of(episode_id) for episode_id in wanted}
    return found


def entries_for(
    store: Store,
    amendments: Mapping[str, Amendment],
    histories: Mapping[str, Sequence[Entry]],
    gates: PluginGates,
    by: str,
) -> Iterator[tuple[Entry, str | None]]:
    """Each amendment's entry, oldest first, and why it has no verdict if that is a problem.

    One whose file has gone has no verdict either. Its copy's store can give it one.
    """
    erased = store.erased() if amendments else set()
    for episode_id in sorted(amendments.keys() - erased):
        amendment, history = amendments[episode_id], histories[episode_id]
        said = {name: value for name, value in vars(amendment).items() if value}
        entry, problem = new_entry(episode_id, history, Labels(), by=by, **said), None
        try:
            if key := store.key_of(episode_id):
                with EpisodeFile(store.backend.open(key), store.address(key)) as episode:
                    revision = judged_with(entry, episode, history, amendment.why, gates)
                    if revision.verdict.saved and not revision.previous.saved:
                        episode.verify()
                entry = entry.model_copy(update={"revision": revision})
        except FileNotFoundError:  # An offload has just deleted it.
            pass
        except UnreachableError:
            raise
        except RigdError as error:
            problem = str(error)
        yield entry, problem
