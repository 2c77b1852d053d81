"""Maps another machine's clock to the station's, from round trips."""

MAX_DRIFT = 250e-6
ROUND_TRIPS_TO_SETTLE = 4


class RemoteClock:
    """The offset to add to the other clock to get station time.

    A pong was stamped after its ping left and before it came back, which bounds the offset from
    both sides. Bounds loosen by the worst drift as they age, and the tightest of each side is kept.
    So the error is a guarantee, even when the two directions differ in delay.
    """

    def __init__(self) -> None:
        self._low_ns = self._high_ns = self._bounded_at_ns = 0
        self._round_trips = 0

    @property
    def settled(self) -> bool:
        return self._round_trips >= ROUND_TRIPS_TO_SETTLE

    def add_round_trip(self, ping_ns: int, pong_ns: int, back_ns: int) -> None:
        low_ns, high_ns = ping_ns - pong_ns, back_ns - pong_ns
        slack_ns = self._slack_ns(pong_ns)
        tight_low_ns = max(low_ns, self._low_ns - slack_ns)
        tight_high_ns = min(high_ns, self._high_ns + slack_ns)
        if self._round_trips and tight_low_ns <= tight_high_ns:
            low_ns, high_ns = tight_low_ns, tight_high_ns
        else:  # One of the clocks jumped, as in a suspend.
            self._round_trips = 0
        self._low_ns, self._high_ns, self._bounded_at_ns = low_ns, high_ns, pong_ns
        self._round_trips += 1

    def offset_and_error_ns(self, remote_ns: int) -> tuple[int, int]:
        error_ns = (self._high_ns - self._low_ns + 1) // 2 + self._slack_ns(remote_ns)
        return (self._low_ns + self._high_ns) // 2, error_ns

    def _slack_ns(self, remote_ns: int) -> int:
        return round(abs(remote_ns - self._bounded_at_ns) * MAX_DRIFT)
