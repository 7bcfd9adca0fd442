"""Tells an external pillar that failed from one that has nothing to say.

Most of them catch their own failure, log it and return `{}`. A minion then runs without those keys. An object
would lose its waivers and windows.
"""

import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager


class _Errors(logging.Handler):
    def __init__(self) -> None:
        super().__init__(logging.ERROR)
        self.messages: list[str] = []
        self._thread = threading.get_ident()

    def emit(self, record: logging.LogRecord) -> None:
        # A loader that is built on the way reports every module that it cannot import.
        if record.thread == self._thread and not record.name.startswith("salt.loader"):
            self.messages.append(str(record.msg))


@contextmanager
def logged_errors() -> Iterator[list[str]]:
    """Collects the errors that the body logs, whatever the master's log level."""
    root, errors = logging.getLogger(), _Errors()
    level = root.level
    if level > logging.ERROR:
        root.setLevel(logging.ERROR)
    root.addHandler(errors)
    try:
        yield errors.messages
    finally:
        root.removeHandler(errors)
        if level > logging.ERROR:
            root.setLevel(level)
