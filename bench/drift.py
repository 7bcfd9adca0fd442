"""Times the way from a change in vCenter to its `drift` event on the master's bus."""

import itertools
import os
import re
import select
import signal
import socket
import time
from collections.abc import Callable, Iterator
from typing import Any

from pyVmomi import VmomiSupport, vim

from saltext.halosphere.demo.lab import Master
from saltext.halosphere.demo.waiting import PATIENCE
from support.vsphere import Simulator
from workload import OPTIONS

KEY = "Power.PerfBias"
_EVENT = re.compile(rb"vsphere/esxi/([\w.]+)/drift\n\n")
#: Between two single changes, in seconds.
_GAP = 0.04


class Probe:
    """Reads the bus as bytes: Salt's own client would lag behind a busy one, and add to the figure."""

    def __init__(self, master: Master, vcenter: Simulator, ids: list[str]) -> None:
        hosts = vcenter.all(vim.HostSystem)
        self._managers: dict[str, Any] = {id_: hosts[id_].configManager.advancedOption for id_ in ids}
        self._unused = iter(ids)
        self._path = f"{master.config['sock_dir']}/master_event_pub.ipc"

    def _change(self, id_: str) -> None:
        value = VmomiSupport.long(int(str(OPTIONS[KEY])) - 1)
        self._managers[id_].UpdateOptions([vim.option.OptionValue(key=KEY, value=value)])

    def _connect(self) -> socket.socket:
        bus = socket.socket(socket.AF_UNIX)
        bus.connect(self._path)
        return bus

    def one_by_one(self, count: int, going: Callable[[], bool] = lambda: True) -> list[float]:
        """Seconds from just before each write is sent, for `count` hosts or as long as `going` holds."""
        delays = []
        with self._connect() as bus:
            for id_ in itertools.islice(self._unused, count):
                list(_drifts(bus, _GAP))
                began = time.perf_counter()
                self._change(id_)
                _await(bus, {id_})
                delays.append(time.perf_counter() - began)
                if not going():
                    break
        return delays

    def at_once(self, count: int, engine: int) -> float:
        """Seconds to the last event. The engine is stopped during the writes, so it gets all at once."""
        ids = set(itertools.islice(self._unused, count))
        os.kill(engine, signal.SIGSTOP)
        try:
            for id_ in ids:
                self._change(id_)
            bus = self._connect()
        finally:
            os.kill(engine, signal.SIGCONT)
        with bus:
            began = time.perf_counter()
            _await(bus, ids)
            return time.perf_counter() - began


def _drifts(bus: socket.socket, seconds: float) -> Iterator[str]:
    deadline, tail = time.monotonic() + seconds, b""
    while (left := deadline - time.monotonic()) > 0 and select.select([bus], [], [], left)[0]:
        data = tail + bus.recv(1 << 20)
        yield from (id_.decode() for id_ in _EVENT.findall(data))
        tail = data[-100:]


def _await(bus: socket.socket, ids: set[str]) -> None:
    missing = set(ids)
    for id_ in _drifts(bus, PATIENCE):
        missing.discard(id_)
        if not missing:
            return
    raise TimeoutError(f"{len(missing)} of {len(ids)} drift events never came")
