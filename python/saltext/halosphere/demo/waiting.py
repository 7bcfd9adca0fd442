"""Waiting on a condition."""

import time
from collections.abc import Callable
from typing import TypeVar

# Long enough for a loaded machine. Only a failure ever waits this long.
PATIENCE = 120.0

_T = TypeVar("_T")


def wait_until(
    condition: Callable[[], _T | None], timeout: float = PATIENCE, *, what: str = "a condition"
) -> _T:
    """Returns the first true value that `condition` gives, or raises TimeoutError."""
    deadline, pause = time.monotonic() + timeout, 0.02
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"Waited {timeout:g} s for {what}.")
        time.sleep(pause)
        pause = min(pause * 1.5, 0.25)
    return value
