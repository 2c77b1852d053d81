"""A person whose consent is withdrawn, and a search for what is left of her."""

import io
import json
import os
from datetime import UTC, datetime, timedelta

import pyarrow.parquet as pq

from rigd.episode.durable import append_line
from rigd.episode.ids import new_id
from rigd.shift.shift_log import Ended, HandedOver, Instructed, Started
from rigd.store.backends import Folder
from rigd.store.store import Store
from tests.fleet.stores import MORNING, ids_of

HERS = {"operator": "Zoë Quarry", "consent": "CQ-0192"}
HIS = {"operator": "Bo Keeper", "consent": "CK-7"}
SECRETS = ("Quarry", "cq-0192", "her walking stick", "fetch my insulin", "her kitchen")
ERASE = ("--consent", "CQ-0192", "--erase", "--yes")


def log_shift(shelf, *stints):
    """Each stint is an hour, with a typed task and a picture. Returns the log."""
    shift = new_id(MORNING)
    log = Store(shelf.root).shifts / f"{shift}.jsonl"
    for hour, (who, task, picture) in enumerate(stints):
        at = MORNING + timedelta(hours=hour)
        begun = {"at": at, **who}
        entry = HandedOver(**begun) if hour else Started(shift=shift, station="station", **begun)
        for each in (entry, Instructed(at=at, task=task)):
            append_line(log, each.model_dump_json())
        view = log.parent / "views" / f"camera{hour}" / "1.png"
        view.parent.mkdir(parents=True, exist_ok=True)
        view.write_text(picture)
        os.utime(view, (at.timestamp() + 60,) * 2)
    append_line(log, Ended(at=MORNING + timedelta(hours=len(stints))).model_dump_json())
    return log


def live_in(shelf):
    """Leaves her in every kind of file. Returns her episodes, and his."""
    log_shift(shelf, (HERS, "fetch my insulin", "her kitchen"), (HIS, "lift", "his bench"))
    hers = [
        shelf.add(task="fetch my insulin", **HERS),
        shelf.add("refused", **HERS | {"consent": " cq\N{EN DASH}0192"}),
    ]
    his = shelf.add(**HIS)
    said = ("--notes", "her walking stick", "--paraphrase", "her walking stick")
    assert shelf.rigd("label", *ids_of(*hers), *said, "--by", "lead").status == 0
    assert shelf.rigd("label", his.stem, "--notes", "a fine take", "--by", "Zoë Quarry").status == 0
    assert shelf.rigd("snapshot", "--name", "v1").status == shelf.rigd("report").status == 0
    return hers, his


def text_of(name, content):
    if name.endswith(".parquet"):
        return str(pq.read_table(io.BytesIO(content)).to_pylist())
    return content.decode(errors="replace")


def leaks(files, secrets=SECRETS):
    """A recall has to name the consent, and nothing else may."""
    return [
        (name, secret)
        for name, content in files
        for secret in secrets
        if secret.lower() in text_of(name, content).lower()
        and not ("/recalls/" in name and secret == secrets[1])
    ]


def files_in(folder):
    return [(str(path), path.read_bytes()) for path in folder.rglob("*") if path.is_file()]


def recall_id(store):
    return max(recall.id for recall in Store(store).recalls())


def forge(nas, **changes):
    """As anyone who can write there could, and dated long ago."""
    name, at = new_id(MORNING + timedelta(days=1)), "2026-03-03T00:00:00Z"
    recall = {"id": name, "at": at, "by": "x", "why": "", "consent": "CQ-0192", "erase": True}
    Folder(nas).write(f"recalls/{name}.json", json.dumps(recall | changes).encode())
    return name


def let_a_week_pass(shelf):
    for marker in (shelf.root / "quarantine").iterdir():
        os.utime(marker, ((datetime.now(UTC) - timedelta(days=7)).timestamp(),) * 2)
