"""The bridge: forwards jobs from the publish port, and makes every other call into Salt for the Rust process.

The main thread only moves messages. Each kind of slow work has a lane of its own.
"""

import os
import queue
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from saltext.halosphere.bridge.calls import Publisher, sdb
from saltext.halosphere.bridge.data import DataCache
from saltext.halosphere.bridge.jobs import Subscriber
from saltext.halosphere.bridge.lane import Lane
from saltext.halosphere.bridge.registry import Registry
from saltext.halosphere.bridge.returns import JobCache, Returners, returner_names
from saltext.halosphere.bridge.syndic import Answerer
from saltext.halosphere.bridge.trees import PillarFiles, Trees
from saltext.halosphere.fleet.message import FUNCTION
from saltext.halosphere.link import Call, Link, answer, failure


class Bridge:
    def __init__(self, opts: dict[str, Any]) -> None:
        self._opts = opts
        self._finished: queue.SimpleQueue[tuple[Call, bytes]] = queue.SimpleQueue()
        self._wake = os.eventfd(0, os.EFD_NONBLOCK | os.EFD_CLOEXEC)
        self._returners, self._returners_lane = Returners(opts), Lane("returners")

        registry, job_cache = Registry(opts), JobCache(opts)
        # One lane for all that touches keys, so an answer reflects every such call made before it.
        registry_lane = Lane("registry")
        trees, trees_lane = Trees(opts), Lane("trees")
        self._routes: dict[str, tuple[Lane, Callable[..., Any]]] = {
            "keys": (registry_lane, registry.keys),
            "register": (registry_lane, registry.register),
            "unregister": (registry_lane, registry.unregister),
            "cached": (Lane("data cache"), DataCache(opts).cached),
            "store_returns": (Lane("job cache"), job_cache.store_returns),
            "store_synthetic": (Lane("synthetic jobs"), JobCache(opts).store_synthetic),
            "client_options": (Lane("job lookups"), JobCache(opts).client_options),
            "publish": (Lane("publish"), Publisher(opts).publish),
            "saltenvs": (trees_lane, trees.saltenvs),
            "state_tree": (trees_lane, trees.state_tree),
            "pillar_trees": (trees_lane, trees.pillar_trees),
            "pillar_files": (Lane("pillar files"), PillarFiles(opts).pillar_files),
            "sdb": (Lane("sdb"), partial(sdb, opts)),
        }

    def serve(self, socket: Path) -> None:
        # Subscribed first: by the time Rust can register an id, a job for it will be heard.
        subscriber = Subscriber(self._opts)
        link, answerer = Link(socket), Answerer(self._opts)
        while True:
            link.wait(*subscriber.sockets, self._wake, timeout=1)
            for job in subscriber.jobs():
                if job["fun"] == FUNCTION:
                    answerer.take(job)
                else:
                    link.forward(job, time.time())
            if call := link.receive():
                self._dispatch(call)
            self._collect(link)

    def _collect(self, link: Link) -> None:
        try:
            count = os.eventfd_read(self._wake)
        except BlockingIOError:
            return
        for _ in range(count):
            link.reply(*self._finished.get())

    def _dispatch(self, call: Call) -> None:
        if call.op not in self._routes:
            self._finish(call, failure(call, f"The bridge has no `{call.op}`. Restart salt-master."))
            return
        lane, function = self._routes[call.op]
        self._submit(lane, call, partial(self._run, call, function))

    def _run(self, call: Call, function: Callable[..., Any]) -> None:
        reply = answer(call, lambda _, args: function(**args))
        if call.op.startswith("store_") and returner_names(self._opts, call.args.get("ret")):
            self._submit(self._returners_lane, call, partial(self._run_returners, call, reply))
        else:
            self._finish(call, reply)

    def _run_returners(self, call: Call, reply: bytes) -> None:
        try:
            getattr(self._returners, call.op)(**call.args)
        finally:
            self._finish(call, reply)

    def _submit(self, lane: Lane, call: Call, work: Callable[[], None]) -> None:
        if not lane.submit(work):
            reason = f"Too many calls wait in the bridge's {lane.name} lane. Check the service behind it."
            self._finish(call, failure(call, reason))

    def _finish(self, call: Call, reply: bytes) -> None:
        self._finished.put((call, reply))
        os.eventfd_write(self._wake, 1)
