import threading
from contextlib import contextmanager


@contextmanager
def pumping(send, period_s=0.01):
    """Calls `send` again and again from another thread, as an SDK does."""
    stop = threading.Event()

    def run():
        while not stop.wait(period_s):
            send()

    thread = threading.Thread(target=run)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join()
