"""A time limit on one call, on the main thread."""

import faulthandler
import signal
from collections.abc import Iterator
from contextlib import contextmanager

GRACE = 5.0
_STDERR = 2


class Overrun(BaseException):
    """Not an `Exception`, so that Salt and Jinja do not catch it and go on to the next file."""


def _interrupt(*_: object) -> None:
    raise Overrun


@contextmanager
def time_limit(seconds: float) -> Iterator[None]:
    """Raises `Overrun` in the body after `seconds`, and ends the process if it still runs `GRACE` later."""
    previous = signal.signal(signal.SIGALRM, _interrupt)
    # This watchdog is a C thread: it works while the body holds the interpreter's lock.
    faulthandler.dump_traceback_later(seconds + GRACE, exit=True, file=_STDERR)
    try:
        signal.setitimer(signal.ITIMER_REAL, seconds, 1.0)
        yield
    finally:
        try:
            signal.setitimer(signal.ITIMER_REAL, 0)
        finally:
            faulthandler.cancel_dump_traceback_later()
            signal.signal(signal.SIGALRM, previous)
