"""The two kinds of process that the supervisor runs. Neither outlives it, however it ends."""

import contextlib
import contextvars
import ctypes
import json
import logging
import multiprocessing
import os
import select
import signal
import subprocess
import time
from collections.abc import Callable
from multiprocessing.process import BaseProcess
from typing import Protocol

import salt.utils.process

from saltext.halosphere import binary
from saltext.halosphere.startup import TRACE

log = logging.getLogger(__name__)
engine_log = logging.getLogger("saltext.halosphere.engine")

# The master kills its children five seconds after it asks them to stop.
LOGOUT_TIME = 4.0
MAX_LOG_LINE = 1 << 20
PR_SET_PDEATHSIG = 1
# By default glibc keeps up to eight heaps for each core, and large blocks in them once they are freed.
ALLOCATOR = {"MALLOC_ARENA_MAX": "2", "MALLOC_MMAP_THRESHOLD_": str(1 << 20)}
LEVELS = {"TRACE": TRACE, "DEBUG": logging.DEBUG, "INFO": logging.INFO, "WARN": logging.WARNING}


class Child(Protocol):
    name: str

    def start(self) -> None: ...

    def poll(self) -> int | None:
        """The exit code, negative for a signal, or None while it runs."""

    def stop(self) -> None: ...


class Program:
    """`halosphere engine`. It exits when its standard input closes, which only the supervisor holds."""

    name = "engine"

    def __init__(self, startup_message: bytes) -> None:
        self._message = startup_message
        self._process: subprocess.Popen[bytes] | None = None
        self._partial_line = b""

    def start(self) -> None:
        # In a session of its own, Ctrl-C at the master's terminal cannot end it before it has logged out.
        self._process = subprocess.Popen(
            [binary.find(), "engine"],
            env=ALLOCATOR | dict(os.environ),
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            start_new_session=True,
        )
        assert self._process.stdin
        with contextlib.suppress(BrokenPipeError):  # It has ended already, which `poll` reports.
            self._process.stdin.write(self._message)
            self._process.stdin.flush()

    def poll(self) -> int | None:
        code = self._process.poll() if self._process else None
        if code is not None:
            while self.relay_log(0):
                pass
            self.close_pipes()
            self._process = None
        return code

    def stop(self) -> None:
        if not (process := self._process):
            return
        assert process.stdin
        with contextlib.suppress(BrokenPipeError):
            process.stdin.close()
        deadline = time.monotonic() + LOGOUT_TIME
        while self.poll() is None:
            if time.monotonic() > deadline:
                process.kill()
            self.relay_log(0.05)

    def close_pipes(self) -> None:
        for pipe in (self._process.stdin, self._process.stderr) if self._process else ():
            if pipe:
                with contextlib.suppress(BrokenPipeError):
                    pipe.close()

    def relay_log(self, timeout: float) -> bool:
        """Waits up to `timeout` for output and logs it. Returns whether there was any."""
        pipe = self._process.stderr if self._process else None
        poller = select.poll()
        if pipe and not pipe.closed:
            poller.register(pipe, select.POLLIN)
        if not poller.poll(timeout * 1000) or not pipe:
            return False
        data = os.read(pipe.fileno(), 1 << 16)
        *lines, self._partial_line = (self._partial_line + data).split(b"\n")
        if not data or len(self._partial_line) > MAX_LOG_LINE:
            lines.append(self._partial_line)
            self._partial_line = b""
        if not data:
            pipe.close()
        for line in filter(bytes.strip, lines):
            level, message = parse_log_line(line.decode(errors="replace"))
            engine_log.log(level, "%s", message)
        return bool(data)


def parse_log_line(line: str) -> tuple[int, str]:
    try:
        record = json.loads(line)
        return LEVELS.get(record["level"], logging.ERROR), str(record["message"])
    except (ValueError, KeyError, TypeError):
        return logging.ERROR, line


class Worker:
    """A fork of the supervisor, which is how the bridge shares the master's rotating AES key."""

    def __init__(self, name: str, target: Callable[[], None], after_fork: Callable[[], None]) -> None:
        self.name = name
        self._target = target
        self._after_fork = after_fork
        self._process: BaseProcess | None = None

    def start(self) -> None:
        process = multiprocessing.get_context("fork").Process(target=self._main, args=(os.getpid(),))
        process.start()
        self._process = process

    def poll(self) -> int | None:
        return self._process.exitcode if self._process else None

    def stop(self) -> None:
        if self._process:
            self._process.kill()
            self._process.join()

    def is_frozen(self) -> bool:
        """Whether a signal such as SIGSTOP has suspended it."""
        if self._process is None or self._process.pid is None:
            return False
        try:
            return os.waitid(os.P_PID, self._process.pid, os.WSTOPPED | os.WNOHANG | os.WNOWAIT) is not None
        except ChildProcessError:
            return False

    def _main(self, supervisor: int) -> None:
        # The kernel ends the worker with its parent, even one that is stuck in C with the GIL held.
        ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, ctypes.c_ulong(signal.SIGKILL))
        if os.getppid() != supervisor:
            return
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        self._after_fork()
        salt.utils.process.appendproctitle(f"halosphere-{self.name}")
        try:
            # An empty context, so that the loader which started the engine is not taken for the current one.
            contextvars.Context().run(self._target)
        except Exception:
            log.exception("Halosphere's %s failed", self.name)
        finally:
            os._exit(1)  # An ordinary exit would wait for threads that may be stuck.
