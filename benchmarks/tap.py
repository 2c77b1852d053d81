"""What publishing costs the user's loop, and the daemon. Run with `make bench-tap`."""

import time

from tests.tap.rig import listening, private_endpoint, publishing

TURNS = 1000
STREAMS = 3
LOOP = f"""
    import time, numpy as np, rigd_tap
    streams = [
        rigd_tap.Joints(role, role=role, arm="main", names=list("abcdefg"), units="rad")
        for role in ("leader", "command", "state")
    ]
    values, calls_ns, start_s = np.zeros(7), [], time.process_time()
    for _ in range({TURNS}):
        for stream in streams:
            before_ns = time.thread_time_ns()
            stream.publish(values)
            calls_ns.append(time.thread_time_ns() - before_ns)
        time.sleep(0.01)
    median_us, slow_us = np.percentile(calls_ns, [50, 99]) / 1e3
    print(f"publish: median {{median_us:.0f}} us, 99th percentile {{slow_us:.0f}} us")
    print(f"the loop's process: {{(time.process_time() - start_s) / {TURNS} * 1e6:.0f}} us a turn")
"""


def main() -> None:
    print(f"CPU time, for {STREAMS} streams of 7 joints at 100 Hz")
    with private_endpoint() as endpoint, listening(endpoint) as tap:
        start_s = time.process_time()
        with publishing(endpoint, LOOP) as loop:
            while loop.poll() is None:
                tap.device.read(0.1)
        print(f"the daemon's tap: {(time.process_time() - start_s) / TURNS * 1e6:.0f} us a turn")


if __name__ == "__main__":
    main()
