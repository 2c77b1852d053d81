"""Runs the gates on a recording, and orders their findings into a verdict."""

import math
from collections.abc import Iterable, Mapping

import numpy as np

from rigd.gates.checks.session import called_lost
from rigd.gates.finding_builder import not_judged
from rigd.gates.gate import Gate, built_in_gates, by_function
from rigd.gates.gate_input import GateInput
from rigd.gates.plugin_gates import PluginGates
from rigd.gates.recording import Recording
from rigd.gates.rules import Rules
from rigd.gates.verdict import EFFECTS, Finding, Verdict


def judge(
    recording: Recording,
    rules: Rules,
    plugin_gates: PluginGates | None = None,
    stored: Iterable[Finding] | None = None,
) -> Verdict:
    """The verdict of rigd's own gates, and of `plugin_gates` if they are given.

    A plugin that is missing refuses a take that was never judged. For one that was, give its
    `stored` findings: those of missing plugins are kept.
    """
    inputs, gates = GateInput(recording, rules), built_in_gates()
    findings = _built_in_findings(inputs)
    if plugin_gates is not None:
        findings += plugin_gates.findings(recording, rules)
        if stored is None:
            findings += plugin_gates.absences(rules)
        else:
            kept = (finding for finding in stored if plugin_gates.is_missing(finding.name))
            findings += [finding for finding in kept if not rules.is_off(finding.name)]
        gates = {**gates, **plugin_gates.gates}
    findings = _in_order(findings, gates)
    if all(finding.effect != "refuse" for finding in findings):
        findings = called_lost(inputs, findings)
    return Verdict(saved=all(f.effect != "refuse" for f in findings), gates=tuple(findings))


def final_refusals(recording: Recording, rules: Rules) -> list[Finding]:
    """The refusals by rigd's own gates, in the last seconds of a take, that nothing can undo."""
    findings = _built_in_findings(GateInput(recording, rules, live=True))
    return [finding for finding in _in_order(findings, built_in_gates()) if finding.is_final]


def _built_in_findings(inputs: GateInput) -> list[Finding]:
    gates = (gate for gate in built_in_gates().values() if gate.live or not inputs.live)
    findings: list[Finding] = []
    for function, (gate, *_) in by_function(gates):
        try:
            with np.errstate(all="ignore"):  # Broken numbers are a finding, not a warning.
                answer = function(inputs)
                findings += [answer] if isinstance(answer, Finding) else list(answer)
        except Exception as error:
            cause = f"{type(error).__name__}: {error}"
            problem = f"The {gate.name} gate could not judge the take ({cause}). Report this."
            effect = inputs.rules.unknown_effect("gate_error", None, "refuse")
            findings.append(not_judged("gate_error", problem, effect))
    return findings


def _in_order(findings: list[Finding], gates: Mapping[str, Gate]) -> list[Finding]:
    return sorted(
        findings,
        key=lambda finding: (
            -EFFECTS.index(finding.effect),
            ("fail", "unknown", "pass").index(finding.verdict),
            gates[finding.name].rank if finding.name in gates else math.inf,
        ),
    )
