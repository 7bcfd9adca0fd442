"""The user's grains providers. Each file runs in a process of its own, which can be ended when it hangs."""

import json
import selectors
import signal
import subprocess
import sys
import time
from collections import defaultdict
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from .errors import CompilerError
from .files import FileServer
from .revision import digest

FOLDER = "_grains_vsphere/"
CALL_LIMIT = 2.0
LOAD_LIMIT = 5.0
# A function that hangs or dies this often within `REST` seconds is left out for the rest of them.
STRIKES = 3
REST = 300.0

_START_ALLOWANCE = 3.0


class _Source(NamedTuple):
    path: str
    content: bytes
    error: str = ""


class _Lost(CompilerError):
    """The process hung or died."""


class _File:
    def __init__(self, source: _Source) -> None:
        self._source = source
        self._name = Path(source.path).stem
        self._process: subprocess.Popen[bytes] | None = None
        self._functions: list[str] = []
        self._load_error = ""
        self._load_again = 0.0
        self._strikes: dict[str, list[float]] = defaultdict(list)

    def run(self, grains: dict[str, Any]) -> list[dict[str, Any]]:
        try:
            self._start()
        except CompilerError as error:
            return [{"name": self._name, "error": str(error)}]
        return [{"name": f"{self._name}.{name}", **self._call(name, grains)} for name in self._functions]

    def _call(self, function: str, grains: dict[str, Any]) -> dict[str, Any]:
        strikes = self._strikes[function]
        strikes[:] = [at for at in strikes if time.monotonic() - at < REST]
        if len(strikes) >= STRIKES:
            return {
                "error": f"it hung (the limit is {CALL_LIMIT:g} s) or died {STRIKES} times, and is left out "
                f"for {REST:g} s or until {self._source.path} changes"
            }
        try:
            self._start()
            return {"grains": self._ask({"function": function, "grains": grains}, CALL_LIMIT)}
        except CompilerError as error:
            if isinstance(error, _Lost):
                strikes.append(time.monotonic())
            return {"error": str(error)}

    def _start(self) -> None:
        if self._process is not None and self._process.poll() is None:
            return
        if self._source.error or time.monotonic() < self._load_again:
            raise CompilerError(self._source.error or self._load_error)
        self.stop()
        program = str(Path(__file__).with_name("provider_process.py"))
        self._process = subprocess.Popen(
            [sys.executable, program],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
        )
        request = {"path": self._source.path, "source": self._source.content.decode("latin-1")}
        try:
            self._functions = self._ask(request, LOAD_LIMIT)
        except CompilerError as error:
            self.stop()
            self._load_error = f"{self._source.path} does not load: {error}"
            self._load_again = time.monotonic() + REST
            raise CompilerError(self._load_error) from None

    def _ask(self, request: dict[str, Any], limit: float) -> Any:
        process = self._process
        assert process is not None and process.stdin is not None and process.stdout is not None
        line, ready = b"", True
        try:
            with suppress(BrokenPipeError), selectors.DefaultSelector() as selector:
                process.stdin.write(json.dumps({**request, "limit": limit}, default=str).encode() + b"\n")
                process.stdin.flush()
                selector.register(process.stdout, selectors.EVENT_READ)
                if ready := bool(selector.select(limit + _START_ALLOWANCE)):
                    line = process.stdout.readline()
        finally:
            # Also on an interruption: the answer would otherwise be taken for the next object's.
            if not line.endswith(b"\n"):
                self.stop()
        if self._process is None:
            if not ready or process.returncode == -signal.SIGALRM:
                raise _Lost(f"it ran over the limit of {limit:g} s")
            raise _Lost("it ended its process")
        answer = json.loads(line)
        if "error" in answer:
            raise CompilerError(answer["error"])
        return answer["ok"]

    def stop(self) -> None:
        process, self._process = self._process, None
        if process is not None:
            with suppress(BrokenPipeError), process:
                process.kill()
            process.wait()


class Providers:
    def __init__(self, server: FileServer, saltenv: str, paths: tuple[str, ...]) -> None:
        self._server = server
        self._saltenv = saltenv
        self._paths = paths
        self._files: dict[_Source, _File] = {}

    def revision(self) -> str:
        sources = self._sources()
        return digest(sources) if sources else ""

    def run(self, grains: dict[str, Any]) -> list[dict[str, Any]]:
        current = {source: self._files.get(source) or _File(source) for source in self._sources()}
        for outdated in self._files.keys() - current.keys():
            self._files[outdated].stop()
        self._files = current
        return [result for file in current.values() for result in file.run(grains)]

    def stop(self) -> None:
        for file in self._files.values():
            file.stop()

    def _sources(self) -> list[_Source]:
        served = [
            (f"salt://{path}", self._server.find(path, self._saltenv))
            for path in self._server.listing(self._saltenv, FOLDER)
            if path.endswith(".py") and path.count("/") == 1 and path[len(FOLDER)] not in "._"
        ]
        sources = []
        for name, path in dict([*served, *((path, path) for path in self._paths)]).items():
            try:
                sources.append(_Source(name, Path(path).read_bytes()))
            except OSError as error:
                sources.append(_Source(name, b"", f"{name} cannot be read: {error.strerror}"))
        return sources
