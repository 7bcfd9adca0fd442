"""A private Salt master and minions: real ones, in a temporary folder, on free loopback ports."""

import getpass
import json
import shutil
import socket
import subprocess
import tempfile
import textwrap
from collections.abc import Iterator
from pathlib import Path
from typing import Any, TypeVar

import salt.client
import salt.config
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa

from saltext.halosphere import binary
from saltext.halosphere.demo.events import Events
from saltext.halosphere.demo.processes import Daemon, free_ports, program, run
from saltext.halosphere.demo.waiting import PATIENCE, wait_until

__all__ = ["Events", "Master", "Minion", "free_ports", "wait_until"]

LOOPBACK = "127.0.0.1"
_Self = TypeVar("_Self", bound="_Node")


class _Node:
    """What a master and a minion have in common. `with` starts it, and afterwards removes all trace of it."""

    def __init__(self, role: str, config: dict[str, Any]) -> None:
        # Short, because the path of a socket has at most 107 bytes.
        self.root = Path(tempfile.mkdtemp(prefix="halo-", dir="/tmp"))
        self.config_dir = self.root / "etc"
        self.config_dir.mkdir()
        self._role = role
        self._daemon: Daemon | None = None
        #: Written out at each start, so a change takes effect on `restart`.
        self.config: dict[str, Any] = {
            "user": getpass.getuser(),
            "root_dir": str(self.root),
            "pki_dir": str(self.root / "pki"),
            "cachedir": str(self.root / "cache"),
            "sock_dir": str(self.root / "run"),
            "pidfile": str(self.root / "pid"),
            "log_file": str(self.root / "log"),
            "log_level_logfile": "info",
            "enable_fqdns_grains": False,
            "enable_gpu_grains": False,
        } | config

    def __enter__(self: _Self) -> _Self:
        try:
            self.start()
        except BaseException:
            self.close()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def running(self) -> bool:
        """Whether it was started and not stopped since."""
        return self._daemon is not None

    @property
    def pid(self) -> int:
        assert self._daemon, f"the {self._role} is not running"
        return self._daemon.pid

    def program(self, name: str) -> str:
        """The path of one of Salt's programs, or of ours."""
        return str(binary.find()) if name == binary.NAME else program(name)

    def start(self) -> None:
        self.write_config()
        command = [self.program(f"salt-{self._role}"), "-c", str(self.config_dir)]
        self._daemon = Daemon(command, self.root / "console")

    def stop(self) -> None:
        if self._daemon:
            self._daemon.stop()
            self._daemon = None

    def restart(self) -> None:
        self.stop()
        self.start()

    def close(self) -> None:
        self.stop()
        shutil.rmtree(self.root, ignore_errors=True)

    def write_config(self) -> None:
        self.write(self.config_dir / self._role, json.dumps(self.config, indent=2, ensure_ascii=False))

    def write(self, path: str | Path, text: str) -> Path:
        """Writes dedented text, whole or not at all, to a path that is absolute or under `root`."""
        target, draft = self.root / path, self.root / "draft"
        target.parent.mkdir(parents=True, exist_ok=True)
        draft.write_text(textwrap.dedent(text), encoding="utf-8")
        return draft.replace(target)

    def log(self) -> str:
        path = Path(self.config["log_file"])
        return path.read_text(errors="replace") if path.exists() else ""

    def _check_alive(self) -> None:
        assert self._daemon, f"the {self._role} is not running"
        self._daemon.check_alive()


