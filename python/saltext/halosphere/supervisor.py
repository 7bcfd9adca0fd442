"""Keeps the Rust process, the bridge and the compilers running for exactly as long as the master runs.

The supervisor starts no thread, so it can fork a worker at any time.
"""

import fcntl
import logging
import multiprocessing
import os
import signal
import time
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from saltext.halosphere import startup, workers
from saltext.halosphere.children import Child, Program, Worker

log = logging.getLogger(__name__)

EXIT_BAD_CONFIG = 78
TICK = 0.2
FIRST_DELAY = 0.5
LAST_DELAY = 30.0
# A child that ran this long was not crashing in a loop, so its next delay is the first again.
STEADY = 60.0
# Counted in looks and not in time, which also passes while the whole master is suspended.
FROZEN_LOOKS = 15


@dataclass
class Slot:
    """A child and its restart policy."""

    child: Child
    started: float | None = None
    due: float = 0.0
    delay: float = FIRST_DELAY

    def tend(self, now: float) -> int | None:
        """Starts the child when that is due. Returns its exit code once, when it has ended."""
        if self.started is not None:
            return self.child.poll()
        if now >= self.due:
            try:
                self.child.start()
                self.started = now
            except OSError as error:
                self.retry(now, f"could not be started: {error}")
        return None

    def retry(self, now: float, what: str) -> None:
        if self.started is not None and now - self.started > STEADY:
            self.delay = FIRST_DELAY
        log.error("Halosphere's %s %s. Starting it again in %g s.", self.child.name, what, self.delay)
        self.started, self.due, self.delay = None, now + self.delay, min(self.delay * 2, LAST_DELAY)


class Supervisor:
    def __init__(self, opts: dict[str, Any], options: dict[str, Any]) -> None:
        parent = multiprocessing.parent_process()
        self._master_pid = parent.pid if parent else os.getppid()
        self._signalled = False
        run_dir = startup.private_folder(startup.run_dir(opts))
        startup.private_folder(Path(opts["pki_dir"], "halosphere"))
        startup.private_folder(startup.marker_dir(opts))
        self._lock = os.open(run_dir, os.O_RDONLY)

        self._program = Program(startup.message(opts, options))
        targets = {"bridge": partial(workers.bridge, opts, run_dir / "bridge.ipc")}
        for name in (f"compiler-{number}" for number in range(startup.compilers(options))):
            targets[name] = partial(workers.compiler, opts, options, run_dir / f"{name}.ipc")
        forked = [Worker(name, target, self._after_fork) for name, target in targets.items()]
        self._slots = [Slot(self._program), *map(Slot, forked)]
        self._frozen_for = {worker: 0 for worker in forked if worker.name.startswith("compiler")}
        self._next_look = 0.0

    def run(self) -> None:
        # Salt's own handler would exit at once, and the engine's last words would not reach the log.
        for number in (signal.SIGTERM, signal.SIGINT):
            signal.signal(number, self._on_signal)
        if not self._try_lock():
            log.error(
                "Another Halosphere engine runs on this master, and this one waits for it to end. "
                "List halosphere once in `engines`, with every vCenter in that block."
            )
            while self._wanted() and not self._try_lock():
                time.sleep(TICK)
        try:
            while self._wanted() and self._tend():
                self._program.relay_log(TICK)
        finally:
            for slot in self._slots:
                slot.child.stop()
        # The master restarts an engine that exits, for ever, and each start would log the same fault.
        while self._wanted():
            time.sleep(TICK)

    def _try_lock(self) -> bool:
        """Two engines would take each other's sockets, and each remove the other's keys."""
        try:
            fcntl.flock(self._lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return False
        return True

    def _after_fork(self) -> None:
        os.close(self._lock)
        self._program.close_pipes()

    def _on_signal(self, *_: object) -> None:
        self._signalled = True

    def _wanted(self) -> bool:
        return not self._signalled and os.getppid() == self._master_pid

    def _end_frozen_compilers(self, now: float) -> None:
        """A suspended compiler's own time limit is suspended with it, and no edit would be noticed."""
        if now < self._next_look:
            return
        self._next_look = now + TICK
        for worker, looks in self._frozen_for.items():
            self._frozen_for[worker] = looks + 1 if worker.is_frozen() else 0
            if self._frozen_for[worker] >= FROZEN_LOOKS:
                log.error("Halosphere's %s is suspended, and is replaced.", worker.name)
                worker.stop()

    def _tend(self) -> bool:
        """Returns False when starting again cannot help."""
        now = time.monotonic()
        self._end_frozen_compilers(now)
        for slot in self._slots:
            code = slot.tend(now)
            if code is None or not self._wanted():
                continue
            if code == EXIT_BAD_CONFIG and slot.child is self._program:
                log.error("Halosphere is not running. Mend its block in `engines`, then restart salt-master.")
                return False
            slot.retry(now, f"was killed by signal {-code}" if code < 0 else f"exited with code {code}")
        return True
