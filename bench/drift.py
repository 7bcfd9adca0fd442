"""Times the way from a change in vCenter to its `drift` event on the master's bus."""

import itertools
import math
import multiprocessing
import re
import select
import socket
import statistics
import time
from collections.abc import Callable, Iterator
from datetime import datetime, timezone

import salt.client
from pyVmomi import VmomiSupport

from estate import DRY_RUN, LONGEST, Estate
from jobs import WrongAnswerError
from saltext.halosphere.demo.waiting import PATIENCE
from vcenter import set_option

#: An option, the value that holds, and one that does not. The first is for single changes.
SINGLE = ("Mem.ShareForceSalting", 2, 1)
AT_ONCE = ("Net.BlockGuestBPDU", 1, 0)
_EVENT = re.compile(rb"vsphere/esxi/([\w.]+)/drift\n\n")
#: Between two single changes, in seconds.
_GAP = 0.04


class Probe:
    """Reads the bus as bytes: Salt's own client would lag behind a busy one, and add to the figure."""

    def __init__(self, ours: Estate) -> None:
        self._ours = ours
        self._managers = ours.vcenter.managers("advancedOption")
        self._unused = iter(ours.hosts)
        self._changed: list[tuple[str, str, int]] = []

    def _change(self, id_: str, key: str, right: int, wrong: int) -> None:
        set_option(self._managers[id_], key, VmomiSupport.long(wrong))
        self._changed.append((id_, key, right))

    def undo(self) -> None:
        while self._changed:
            id_, key, right = self._changed.pop()
            set_option(self._managers[id_], key, VmomiSupport.long(right))

    def _connect(self) -> socket.socket:
        bus = socket.socket(socket.AF_UNIX)
        bus.connect(f"{self._ours.master.config['sock_dir']}/master_event_pub.ipc")
        return bus

    def one_by_one(self, count: int, going: Callable[[], bool] = lambda: True) -> dict[str, float]:
        """Seconds from just before each write is sent, for `count` hosts or as long as `going` holds.

        Each is also split where the simulator has answered the write, and where the engine stamps the event.
        """
        legs = []
        with self._connect() as bus:
            for id_ in itertools.islice(self._unused, count):
                list(_ids(bus, _GAP))
                began = time.time()
                self._change(id_, *SINGLE)
                written, fired = time.time(), _stamp(bus, id_)
                legs.append((written - began, fired - written, time.time() - fired))
                if not going():
                    break
        legs.sort(key=sum)
        slowest = zip(*legs[len(legs) * 19 // 20 :], strict=True)
        return {
            "median": statistics.median(map(sum, legs)),
            "p99": sum(legs[math.ceil(len(legs) * 0.99) - 1]),
            "count": len(legs),
        } | dict(zip(("write", "engine", "bus"), map(statistics.mean, slowest), strict=True))

    def during(self, work: Callable[[], object], count: int) -> dict[str, float]:
        """`work` runs in a process of its own, so that reading its answer does not hold up the probe."""
        process = multiprocessing.get_context("fork").Process(target=work)
        began = time.perf_counter()
        process.start()
        try:
            delays = self.one_by_one(count, process.is_alive)
        finally:
            process.join()
        if process.exitcode:
            raise WrongAnswerError("The work beside the changes failed. Its error is above.")
        return delays | {"seconds": time.perf_counter() - began}

    def dry_run(self) -> None:
        """Ends with the last return on the bus. Salt's client would take far longer to read them."""
        with self._connect() as bus:
            client = salt.client.LocalClient(mopts=self._ours.master.opts())
            jid = client.cmd_async("esx*", DRY_RUN[0], DRY_RUN[1:])
            returned = re.compile(rb"salt/job/%s/ret/([\w.]+)\n\n" % jid.encode())
            _await(bus, set(self._ours.hosts), returned, LONGEST)

    def at_once(self) -> float:
        """Seconds to every host's event. The engine is stopped during the writes, so it gets all at once."""
        engine = self._ours.engine
        engine.suspend()
        try:
            for id_ in self._ours.hosts:
                self._change(id_, *AT_ONCE)
            bus = self._connect()
        finally:
            engine.resume()
        with bus:
            began = time.perf_counter()
            _await(bus, set(self._ours.hosts))
            return time.perf_counter() - began


def _ids(
    bus: socket.socket, seconds: float, event: re.Pattern[bytes] = _EVENT, kept: int = 100
) -> Iterator[str]:
    """`kept` is the longest that a match can be."""
    deadline, tail = time.monotonic() + seconds, b""
    while (left := deadline - time.monotonic()) > 0 and select.select([bus], [], [], left)[0]:
        data = tail + bus.recv(1 << 20)
        yield from (id_.decode() for id_ in event.findall(data))
        tail = data[-kept:]


def _stamp(bus: socket.socket, id_: str) -> float:
    """Waits for a host's event, and gives the time at which it was fired."""
    event = rb"(?s)vsphere/esxi/%s/drift\n\n.*?_stamp.([-\d]{10}T[:\d]{8}\.\d{6})" % re.escape(id_).encode()
    for stamp in _ids(bus, PATIENCE, re.compile(event), kept=1 << 16):
        return datetime.fromisoformat(stamp).replace(tzinfo=timezone.utc).timestamp()
    raise TimeoutError(f"the event of {id_} never came")


def _await(
    bus: socket.socket, ids: set[str], event: re.Pattern[bytes] = _EVENT, seconds: float = PATIENCE
) -> None:
    missing = set(ids)
    for id_ in _ids(bus, seconds, event):
        missing.discard(id_)
        if not missing:
            return
    raise TimeoutError(f"{len(missing)} of {len(ids)} events never came")
