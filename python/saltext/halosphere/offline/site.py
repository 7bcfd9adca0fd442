"""A master as its files describe it. Reading it creates no marker and no key."""

import socket
from pathlib import Path
from typing import Any

import salt.config
import salt.utils.yaml

from saltext.halosphere import startup
from saltext.halosphere.bridge.keys import KeyDriver, KeyFolders, Keys


class SiteError(Exception):
    """Worded for the operator."""


class Site:
    def __init__(self, config_dir: str, options_file: str | None) -> None:
        # With a mistyped folder Salt's defaults would apply, and they name another master's keys.
        if not (Path(config_dir, "master").exists() or Path(config_dir, "master.d").is_dir()):
            raise SiteError(f"{config_dir} holds no master's config; name the master's folder with -c")
        self.opts: dict[str, Any] = salt.config.master_config(str(Path(config_dir, "master").absolute()))
        #: The engine's options, or None when it has no block.
        self.block = _read(options_file) if options_file else _block(self.opts.get("engines"))
        self.run_dir = startup.run_dir(self.opts)
        self._pki = Path(self.opts["cluster_pki_dir" if self.opts.get("cluster_id") else "pki_dir"])
        self.marker = self._pki / "halosphere" / "marker.pub"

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

    def engine_listens(self) -> bool:
        for name in ("control.sock", "bridge.ipc"):
            with socket.socket(socket.AF_UNIX) as probe:
                try:
                    probe.connect(str(self.run_dir / name))
                except (FileNotFoundError, ConnectionRefusedError):
                    continue
                return True
        return False


def _block(engines: object) -> dict[str, Any] | None:
    for entry in engines if isinstance(engines, list) else [engines]:
        if entry == "halosphere":
            return {}
        if isinstance(entry, dict) and "halosphere" in entry:
            if not isinstance(entry["halosphere"], dict | None):
                raise SiteError("`halosphere` in `engines` must have its options indented below it")
            return dict(entry["halosphere"] or {})
    return None


def _read(path: str) -> dict[str, Any] | None:
    """Takes a whole config file, or the block alone."""
    try:
        given = salt.utils.yaml.safe_load(Path(path).read_text(encoding="utf-8-sig"))
    except (salt.utils.yaml.YAMLError, UnicodeError) as error:
        # The parser's own message quotes the line, which could be the password's.
        mark = getattr(error, "problem_mark", None)
        raise SiteError(f"{path} is not valid YAML" + (f" at line {mark.line + 1}" if mark else "")) from None
    if isinstance(given, dict) and "halosphere" not in given:
        return _block(given["engines"]) if "engines" in given else given
    return _block(given)