class Master(_Node):
    """`engine` is Halosphere's block, or None for no engine. `config` overrides any master option."""

    def __init__(self, engine: dict[str, Any] | None = None, config: dict[str, Any] | None = None) -> None:
        ports = ["publish_port", "ret_port", "tcp_master_pub_port", "tcp_master_pull_port"]
        ports += ["tcp_master_publish_pull"]
        super().__init__("master", dict(zip(ports, free_ports(len(ports)), strict=True)))
        self.states, self.pillar = self.root / "states", self.root / "pillar"
        for folder in (self.states, self.pillar):
            folder.mkdir()
        self.config |= {
            "id": "master",
            "interface": LOOPBACK,
            # Salt 3008 also takes ports above this one, for its worker pools.
            "tcp_master_workers": free_ports(1)[0],
            "worker_threads": 2,
            "key_logfile": str(self.root / "key-log"),
            "file_roots": {"base": [str(self.states)]},
            "pillar_roots": {"base": [str(self.pillar)]},
            # The file server then sees a new file at once.
            "fileserver_list_cache_time": 0,
            "timeout": 30,
            "engines": [] if engine is None else [{"halosphere": engine}],
        } | (config or {})
        if self.config.get("transport") == "tcp":
            # On Salt 3008.4, a request that comes before the workers are up can hang their pool for good.
            self.config.setdefault("worker_pools_enabled", False)
        self._client: Any = None
        self._listeners: list[Events] = []

    def start(self, *, wait: bool = True) -> None:
        """Returns when the master answers requests. The engine may not be ready yet: see `wait_ready`."""
        super().start()
        if wait:
            wait_until(self._listening, what="the master to listen")
            # Nothing matches, so nothing is published; the reply shows that a worker is up.
            self.client.pub([], "test.ping", tgt_type="list", timeout=PATIENCE)

    def _listening(self) -> bool:
        self._check_alive()
        publisher = Path(self.config["sock_dir"], "publish_pull.ipc")
        return all(self._ports_open()) and (self.config.get("ipc_mode") == "tcp" or publisher.exists())

    def _ports_open(self) -> Iterator[bool]:
        for port in ("publish_port", "ret_port"):
            with socket.socket() as probe:
                yield probe.connect_ex((self.config["interface"], self.config[port])) == 0

    def stop(self) -> None:
        while self._listeners:
            self._listeners.pop().close()
        if self._client:
            self._client.destroy()
            self._client = None
        if self.running:
            super().stop()
            # Killed processes take a moment to go, and the next start would take their ports for its own.
            wait_until(lambda: not any(self._ports_open()), what="the master's ports to close")

    def wait_ready(self, timeout: float = PATIENCE) -> dict[str, Any]:
        """Waits until `halosphere status` says `ready`, and returns that status."""
        last = ""

        def status() -> dict[str, Any] | None:
            nonlocal last
            self._check_alive()
            done = self.halosphere("status", "--json")
            last = done.stdout + done.stderr
            report: dict[str, Any] = json.loads(done.stdout) if done.stdout.strip() else {}
            return report if report.get("ready") else None

        try:
            return wait_until(status, timeout, what="the engine to be ready")
        except TimeoutError as error:
            raise TimeoutError(f"{error}\n{last}\nThe master's log ends:\n{self.log()[-3000:]}") from None

    def write_state(self, path: str, text: str) -> Path:
        return self.write(self.states / path, text)

    def write_pillar(self, path: str, text: str) -> Path:
        return self.write(self.pillar / path, text)

    def salt(self, *args: str) -> subprocess.CompletedProcess[str]:
        return self._cli("salt", args)

    def run(self, *args: str) -> subprocess.CompletedProcess[str]:
        return self._cli("salt-run", args)

    def key(self, *args: str) -> subprocess.CompletedProcess[str]:
        return self._cli("salt-key", args)

    def halosphere(self, *args: str) -> subprocess.CompletedProcess[str]:
        return self._cli(binary.NAME, args)

    def _cli(self, name: str, args: tuple[str, ...]) -> subprocess.CompletedProcess[str]:
        return run([self.program(name), "-c", str(self.config_dir), *args])

    @property
    def client(self) -> Any:
        """A `LocalClient` in this process, for one thread."""
        if self._client is None:
            self._client = salt.client.LocalClient(mopts=self.opts())
        return self._client

    def opts(self) -> dict[str, Any]:
        """The master's options, with Salt's defaults filled in."""
        self.write_config()
        opts: dict[str, Any] = salt.config.master_config(str(self.config_dir / "master"))
        return opts

    def cmd(
        self,
        tgt: str | list[str],
        fun: str,
        arg: list[Any] | tuple[Any, ...] = (),
        kwarg: dict[str, Any] | None = None,
        tgt_type: str = "glob",
        **options: Any,
    ) -> dict[str, Any]:
        """Runs a job without a CLI. Gives `{id: {"ret", "retcode", "jid", …}}`."""
        returns: dict[str, Any] = self.client.cmd(
            tgt, fun, arg, tgt_type=tgt_type, kwarg=kwarg, full_return=True, **options
        )
        return returns

    def events(self) -> Events:
        """Records the bus from now until it is closed or the master stops."""
        self._listeners.append(Events(self.opts()))
        return self._listeners[-1]


class Minion(_Node):
    """With `accepted=False` its key is left for the master to judge, and `start` does not wait."""

    def __init__(
        self, master: Master, id: str, config: dict[str, Any] | None = None, *, accepted: bool = True
    ) -> None:
        settings = {
            "id": id,
            "master": master.config["interface"],
            "master_port": master.config["ret_port"],
            "publish_port": master.config["publish_port"],
            "transport": master.config.get("transport", "zeromq"),
            "acceptance_wait_time": 1,
            "random_reauth_delay": 1,
            "recon_default": 200,
            "recon_max": 1000,
            "mine_enabled": False,
        }
        super().__init__("minion", settings | (config or {}))
        self.id = id
        self._master = master
        self._accepted = accepted
        if accepted:
            self._preseed_key()

    def _preseed_key(self) -> None:
        key, pem = rsa.generate_private_key(public_exponent=65537, key_size=2048), serialization.Encoding.PEM
        private = key.private_bytes(
            pem, serialization.PrivateFormat.TraditionalOpenSSL, serialization.NoEncryption()
        )
        public = key.public_key().public_bytes(pem, serialization.PublicFormat.SubjectPublicKeyInfo).decode()
        self.write(Path(self.config["pki_dir"], "minion.pem"), private.decode()).chmod(0o400)
        self.write(Path(self.config["pki_dir"], "minion.pub"), public)
        self._master.write(Path(self._master.config["pki_dir"], "minions", self.id), public)

    def start(self) -> None:
        """Returns when the minion takes jobs. The master must be running."""
        if not self._accepted:
            super().start()
            return
        with self._master.events() as events:
            super().start()

            def started() -> bool:
                self._check_alive()
                return bool(events.seen(f"salt/minion/{self.id}/start"))

            wait_until(started, what=f"the minion {self.id} to start")
