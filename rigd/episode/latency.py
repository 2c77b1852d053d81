"""When a latency counts as confirmed."""

from rigd.timing.results import Skew


def confirms(skew: Skew, limit_ms: float) -> bool:
    """Whether ordinary motion shows that a latency still holds. The check itself asks no more."""
    return abs(skew.skew_ms or 0) <= limit_ms and half_width_ms(skew) <= limit_ms


def half_width_ms(skew: Skew) -> float:
    """Half of the skew's interval, or infinity if it has none or was not constant."""
    if skew.interval_ms is None or skew.change:
        return float("inf")
    return (skew.interval_ms[1] - skew.interval_ms[0]) / 2
