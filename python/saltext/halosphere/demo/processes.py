"""Starting and ending the lab's processes."""

import contextlib
import os
import random
import shutil
import signal
import socket
import subprocess
import sys
from pathlib import Path

from saltext.halosphere.demo.waiting import PATIENCE

STOP_TIME = 20
_claims: list[socket.socket] = []


def free_ports(count: int) -> list[int]:
    """Loopback ports below those that outgoing connections use, so they stay free over a restart."""
    ports: list[int] = []
    while len(ports) < count:
        port = random.SystemRandom().randrange(10_000, 32_000, 10)
        # Held until this process ends, so that no other lab on the machine picks the same port.
        _claims.append(socket.socket(socket.AF_UNIX))
        with socket.socket() as probe, contextlib.suppress(OSError):
            _claims[-1].bind(f"\0halosphere-lab-{port}")
            probe.bind(("127.0.0.1", port))
            ports.append(port)
    return ports


def search_path() -> str:
    """`PATH` with this Python's Salt first. A onedir Salt keeps its programs one folder above its Python."""
    folder = Path(sys.executable).parent
    return os.pathsep.join([str(folder), str(folder.parent), os.environ.get("PATH", os.defpath)])


def program(name: str) -> str:
    if path := shutil.which(name, path=search_path()):
        return path
    raise FileNotFoundError(f"`{name}` is not installed. Run `{sys.executable} -m pip install salt`.")


def environment() -> dict[str, str]:
    """Without the variables that would point Salt at another configuration."""
    kept = {name: value for name, value in os.environ.items() if not name.startswith("SALT_")}
    return kept | {"PATH": search_path()}


def run(command: list[str]) -> subprocess.CompletedProcess[str]:
    return subprocess.run(
        command,
        env=environment(),
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=2 * PATIENCE,
    )


class Daemon:
    """A process in a group of its own, with its output in a file."""

    def __init__(self, command: list[str], output: Path) -> None:
        self._name = Path(command[0]).name
        self._output = output
        with output.open("wb") as file:
            self._process = subprocess.Popen(
                command,
                env=environment(),
                stdin=subprocess.DEVNULL,
                stdout=file,
                stderr=subprocess.STDOUT,
                start_new_session=True,
            )
        self.pid = self._process.pid

    def output(self) -> str:
        return self._output.read_text(errors="replace")

    def check_alive(self) -> None:
        if (code := self._process.poll()) is not None:
            raise ChildProcessError(f"{self._name} exited with code {code}:\n{self.output()[-3000:]}")

    def stop(self) -> None:
        """Asks it to stop, then kills whatever it left in its group."""
        self._process.terminate()
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.wait(STOP_TIME)
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self.pid, signal.SIGKILL)
        self._process.wait()
