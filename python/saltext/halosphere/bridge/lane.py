"""A thread that does one kind of slow work, in order."""

import logging
import queue
import threading
from collections.abc import Callable

log = logging.getLogger(__name__)

MAX_BACKLOG = 50_000


class Lane:
    def __init__(self, name: str) -> None:
        self.name = name
        self._backlog: queue.Queue[Callable[[], None]] = queue.Queue(MAX_BACKLOG)
        threading.Thread(target=self._run, name=name, daemon=True).start()

    def submit(self, work: Callable[[], None]) -> bool:
        """Returns False, at once, when the backlog is full."""
        try:
            self._backlog.put_nowait(work)
        except queue.Full:
            return False
        return True

    def _run(self) -> None:
        while True:
            try:
                self._backlog.get()()
            except BaseException:  # A plug-in that calls sys.exit() must not end the lane.
                log.exception("A call in Halosphere's %s lane failed", self.name)
