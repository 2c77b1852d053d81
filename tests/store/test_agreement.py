"""Every view of a store agrees on its episodes, and is right, after each kind of decision."""

import json
from collections import Counter
from datetime import timedelta
from typing import NamedTuple

import pytest

import rigd
from rigd.console.live.routes import shift_tally
from rigd.episode.durable import append_line
from rigd.shift.cards.tally import TallyReader
from tests.console.serving import serving
from tests.fleet import stores
from tests.shift.cards.test_tasks import CardBench


class Seen(NamedTuple):
    """What every view tells of an episode."""

    saved: bool
    outcome: str | None
    operator: str
    recalled: bool = False
    excluded: str | None = None
    corrected_ms: float | None = None


RECORDED = {
    "early": Seen(True, "success", "ann"),
    "plain": Seen(True, "success", "ann"),
    "slip": Seen(True, "success", "ann"),
    "spoilt": Seen(True, "success", "ann"),
    "wronged": Seen(False, "success", "ann"),
    "tapped": Seen(False, None, "ann"),
    "misnamed": Seen(True, "success", "bo"),
    "withdrawn": Seen(True, "success", "cy"),
}
CONSENTS = {"ann": "C-1", "bo": None, "cy": "C-2"}
KINDS = {"wronged": "refused", "tapped": "discarded"}
COUNTS = ("failures", "refused", "discarded", "recalled", "excluded")


def record_shift(bench, store):
    """Each take's /meta. The real state machine deals and logs the takes, and each gets a file."""
    takes, operator = {}, None
    for name, seen in RECORDED.items():
        if seen.operator != operator:
            bench.machine.hand_over(operator := seen.operator, CONSENTS[operator])
        kind, bench.saves = KINDS.get(name, "saved"), seen.saved
        meta = bench.record(seen.outcome, "discarded" if kind == "discarded" else "operator")
        copied = {"id", "shift", "station", "operator", "consent", "card", "task", "variation"}
        path = store.add(kind, meta.started_at, **meta.model_dump(mode="json", include=copied))
        path.rename(path.with_stem(meta.id))
        takes[name] = meta
    for entry in bench.written.entries:
        append_line(bench.store.shifts / f"{meta.shift}.jsonl", entry.model_dump_json())
    return takes


def in_row(row):
    corrected_ms = row["corrections"].get("top", {}).get("skew_ms")
    recalled = bool(row["recalled"])
    return Seen(
        row["saved"], row["outcome"], row["operator"], recalled, row["excluded"], corrected_ms
    )


def in_details(details):
    return in_row({**details["meta"], **details["verdict"], "recalled": details["recalled"]})


def in_episode(episode):
    return in_details({key: getattr(episode, key) for key in ("meta", "verdict", "recalled")})


class Views:
    """Reads each view as its user does. Episodes are given by their names in RECORDED."""

    def __init__(self, store, bench, takes, http):
        self.store, self.bench, self.http = store, bench, http
        self.names = {meta.id: name for name, meta in takes.items()}
        self.shift, self.exports = takes["plain"].shift, 0

    def states(self):
        found = {
            "ls": {row["id"]: in_row(row) for row in self.store.rigd("ls", "--json").json},
            "Review's list": {row["id"]: in_row(row) for row in self.in_review()},
            "open_store": {
                e.meta["id"]: in_episode(e) for e in rigd.open_store(self.store.root).episodes()
            },
            **{view: {} for view in ("show", "Review's details", "open_episode")},
        }
        for key in self.names:
            if (run := self.store.rigd("show", key, "--json")).status == 0:
                found["show"][key] = in_details(run.json)
            if (reply := self.http.get(f"/api/episodes/{key}")).is_success:
                found["Review's details"][key] = in_details(reply.json())
            try:
                with rigd.open_episode(key, store=self.store.root) as episode:
                    found["open_episode"][key] = in_episode(episode)
            except rigd.RigdError as error:
                assert "was erased" in str(error)
        return {view: {self.names[k]: s for k, s in seen.items()} for view, seen in found.items()}

    def usable(self, exported):
        counted = TallyReader(self.bench.store).read().counts
        found = {
            "ls": self.store.rigd("ls", "--usable", "--json").ids,
            "Review": [row["id"] for row in self.in_review(verdict="usable")],
            "open_store": rigd.open_store(self.store.root).ids(usable=True),
            "cards": [key for key, counts in counted.items() if counts],
            "export": exported,
        }
        return {view: sorted(map(self.names.get, ids)) for view, ids in found.items()}

    def in_review(self, **query):
        return self.http.get("/api/episodes", params=query).json()["episodes"]

    def export(self):
        """The IDs that it holds, and the reason for each episode that it left out."""
        self.exports += 1
        out = self.store.root.with_name(f"export{self.exports}")
        options = ("--format", "mcap", "--jobs", 1, "--json")
        result = stores.rigd("export", self.store.root, out, *options).json
        lines = (out / "provenance" / "episodes.jsonl").read_text().splitlines()
        reasons = {self.names[k]: reason for reason, ids in result["left_out"].items() for k in ids}
        return [json.loads(line)["id"] for line in lines], reasons

    def check(self, states, usable, left_out, counts):
        for view, seen in self.states().items():
            assert seen == states, view
        verdicts = Counter("saved" if seen.saved else "refused" for seen in states.values())
        assert Counter(shift_tally(self.bench.store, self.shift, [])) == verdicts
        exported, reasons = self.export()
        for view, names in self.usable(exported).items():
            assert names == sorted(usable.split()), view
        assert reasons == left_out
        self.bench.wait(0)  # The running station's own count, which is read as it changes.
        report = self.store.rigd("report", "--json").json
        assert self.bench.card["done"] == report["totals"]["usable"] == len(usable.split())
        assert {key: report["totals"][key] for key in COUNTS} == dict.fromkeys(COUNTS, 0) | counts
        by_operator = {
            row["name"]: row["episodes"] for row in report["tables"]["yield_by_operator"]
        }
        assert by_operator == Counter(seen.operator for seen in states.values())


