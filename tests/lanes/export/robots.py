"""What the trainers must find in the exports of well-known robots. It needs only numpy."""

import numpy as np
from export import truth

FPS, SECONDS = 30, 3
EVEN_S = np.arange(FPS * SECONDS) / FPS
# The first episode's videos are copied. The second is appended, and its videos are encoded again.
EXPOSED_S = (
    {"front": EVEN_S + 0.002, "wrist": EVEN_S + 0.012},
    {"front": np.delete(EVEN_S + 0.002, 40), "wrist": EVEN_S + 0.031},
)
TASKS = ("stack the cups", 'pick 立方体, "gently"')
ROWS = (90, 89)
MOST_ERROR_S = 1 / FPS / 4 + 0.001


def so101_shares(values):
    """From LeRobot's -100 to 100, and 0 to 100 for the gripper."""
    values = np.asarray(values, float)
    return np.concatenate([values[..., :5] / 200 + 0.5, values[..., 5:] / 100], axis=-1)


def check(episode, *, task, **row):
    assert task == TASKS[episode]
    return check_row(episode, **row)


def check_row(episode, *, state, action, pictures):
    """One row, with its state and action as shares of their ranges. Returns its worst error."""
    time_s = truth.time_of(state[0])
    np.testing.assert_allclose(state, truth.shares("state", time_s, len(state)), atol=1e-4)
    np.testing.assert_allclose(action, truth.shares("command", time_s, len(state)), atol=1e-4)
    seen_s = [
        own[truth.number_in(pictures[name], name)] for name, own in EXPOSED_S[episode].items()
    ]
    error_s = np.abs(np.array(seen_s) - time_s).max()
    assert error_s <= MOST_ERROR_S
    return error_s


def report(reader, errors_s):
    assert len(errors_s) == sum(ROWS)
    print(
        f"{reader}: {len(errors_s)} rows are right, to {max(errors_s) * 1000:.1f} ms.", flush=True
    )
