"""A worker's end of its link to the Rust process. `docs/protocol.md` describes the messages."""

import logging
import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import salt.payload
import zmq

log = logging.getLogger(__name__)

# How many jobs are kept for a Rust process that is not there. The oldest go first.
MAX_WAITING_JOBS = 10_000
RECONNECT_DELAY = 0.2


class CallError(Exception):
    """A failure whose text names the cause and the remedy, and needs no traceback."""


@dataclass(frozen=True)
class Call:
    id: int
    op: str
    args: dict[str, Any]
    connection: int


def pack(value: Any) -> bytes:
    packed: bytes = salt.payload.dumps(value, use_bin_type=True)
    return packed


def unpack(packed: bytes) -> Any:
    return salt.payload.loads(packed, encoding="utf-8")


def answer(call: Call, handle: Callable[[str, dict[str, Any]], Any]) -> bytes:
    """The packed reply to `call`, whether `handle` returns or raises."""
    try:
        return pack({"id": call.id, "ok": handle(call.op, call.args)})
    except CallError as error:
        return failure(call, str(error))
    except Exception as error:
        log.debug("The `%s` call failed", call.op, exc_info=True)
        return failure(call, f"{type(error).__name__}: {error}")


def failure(call: Call, reason: str) -> bytes:
    return pack({"id": call.id, "error": reason.encode(errors="replace").decode()})


class Link:
    """For one thread. While it is connected, only `wait` blocks.

    A reply goes only to the connection that made the call: a restarted Rust process uses the same ids again.
    """

    def __init__(self, path: Path) -> None:
        self._address = f"ipc://{path}"
        self._context = zmq.Context()
        self._connection = 0
        self._jobs: deque[bytes] = deque(maxlen=MAX_WAITING_JOBS)
        self._replies: deque[bytes] = deque()
        self._open()

    def _open(self) -> None:
        self._socket = self._context.socket(zmq.DEALER)
        self._socket.linger = 0
        # Nothing is queued inside ZeroMQ for a peer that is not there, so the empty frame always comes first.
        self._socket.immediate = 1
        self._socket.probe_router = 1
        # One socket for each connection, so that no reply can cross from one to the next.
        self._socket.reconnect_ivl = -1
        self._disconnects = self._socket.get_monitor_socket(
            zmq.EVENT_DISCONNECTED | zmq.EVENT_CLOSED, f"inproc://link-{self._connection}"
        )
        self._socket.connect(self._address)

    def _start_afresh_if_cut(self) -> None:
        if self._disconnects.poll(0):
            self._socket.disable_monitor()
            self._disconnects.close(0)
            self._socket.close()
            self._replies.clear()
            self._connection += 1
            time.sleep(RECONNECT_DELAY)
            self._open()

    def wait(self, *others: Any, timeout: float | None = None) -> None:
        """Sends what it can, then blocks until the link or one of `others` needs attention."""
        self._start_afresh_if_cut()
        for queue in (self._jobs, self._replies):
            try:
                while queue:
                    self._socket.send(queue[0], zmq.NOBLOCK)
                    queue.popleft()
            except zmq.Again:
                break
        poller = zmq.Poller()
        poller.register(self._socket, zmq.POLLIN | (zmq.POLLOUT if self._jobs or self._replies else 0))
        for source in (self._disconnects, *others):
            poller.register(source, zmq.POLLIN)
        poller.poll(None if timeout is None else timeout * 1000)

    def receive(self) -> Call | None:
        self._start_afresh_if_cut()
        try:
            message = unpack(self._socket.recv(zmq.NOBLOCK))
        except zmq.Again:
            return None
        return Call(message["id"], message["op"], message.get("args") or {}, self._connection)

    def reply(self, call: Call, packed: bytes) -> None:
        if call.connection == self._connection:
            self._replies.append(packed)

    def forward(self, job: dict[str, Any], received: float) -> None:
        self._jobs.append(pack({"job": job, "received": received}))
