"""A recording of a master's event bus, made with Salt's own client."""

import threading
import uuid
from collections.abc import Callable
from fnmatch import fnmatchcase
from typing import Any, NamedTuple

import salt.utils.event

from saltext.halosphere.demo.waiting import PATIENCE, wait_until

Predicate = Callable[[dict[str, Any]], object]


class Event(NamedTuple):
    tag: str
    data: dict[str, Any]


class Events:
    """Holds every event that is fired after the constructor returns."""

    def __init__(self, opts: dict[str, Any]) -> None:
        self._opts = opts
        self._events: list[Event] = []
        self._taken: set[int] = set()
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._record, daemon=True)
        connected = self._connected = threading.Event()
        self._thread.start()
        wait_until(connected.is_set, what="the event bus")
        self.sync()

    def __enter__(self) -> "Events":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _bus(self, *, listen: bool) -> Any:
        return salt.utils.event.get_event("master", self._opts["sock_dir"], opts=self._opts, listen=listen)

    def _record(self) -> None:
        with self._bus(listen=True) as bus:
            self._connected.set()
            while not self._closing.is_set():
                if event := bus.get_event(wait=0.2, full=True):
                    self._events.append(Event(event["tag"], event["data"]))

    def close(self) -> None:
        self._closing.set()
        self._thread.join()

    def fire(self, tag: str, data: dict[str, Any]) -> None:
        with self._bus(listen=False) as bus:
            bus.fire_event(data, tag)

    def sync(self) -> None:
        """Returns once all that the master has published so far is recorded."""
        tag = f"lab/sync/{uuid.uuid4().hex}"

        def echoed() -> bool:
            if not (found := self.seen(tag)):
                self.fire(tag, {})
            return bool(found)

        wait_until(echoed, what="an echo from the event bus")

    def seen(self, tag: str = "*", predicate: Predicate | None = None) -> list[Event]:
        """Every event so far whose tag matches the glob and whose data passes `predicate`."""
        return [event for event in self._events[:] if _matches(event, tag, predicate)]

    def wait(self, tag: str, predicate: Predicate | None = None, timeout: float = PATIENCE) -> Event:
        """The oldest matching event that no earlier `wait` has returned."""

        def take() -> Event | None:
            for index, event in enumerate(self._events[:]):
                if index not in self._taken and _matches(event, tag, predicate):
                    self._taken.add(index)
                    return event
            return None

        return wait_until(take, timeout, what=f"an event tagged {tag}")


def _matches(event: Event, tag: str, predicate: Predicate | None) -> bool:
    return fnmatchcase(event.tag, tag) and (predicate is None or bool(predicate(event.data)))
