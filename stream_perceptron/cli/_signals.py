"""Turns a signal into a request to stop, and sees to it that the process does."""

import contextlib
import os
import signal
import threading
from collections.abc import Iterator

# Seconds. The shipped deployments allow 60. Only a hung disk or a blocked stderr takes this long.
LAST_RESORT = 50.0


@contextlib.contextmanager
def stop_on_signals() -> Iterator[threading.Event]:
    stop, done = threading.Event(), threading.Event()

    def handle(number: int, frame: object) -> None:
        stop.set()
        # A second one ends the process at once. A closing terminal sends two hang-ups unasked.
        if number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, signal.SIG_DFL)

    def end_if_overdue() -> None:
        while not (stop.is_set() or done.wait(0.5)):
            pass
        if not done.wait(LAST_RESORT):
            os._exit(1)  # as safe as a kill; a message could block too

    numbers = [signal.SIGINT, signal.SIGTERM]
    # Windows has no hang-up, and nohup asks for it to be ignored.
    if hasattr(signal, "SIGHUP") and signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:
        numbers.append(signal.SIGHUP)
    before = {number: signal.signal(number, handle) for number in numbers}
    threading.Thread(target=end_if_overdue, name="deadline", daemon=True).start()
    try:
        yield stop
    finally:
        done.set()
        for number, handler in before.items():
            signal.signal(number, handler)
