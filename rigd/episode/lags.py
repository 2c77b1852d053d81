"""Each arm's lag, from whichever of its streams say what it was told."""

from collections.abc import Mapping

from rigd.timing.lag import lag_ms
from rigd_drivers.series import Series
from rigd_drivers.streams import JointStream


def lags_of(streams: Mapping[str, Series]) -> dict[str, float | None]:
    """Each arm's lag in milliseconds, behind its command or else its leader."""
    joints = {
        (series.stream.arm, series.stream.role): (series.stream.names, series.columns)
        for series in streams.values()
        if isinstance(series.stream, JointStream) and series.stream.convention == "absolute"
    }
    # A hand's many quick joints would outvote a slow arm.
    grippers = {
        (series.stream.arm, name)
        for series in streams.values()
        if isinstance(series.stream, JointStream)
        for name in series.stream.grippers
    }
    lags_ms: dict[str, float | None] = {}
    for (arm, role), (names, state) in joints.items():
        told_names, told = joints.get((arm, "command")) or joints.get((arm, "leader")) or ((), {})
        shared = [name for name in names if name in told_names and (arm, name) not in grippers]
        if role == "state" and shared:
            lags_ms[arm] = lag_ms(
                told["time_ns"],
                told["position"][:, [told_names.index(name) for name in shared]],
                state["time_ns"],
                state["position"][:, [names.index(name) for name in shared]],
            )
    return lags_ms
