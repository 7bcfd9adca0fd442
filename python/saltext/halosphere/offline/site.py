"""A master as its files describe it. Reading it creates no marker and no key."""

import fcntl
import logging
import multiprocessing
import os
import re
import socket
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import salt.config
import salt.utils.user
import salt.utils.verify
import salt.utils.yaml

from saltext.halosphere import startup
from saltext.halosphere.bridge.keys import KeyDriver, KeyFolders, Keys

_Result = TypeVar("_Result")
_YAML_ADVICE = "use plain spaces, not tabs or no-break spaces, and quote a value that starts with a symbol"


class SiteError(Exception):
    """Worded for the operator."""


class Site:
    def __init__(self, config_dir: str, options_file: str | None) -> None:
        # With a mistyped folder Salt's defaults would apply, and they name another master's keys.
        if not (Path(config_dir, "master").exists() or Path(config_dir, "master.d").is_dir()):
            raise SiteError(f"{config_dir} holds no master's config; name the master's folder with -c")
        self.opts = _master_config(Path(config_dir, "master").absolute())
        blocks = _read(options_file) if options_file else _blocks(self.opts.get("engines"))
        if len(blocks) > 1:
            raise SiteError("`engines` lists halosphere more than once; put every vCenter in one block")
        #: The engine's options, or None when it has no block.
        self.block = blocks[0] if blocks else None
        self.run_dir = startup.run_dir(self.opts)
        self.marker = startup.marker_dir(self.opts) / "marker.pub"
        self._pki = self.marker.parents[1]

    def become_the_masters_user(self) -> None:
        """As `salt-run` does. Root would pass checks that the engine fails, and leave files in its way."""
        user = self.opts["user"]
        if user != salt.utils.user.get_user() and (os.geteuid() or not salt.utils.verify.check_user(user)):
            raise SiteError(f"the master runs as {user}; run this as {user} or as root")

    def call_as_the_masters_user(self, work: Callable[[], _Result]) -> _Result:
        """In a child, so that this process keeps the operator's rights."""
        answers, pipe = multiprocessing.Pipe(duplex=False)

        def call() -> None:
            try:
                self.become_the_masters_user()
                pipe.send((work(), None))
            except (SiteError, OSError) as error:
                pipe.send((None, str(error)))

        multiprocessing.get_context("fork").Process(target=call, daemon=True).start()
        pipe.close()
        result: _Result
        try:
            result, failure = answers.recv()
        except EOFError:
            failure = "it was cut short; nothing was changed"
        if failure:
            raise SiteError(failure)
        return result

    @property
    def state_dir(self) -> Path:
        given = {str(key).lower(): value for key, value in (self.block or {}).items()}.get("state_dir")
        return Path(str(given).strip()) if given else Path(self.opts["pki_dir"], "halosphere")

    def keys(self) -> Keys:
        try:
            marker = self.marker.read_bytes()
        except FileNotFoundError:
            marker = b""
        # An empty marker must not claim an empty key file.
        marker = marker.strip() or b"no key is ours"
        driver = self.opts.get("keys.cache_driver", "localfs_key")
        if driver == "localfs_key":
            return KeyFolders(self._pki, marker)
        return KeyDriver(self.opts, driver, marker)

    def engine_runs(self) -> bool:
        """Whether it works, stands idle or is between two starts."""
        try:
            lock = os.open(self.run_dir, os.O_RDONLY)
        except FileNotFoundError:
            return False
        try:
            fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
        finally:
            os.close(lock)
        return self._engine_listens()

    def _engine_listens(self) -> bool:
        """For a moment after its supervisor was killed."""
        for name in ("control.sock", "bridge.ipc"):
            with socket.socket(socket.AF_UNIX) as probe:
                try:
                    probe.connect(str(self.run_dir / name))
                except (FileNotFoundError, ConnectionRefusedError):
                    continue
                return True
        return False


def _master_config(path: Path) -> dict[str, Any]:
    """Salt logs the YAML parser's message, which can quote a password, and goes on without that file."""
    faults = []

    def hide(record: logging.LogRecord) -> bool:
        fault = re.match(r"Error parsing configuration file: (.*?) - ", record.getMessage())
        if fault:
            line = re.search(r"line (\d+)", record.getMessage())
            faults.append(f"{fault[1]} is not valid YAML" + (f" at line {line[1]}" if line else ""))
        return not fault

    logging.getLogger("salt.config").addFilter(hide)
    opts: dict[str, Any] = salt.config.master_config(str(path))
    if faults:
        raise SiteError(f"{faults[0]}; {_YAML_ADVICE}")
    return opts


def _blocks(engines: object) -> list[dict[str, Any]]:
    """Salt also starts an entry of any name whose `engine_module` is ours."""
    blocks = []
    for entry in engines if isinstance(engines, list) else [engines]:
        for name, block in entry.items() if isinstance(entry, dict) else [(entry, None)]:
            if name == "halosphere" and not isinstance(block, dict | None):
                raise SiteError("`halosphere` in `engines` must have its options indented below it")
            options = dict(block) if isinstance(block, dict) else {}
            if options.pop("engine_module", name) == "halosphere":
                blocks.append(options)
    return blocks


def _read(path: str) -> list[dict[str, Any]]:
    """Takes a whole config file, or the block alone."""
    try:
        given = salt.utils.yaml.safe_load(Path(path).read_text(encoding="utf-8-sig"))
    except (salt.utils.yaml.YAMLError, UnicodeError) as error:
        # The parser's own message quotes the line, which could be the password's.
        mark = getattr(error, "problem_mark", None)
        place = f" at line {mark.line + 1}" if mark else ""
        raise SiteError(f"{path} is not valid YAML{place}; {_YAML_ADVICE}") from None
    if isinstance(given, dict) and "halosphere" not in given:
        return _blocks(given["engines"]) if "engines" in given else [given]
    return _blocks(given)
