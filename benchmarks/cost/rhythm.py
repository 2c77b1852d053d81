"""Which frame shows when. Clips play forwards and then backwards, so they have no seam."""

FPS = 30


def row_at(tick, frames):
    """`tick` counts frames since the machine started, and may be a fraction."""
    last = frames - 1
    return last - abs(tick % (2 * last) - last)
