"""The `skew` gate's finding on what the takes around a take showed of it."""

from rigd.gates.finding_builder import FindingBuilder
from rigd.gates.recording import RunFault
from rigd.gates.verdict import Finding
from rigd.timing.runs.splitting import HARMFUL_SHARE


def with_run_fault(own: Finding, fault: RunFault | None, builder: FindingBuilder) -> Finding:
    """The graver of a take's own finding and its run's."""
    if fault is None or own.effect == "refuse":
        return own
    harmful_ms = builder.limit * (HARMFUL_SHARE if fault.kind == "step" else 1)
    if abs(fault.size_ms) < harmful_ms:  # It is judged under a looser limit.
        return own
    if fault.verdict == "fail":
        return builder.failed(fault.message, fault.size_ms)
    return builder.unknown(fault.message, "slip", own.value, default=fault.effect)
