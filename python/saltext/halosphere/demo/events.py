"""A recording of a master's event bus.

The socket is read directly, because Salt's client can lose events when a read times out: Salt 3007's
closes its connection and opens another, and the bus has no replay.
"""

import contextlib
import io
import os
import socket
import threading
import uuid
from collections import defaultdict
from collections.abc import Callable, Iterator
from fnmatch import fnmatchcase
from functools import cached_property
from typing import Any, NamedTuple

import msgpack
import salt.utils.event

from saltext.halosphere.demo.waiting import PATIENCE, wait_until

Predicate = Callable[[dict[str, Any]], object]


class Event(NamedTuple):
    tag: str
    data: dict[str, Any]


class _Recorded:
    """Decoded only when it is asked for, so that recording keeps up with any master."""

    def __init__(self, body: bytes) -> None:
        self.tag = body.partition(b"\n\n")[0].decode(errors="replace")
        self.taken = False
        self._body = body

    @cached_property
    def event(self) -> Event:
        return Event(*salt.utils.event.SaltEvent.unpack(self._body))

    def passes(self, predicate: Predicate | None) -> bool:
        return predicate is None or bool(predicate(self.event.data))


class Events:
    """Holds every event that is fired after the constructor returns. `wait` and `sync` fail if it cannot."""

    def __init__(self, opts: dict[str, Any]) -> None:
        self._opts = opts
        self._all: list[_Recorded] = []
        self._by_tag: defaultdict[str, list[_Recorded]] = defaultdict(list)
        # For each glob that was asked for: how many events it was tried on, and those that it matched.
        self._by_glob: dict[str, tuple[int, list[_Recorded]]] = {}
        self._lock = threading.Lock()
        self._socket = wait_until(lambda: _subscribe(opts), what="the event bus")
        self._thread = threading.Thread(target=self._record, daemon=True)
        self._thread.start()
        self.sync()

    def __enter__(self) -> "Events":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _record(self) -> None:
        with contextlib.suppress(ConnectionError), self._socket.makefile("rb") as stream:
            for recorded in map(_Recorded, _bodies(stream)):
                with self._lock:
                    self._all.append(recorded)
                    self._by_tag[recorded.tag].append(recorded)

    def close(self) -> None:
        with contextlib.suppress(OSError):  # It is closed already.
            self._socket.shutdown(socket.SHUT_RDWR)
        self._thread.join()
        self._socket.close()

    def fire(self, tag: str, data: dict[str, Any]) -> None:
        opts = self._opts
        with salt.utils.event.get_event("master", opts["sock_dir"], opts=opts, listen=False) as bus:
            bus.fire_event(data, tag)

    def sync(self) -> None:
        """Returns once all that the master has published so far is recorded."""
        tag = f"lab/sync/{uuid.uuid4().hex}"

        def echoed() -> bool:
            if not (found := self._tagged(tag)):
                _check_recording(self._thread.is_alive())
                self.fire(tag, {})
            return bool(found)

        wait_until(echoed, what="an echo from the event bus")

    def seen(self, tag: str = "*", predicate: Predicate | None = None) -> list[Event]:
        """Every event so far whose tag matches the glob and whose data passes `predicate`."""
        return [recorded.event for recorded in self._tagged(tag) if recorded.passes(predicate)]

    def wait(self, tag: str, predicate: Predicate | None = None, timeout: float = PATIENCE) -> Event:
        """The oldest matching event that no earlier `wait` has returned."""

        def take() -> Event | None:
            recording = self._thread.is_alive()
            for recorded in self._tagged(tag):
                if not recorded.taken and recorded.passes(predicate):
                    recorded.taken = True
                    return recorded.event
            _check_recording(recording)
            return None

        return wait_until(take, timeout, what=f"an event tagged {tag}")

    def _tagged(self, glob: str) -> list[_Recorded]:
        with self._lock:
            if set(glob).isdisjoint("*?["):
                return self._by_tag.get(glob, [])[:]
            tried, matched = self._by_glob.get(glob, (0, []))
            matched += [recorded for recorded in self._all[tried:] if fnmatchcase(recorded.tag, glob)]
            self._by_glob[glob] = len(self._all), matched
            return matched[:]


def _check_recording(recording: bool) -> None:
    if not recording:
        raise ConnectionError("The recording has ended: it was closed, or the master dropped its connection.")


def _subscribe(opts: dict[str, Any]) -> socket.socket | None:
    tcp = opts["ipc_mode"] == "tcp"
    subscription = socket.socket(socket.AF_INET if tcp else socket.AF_UNIX)
    path = os.path.join(opts["sock_dir"], "master_event_pub.ipc")
    if subscription.connect_ex(("127.0.0.1", opts["tcp_master_pub_port"]) if tcp else path) == 0:
        return subscription
    subscription.close()
    return None


def _bodies(stream: io.BufferedReader) -> Iterator[bytes]:
    """Some releases put a length before each frame. A frame is a map, whose first byte starts no length."""
    if stream.peek(1)[:1] >= b"\x80":
        frames = msgpack.Unpacker(raw=True)
        while received := stream.read1():
            frames.feed(received)
            yield from (frame[b"body"] for frame in frames)
    else:
        while (length := int.from_bytes(stream.read(4), "big")) and len(
            frame := stream.read(length)
        ) == length:
            yield msgpack.unpackb(frame, raw=True)[b"body"]
