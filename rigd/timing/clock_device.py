"""Follow a device's own clock through drift, steps and resets."""

from collections import deque

from rigd.timing.clock_floor import DelayFloor

SECOND_NS = 1_000_000_000
REORDER_NS = SECOND_NS  # A stamp that goes back further is a reset, not a sample out of order.
JUMP_NS = 10_000_000  # A sample this far outside what is possible proves that the clock jumped.
UNSETTLED_JUMP_NS = 5 * SECOND_NS  # The first samples may have waited in a queue for this long.
# A clock that was set back looks like delay. But load comes and goes, and a step stays level.
STEP_NS = 50_000_000  # Less lateness than this is usual on a busy host.
STEP_SECONDS = 3  # A queue seldom keeps one length for so long.
STEP_LEVEL_NS = 4_000_000  # Leaves room for the jitter of each second's promptest sample.


class DeviceClock:
    """Maps one unbroken run of a device's stamps to the station clock, up to the least delay.

    It counts from the run's first sample, so that floats stay exact.
    """

    def __init__(self, device_ns: int, host_ns: int) -> None:
        self._device_origin_ns = device_ns
        self._host_origin_ns = host_ns
        self._newest_ns = 0
        self._arrivals = DelayFloor()
        self._requests = DelayFloor()  # Negated, since a request only ever precedes the stamp.
        self._lateness = _Lateness()

    def is_broken_by(self, device_ns: int, host_ns: int, request_ns: int | None) -> bool:
        elapsed_ns = device_ns - self._device_origin_ns
        earliest_arrival_ns = self._host_origin_ns + elapsed_ns + self._arrivals.at(elapsed_ns)
        late_ns = host_ns - earliest_arrival_ns
        back_ns = self._newest_ns - elapsed_ns
        slack_ns = JUMP_NS + 3 * self._arrivals.error_ns(min(elapsed_ns, self._newest_ns))
        slack_ns += abs(back_ns) / 1000  # Drift, across a gap.
        return (
            back_ns > REORDER_NS
            or late_ns < -(slack_ns if self._arrivals.settled else UNSETTLED_JUMP_NS)
            or (request_ns is not None and request_ns - earliest_arrival_ns > slack_ns)
            or self._lateness.is_step(host_ns, late_ns, back_ns)
        )

    def map(self, device_ns: int, host_ns: int, request_ns: int | None) -> tuple[int, int]:
        """Take in a sample, and give its station time and that time's error."""
        elapsed_ns = device_ns - self._device_origin_ns
        self._newest_ns = max(self._newest_ns, elapsed_ns)
        unmapped_ns = self._host_origin_ns + elapsed_ns
        self._arrivals.add(elapsed_ns, host_ns - unmapped_ns)
        latest_ns = unmapped_ns + self._arrivals.at(elapsed_ns)
        error_ns = self._arrivals.error_ns(elapsed_ns)
        if request_ns is None:
            return latest_ns, round(error_ns) + self._lateness.suspected_step_ns
        self._requests.add(elapsed_ns, unmapped_ns - request_ns)
        earliest_ns = unmapped_ns - self._requests.at(elapsed_ns)
        time_ns = min(max((earliest_ns + latest_ns) // 2, request_ns), host_ns)
        error_ns = (abs(latest_ns - earliest_ns) + error_ns) / 2
        error_ns += self._requests.error_ns(elapsed_ns) / 2
        return time_ns, min(round(error_ns), max(time_ns - request_ns, host_ns - time_ns))


class _Lateness:
    """Tells a clock that was set back from a queue, when every sample is later than the fit."""

    def __init__(self) -> None:
        self._least_by_second: deque[int] = deque(maxlen=STEP_SECONDS)
        self._second_end_ns = 0
        self._went_back = False

    @property
    def suspected_step_ns(self) -> int:
        """The lateness that is probably the clock's, because a stamp also went backwards."""
        return min(self._least_by_second) if self._went_back else 0

    def is_step(self, host_ns: int, late_ns: int, back_ns: int) -> bool:
        least = self._least_by_second
        self._went_back |= back_ns > 0
        if late_ns < (STEP_LEVEL_NS if self._went_back else STEP_NS):
            least.clear()
            self._went_back = False
            return False
        if least and host_ns < self._second_end_ns:
            least[-1] = min(least[-1], late_ns)
            return False
        level = len(least) == STEP_SECONDS and max(least) - min(least) < STEP_LEVEL_NS
        least.append(late_ns)
        self._second_end_ns = host_ns + SECOND_NS
        return level
