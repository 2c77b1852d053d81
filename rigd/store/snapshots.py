"""A snapshot freezes a selection: its episodes, their checksums, labels, corrections and splits."""

import hashlib
import json
import re
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, Self

import pyarrow as pa
from pydantic import AwareDatetime, ValidationError

from rigd.episode.ids import day_of
from rigd.episode.meta import Stored
from rigd.errors import RigdError
from rigd.store.backends import StoreBackend, backend_named
from rigd.store.index.rows import amended
from rigd.store.selection import LABEL_COLUMNS, EpisodeRef
from rigd.store.store import Store

NAME = re.compile(r"\w[\w.-]{0,99}")
SPLITS = ("train", "validation", "test")


class Member(Stored):
    """One episode of a snapshot."""

    id: str
    sha256: str
    shift: str
    split: str
    labels: dict[str, Any]
    corrections: dict[str, dict[str, Any]] = {}  # By camera. It is not stored if there are none.

    @property
    def columns(self) -> dict[str, Any]:
        """Its frozen labels as columns of the index. A person noticed since is not hidden."""
        if not self.labels:  # It was erased.
            return {}
        columns = {key: self.labels[key] for key in LABEL_COLUMNS}
        if not columns["person_in_view"]:
            del columns["person_in_view"]
        columns["corrections"] = json.dumps(self.corrections)
        return columns | {"labels": json.dumps(self.labels), "tags": self.labels.get("tags")}


class Snapshot(Stored):
    format: Literal["rigd.snapshot"]
    format_version: Literal[1]
    name: str
    sha256: str
    created_at: AwareDatetime
    store: str
    episodes: list[Member]
    erased_sha256: str | None = None  # Of `episodes` since an erasure. `sha256` still names it.

    def pack(self) -> bytes:
        return self.model_dump_json(exclude_unset=True).encode()

    def without_labels_of(self, ids: Collection[str]) -> Self:
        members = [m.model_copy(update={"labels": {}}) if m.id in ids else m for m in self.episodes]
        if members == self.episodes:
            return self
        return self.model_copy(update={"episodes": members, "erased_sha256": _digest(members)})

    @cached_property
    def members(self) -> dict[str, Member]:
        return {member.id: member for member in self.episodes}

    @cached_property
    def days(self) -> list[str]:
        return sorted({day_of(member.id) for member in self.episodes})

    def frozen(self, rows: pa.Table) -> pa.Table:
        """The rows of its members, with the labels and corrections that they were frozen with."""
        ids = rows["id"].to_pylist()
        rows = rows.filter(pa.array([key in self.members for key in ids], pa.bool_()))
        labels = {key: self.members[key].columns for key in ids if key in self.members}
        return amended(rows, labels)


def freeze(
    store: Store, name: str, episodes: Sequence[EpisodeRef], shares: Mapping[str, float]
) -> Snapshot:
    """Writes a new snapshot of the episodes, with about these shares in each split."""
    if not NAME.fullmatch(name):
        raise RigdError(f"'{name}' cannot name a snapshot. Use letters, digits, '.', '-' and '_'.")
    if f"{name}.json" in store.backend.names("snapshots"):
        raise RigdError(f"There is a snapshot '{name}', and it never changes. Use another name.")
    if not episodes:
        raise RigdError("No episode was selected. See what there is with `rigd ls`.")
    others = (read_snapshot(store.backend, key) for key in store.documents("snapshots"))
    earlier = {member.shift: member.split for other in others for member in other.episodes}
    splits = split_shifts(episodes, shares, earlier)
    members = [
        Member(
            id=e.id, sha256=e.sha256, shift=e.shift, split=splits[e.shift], labels=e.labels
        ).model_copy(update={"corrections": e.corrections} if e.corrections else {})
        for e in episodes
    ]
    snapshot = Snapshot(
        format="rigd.snapshot",
        format_version=1,
        name=name,
        sha256=_digest(members),
        created_at=datetime.now(UTC),
        store=store.address(),
        episodes=members,
    )
    store.backend.write(key_of(name), snapshot.pack())
    return snapshot


def split_shifts(
    episodes: Sequence[EpisodeRef], shares: Mapping[str, float], earlier: Mapping[str, str]
) -> dict[str, str]:
    """Gives each shift a split.

    A shift keeps an earlier snapshot's, so that no model is tested on what it learned. A held-out
    shift is for testing. Each other goes where episodes are most lacking.
    """
    sizes = Counter(episode.shift for episode in episodes)
    splits = {shift: earlier[shift] for shift in sizes if shift in earlier}
    splits |= {episode.shift: "test" for episode in episodes if episode.split == "test"}
    filled: Counter[str] = Counter()
    for shift, split in splits.items():
        filled[split] += sizes[shift]
    wanted = [split for split in SPLITS if shares[split] > 0]
    for shift in sorted(sizes.keys() - splits, key=lambda s: hashlib.sha256(s.encode()).digest()):
        splits[shift] = min(wanted, key=lambda split: filled[split] / shares[split])
        filled[splits[shift]] += sizes[shift]
    return splits


def key_of(name: str) -> str:
    return f"snapshots/{name}.json"


def open_snapshot(address: str, config: Path | None = None) -> tuple[Store, Snapshot]:
    """A snapshot, and the store that it lies in, or for a lone copy the one that it was made in."""
    folder, slash, name = address.rpartition("/")
    holder = backend_named(folder or slash or ".", config)
    try:
        snapshot = read_snapshot(holder, name)
    except FileNotFoundError:
        raise RigdError(f"There is no snapshot {address}. Make one: `rigd snapshot`.") from None
    store, _, last = holder.address().rpartition("/")
    return Store(backend_named(store if last == "snapshots" else snapshot.store, config)), snapshot


def read_snapshot(backend: StoreBackend, key: str) -> Snapshot:
    return parse_snapshot(backend.read(key), backend.address(key))


def parse_snapshot(content: bytes, address: str) -> Snapshot:
    try:
        snapshot = Snapshot.model_validate_json(content.decode("utf-8-sig"))
    except (ValidationError, UnicodeDecodeError):
        raise RigdError(f"{address} is not a snapshot. Use another copy.") from None
    if _digest(snapshot.episodes) != (snapshot.erased_sha256 or snapshot.sha256):
        raise RigdError(f"{address} has been edited. Use another copy.")
    return snapshot


def _digest(members: Sequence[Member]) -> str:
    listed = [member.model_dump(exclude_unset=True) for member in members]
    text = json.dumps(listed, sort_keys=True, separators=(",", ":"))
    return hashlib.sha256(text.encode()).hexdigest()
