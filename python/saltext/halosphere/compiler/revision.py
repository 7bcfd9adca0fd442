"""Digests of everything that a compile may read, whether or not this process has read it."""

import glob
import hashlib
import os
import stat
import time
from collections.abc import Iterator
from typing import Any

from .files import GIT_BACKENDS, FileServer
from .git import refs

# A larger file is no template: its size and times stand in for its content.
_LARGEST_READ = 1 << 20
# A file can change twice within one tick of the file system's clock, so a young one is read every time.
_SETTLED_NS = 2_000_000_000
# An idle scan that costs more CPU than this is repeated only often enough to use `_SHARE` of a core.
_CHEAP = 0.01
_SHARE = 0.005
_LONGEST_PAUSE = 30.0

_Known = dict[str, tuple[tuple[int, ...], object]]


def digest(value: object) -> str:
    return hashlib.sha256(ascii(value).encode()).hexdigest()[:32]


class Revisions:
    def __init__(self, master: dict[str, Any], server: FileServer, data_file: str | None) -> None:
        self._master = master
        self._server = server
        self._data_file = data_file
        self._known: _Known = {}
        self._previous: _Known = {}
        self._trees: dict[str, str] = {}
        self._next_scan = 0.0
        self._cost = 0.0

    def current(self) -> dict[str, str]:
        if time.monotonic() >= self._next_scan:
            before, started = self._trees, time.thread_time()
            self._previous, self._known = self._known, {}
            self._trees = {"states": digest(self._states()), "pillar": digest(self._pillar())}
            # The lesser of two, so that one garbage collection does not pass for a large tree.
            last, self._cost = self._cost, time.thread_time() - started
            cost = min(last, self._cost)
            if cost > _CHEAP and self._trees == before:
                self._next_scan = time.monotonic() + min(cost / _SHARE, _LONGEST_PAUSE)
        return {**self._trees, "data": digest(list(self._scan(self._data_file))) if self._data_file else ""}

    def _states(self) -> list[object]:
        backends, server = self._master["fileserver_backend"], self._server
        found = self._roots("file_roots") if "roots" in backends else []
        if any(name in backends for name in GIT_BACKENDS):
            found += refs(self._master, "gitfs")
        if others := server.other_backends:
            found += [(env, server.listing(env, backends=others)) for env in server.envs(others)]
        return found

    def _pillar(self) -> list[object]:
        return [*self._roots("pillar_roots"), *refs(self._master, "git_pillar")]

    def _roots(self, option: str) -> list[object]:
        patterns = {glob.escape(root) for roots in self._master[option].values() for root in roots}
        folders = {path for pattern in patterns for path in glob.glob(pattern.replace("__env__", "*"))}
        return [entry for folder in sorted(folders) for entry in self._scan(folder)]

    def _scan(self, path: str, parents: tuple[tuple[int, int], ...] = ()) -> Iterator[object]:
        try:
            status = os.stat(path)
            if stat.S_ISREG(status.st_mode):
                yield path, self._content(path, status)
            elif stat.S_ISDIR(status.st_mode) and (status.st_dev, status.st_ino) not in parents:
                parents = (*parents, (status.st_dev, status.st_ino))
                for name in sorted(os.listdir(path)):
                    if name not in (".git", "__pycache__"):
                        yield from self._scan(f"{path}/{name}", parents)
        except OSError as error:
            yield path, error.errno

    def _content(self, path: str, status: os.stat_result) -> object:
        signature = (status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)
        if status.st_size > _LARGEST_READ:
            return signature
        known = self._known.get(path) or self._previous.get(path)
        if known is None or known[0] != signature:
            settled = abs(time.time_ns() - status.st_ctime_ns) > _SETTLED_NS
            with open(path, "rb") as file:
                known = (signature if settled else (), hashlib.sha256(file.read()).hexdigest())
        self._known[path] = known
        return known[1]
