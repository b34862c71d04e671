"""Every use of the host's clock in a measurement, in one place, so that tests can run in virtual time."""

import threading
import time
from collections.abc import Callable

now_s = time.perf_counter
unix_s = time.time
sleep = time.sleep


def repeat_in_background(action: Callable[[], None], interval_s: float) -> Callable[[], None]:
    """Call `action` at intervals from another thread, until the returned function is called.

    An error ends the repeats, and that function raises it.
    """
    stopped = threading.Event()
    errors: list[Exception] = []

    def loop() -> None:
        try:
            while not stopped.wait(interval_s):
                action()
        except Exception as error:
            errors.append(error)

    thread = threading.Thread(target=loop, name="tunedinia-power sensor", daemon=True)
    thread.start()

    def stop() -> None:
        stopped.set()
        thread.join()
        if errors:
            raise errors.pop()

    return stop


def spin(seconds: float) -> None:
    """For waits that are shorter than a sleep's own delay."""
    end_s = time.perf_counter() + seconds
    while time.perf_counter() < end_s:
        pass