def test_all_views_agree_after_each_decision(shelf):
    pytest.importorskip("duckdb", reason="the report needs the extra `fleet`")
    bench = CardBench(shelf.root)
    takes, states = record_shift(bench, shelf), dict(RECORDED)

    def decide(*arguments):
        run = shelf.rigd(*arguments, "--by", "lead")
        assert run.status == 0, run.err

    with serving("review", shelf.root) as review:
        views = Views(shelf, bench, takes, review.http)
        views.check(
            states,
            "early plain slip spoilt misnamed withdrawn",
            {"wronged": "refused", "tapped": "refused"},
            {"refused": 1, "discarded": 1},
        )

        decide("label", takes["slip"].id, "--failure")
        states["slip"] = Seen(True, "failure", "ann")
        views.check(
            states,
            "early plain spoilt misnamed withdrawn",
            {"wronged": "refused", "tapped": "refused", "slip": "outcome"},
            {"refused": 1, "discarded": 1, "failures": 1},
        )

        decide("rejudge", "--apply", "--why", "joint_rate was 500 instead of 50")
        states["wronged"] = Seen(True, "success", "ann")
        views.check(
            states,
            "early plain spoilt wronged misnamed withdrawn",
            {"tapped": "refused", "slip": "outcome"},
            {"discarded": 1, "failures": 1},
        )

        exclusion = {"by": "lead", "excluded": "a cat"}
        review.http.post(f"/api/episodes/{takes['spoilt'].id}/labels", json=exclusion)
        states["spoilt"] = Seen(True, "success", "ann", excluded="a cat")
        views.check(
            states,
            "early plain wronged misnamed withdrawn",
            {"tapped": "refused", "slip": "outcome", "spoilt": "excluded"},
            {"discarded": 1, "failures": 1, "excluded": 1},
        )

        decide("restore", takes["tapped"].id, "--success")
        states["tapped"] = Seen(True, "success", "ann")
        left_out = {"slip": "outcome", "spoilt": "excluded"}
        counts = {"failures": 1, "excluded": 1}
        views.check(states, "early plain wronged tapped misnamed withdrawn", left_out, counts)

        plain = ("--id", takes["plain"].id, "--apply", "--why", "a clap")
        for given, corrected_ms in ((("--camera", "top", "--ms", 40), 40), (("--undo",), None)):
            decide("retime", *plain, *given)
            states["plain"] = Seen(True, "success", "ann", corrected_ms=corrected_ms)
            assert all(seen == states for seen in views.states().values())
        decide("retime", *plain, "--camera", "top", "--ms", -7)
        states["plain"] = Seen(True, "success", "ann", corrected_ms=-7)

        until = takes["early"].started_at + timedelta(seconds=1)
        decide("recall", "--since", "2026-03-01", "--until", until.isoformat())
        states["early"] = Seen(True, "success", "ann", recalled=True)
        left_out, counts = left_out | {"early": "recalled"}, counts | {"recalled": 1}
        views.check(states, "plain wronged tapped misnamed withdrawn", left_out, counts)

        # It rests on C-2 only for a while, and the withdrawal must find it all the same.
        decide("label", takes["misnamed"].id, "--operator", "cy", "--consent", "C-2")
        decide("label", takes["misnamed"].id, "--consent", "C-3")
        states["misnamed"] = Seen(True, "success", "cy")
        views.check(states, "plain wronged tapped misnamed withdrawn", left_out, counts)

        decide("recall", "--consent", "C-2", "--erase", "--yes")
        del states["misnamed"], states["withdrawn"]
        views.check(states, "plain wronged tapped", left_out, counts)
