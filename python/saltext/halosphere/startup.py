"""What the Rust process is told when it starts. `docs/protocol.md` describes it."""

import json
import logging
import math
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import salt.version
from salt._logging import LOG_LEVELS

# One may hang in a template while the other works.
_LEAST_COMPILERS = 2
# A wave of compiles leaves one free for jobs, so even two cores need three.
_DEFAULT_COMPILERS = 3, 8
TRACE = 5

_LEVELS = {"trace": TRACE, "debug": logging.DEBUG, "info": logging.INFO, "warning": logging.WARNING}


def run_dir(opts: Mapping[str, Any]) -> Path:
    return Path(opts["sock_dir"], "halosphere")


def marker_dir(opts: Mapping[str, Any]) -> Path:
    """Beside the minions' keys, which the masters of a cluster share."""
    return Path(opts["cluster_pki_dir" if opts.get("cluster_id") else "pki_dir"], "halosphere")


def private_folder(path: Path) -> Path:
    path.mkdir(mode=0o700, parents=True, exist_ok=True)
    path.chmod(0o700)
    return path


def compilers(options: Mapping[str, Any]) -> int:
    """The Rust process refuses to start on a bad value of the option."""
    given = next((str(value) for key, value in options.items() if str(key).lower() == "compilers"), "")
    if given.strip().isdecimal() and _LEAST_COMPILERS <= int(given) <= 64:
        return int(given)
    least, most = _DEFAULT_COMPILERS
    return min(max(len(os.sched_getaffinity(0)) - 1, least), most)


def _folders(roots: Mapping[str, Any] | None) -> list[str]:
    return [folder for folders in (roots or {}).values() for folder in folders or ()]


def message(opts: Mapping[str, Any], options: Mapping[str, Any]) -> bytes:
    """One line of JSON. It holds the vCenter passwords, so it goes to a pipe and nowhere else."""
    master = {
        "id": opts["id"],
        "version": salt.version.__version__,
        "run_dir": run_dir(opts),
        "pki_dir": opts["pki_dir"],
        "marker_dir": marker_dir(opts),
        "log_level": log_level(opts),
        "max_event_size": int(opts["max_event_size"]),
        "nodegroups": opts.get("nodegroups") or {},
        "file_roots": _folders(opts.get("file_roots")),
        "pillar_roots": _folders(opts.get("pillar_roots")),
        "compilers": compilers(options),
        "failhard": bool(opts.get("failhard")),
        "state_events": bool(opts.get("state_events")),
        "remediates": "remediate" in str(opts.get("reactor") or ""),
        "bus": _bus(opts),
    }
    return json.dumps(_plain({"options": options, "master": master})).encode() + b"\n"


def log_level(opts: Mapping[str, Any]) -> str:
    """The most verbose level that one of the master's handlers takes."""
    names = [opts.get("log_level"), opts.get("log_level_logfile")]
    lowest = min(
        (LOG_LEVELS.get(str(name).lower(), logging.WARNING) for name in names if name), default=TRACE
    )
    return next((name for name, level in _LEVELS.items() if level >= lowest), "error")


def _bus(opts: Mapping[str, Any]) -> dict[str, str]:
    if opts.get("ipc_mode") == "tcp":
        publish, pull = (f"127.0.0.1:{int(opts[f'tcp_master_{end}_port'])}" for end in ("pub", "pull"))
        return {"kind": "tcp", "publish": publish, "pull": pull}
    publish, pull = (os.path.join(opts["sock_dir"], f"master_event_{end}.ipc") for end in ("pub", "pull"))
    return {"kind": "ipc", "publish": publish, "pull": pull}


def _plain(value: Any) -> Any:
    """Turns what YAML has and JSON lacks (dates, sets, binary, keys of any type) into text and lists."""
    if isinstance(value, Mapping):
        return {str(_plain(key)): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple | set):
        return [_plain(item) for item in value]
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    if value is None or isinstance(value, str | int) or (isinstance(value, float) and math.isfinite(value)):
        return value
    return str(value)
