"""Plays a shift of one camera's takes through the station's rules, with no files."""

from dataclasses import dataclass

from rigd.episode.evidence import remaining
from rigd.gates.checks.skew import skew_verdict
from rigd.store.run_advice import UNSAID, advice
from rigd.timing.runs.splitting import find_runs
from rigd.timing.runs.takes import Check, TakeSkew

LIMIT_MS, SECONDS, EVERY_S = 10, 10, 15


def takes_of(skews, half_width_ms=3):
    """Takes with these own skews, after a check that found no latency."""
    check = Check(0, 0, half_width_ms)
    return [
        TakeSkew(f"{n:04}", (n + 1) * EVERY_S, SECONDS, 0, 0, LIMIT_MS, True, skew, check=check)
        for n, skew in enumerate(skews)
    ]


@dataclass
class Played:
    takes: list
    said: dict  # The last word on each take, by ID.
    runs: list
    made: dict  # Every correction, also if it was taken back, with the take that brought it.

    def correction_ms(self, take):
        correction = self.said.get(take.id, UNSAID).correction
        return correction.skew_ms if correction else 0

    def fault(self, take):
        return self.said.get(take.id, UNSAID).fault

    def is_refused(self, take):
        own, fault = remaining(take.own, self.correction_ms(take)), self.fault(take)
        return skew_verdict(own, LIMIT_MS) == "fail" or bool(fault and fault.effect == "refuse")

    def is_dropped(self, take):
        """Whether its best estimate, after its correction, is beyond the limit."""
        run = next(run for run in self.runs if take in run.takes)
        best = run.best_skew(take, self.correction_ms(take))
        return bool(best and abs(best.ms) > LIMIT_MS)

    def is_exported(self, take):
        return not (self.is_refused(take) or self.is_dropped(take))


def play(takes, windows_of=lambda _: (), next_check=None, is_over=False, first=1):
    """Goes back after each take from the `first`, and once more with what came after the last."""
    said, made = {}, {}
    steps = [(count, None, False) for count in range(first, len(takes) + 1)]
    for count, check, has_ended in [*steps, (len(takes), next_check, is_over)]:
        runs = find_runs(takes[:count], check, has_ended, windows_of)
        for run in runs:
            said |= (new := advice("top", run, said))
            made = {t.correction: count - 1 for t in new.values() if t.correction} | made
    return Played(takes, said, runs, made)
