"""The facts that `doctor` judges."""

import json
import logging
import os
from pathlib import Path
from typing import Any

import salt.config
import salt.loader
import salt.payload

from saltext.halosphere import startup
from saltext.halosphere.bridge.calls import sdb
from saltext.halosphere.bridge.jobs import NO_ZEROMQ, publish_address
from saltext.halosphere.bridge.keys import Owner
from saltext.halosphere.bridge.returns import returner_names
from saltext.halosphere.bridge.syndic import syndic_options
from saltext.halosphere.compiler import Compiler, CompilerError
from saltext.halosphere.link import CallError
from saltext.halosphere.offline.site import Site


def survey(site: Site, _args: object) -> dict[str, Any]:
    site.become_the_masters_user()
    opts, owners = site.opts, site.keys().owners()
    passwords, sdb_errors = {}, {}
    for uri in _sdb_addresses(site.block):
        try:
            passwords[uri] = sdb(opts, uri)
        except CallError as error:
            sdb_errors[uri] = str(error)
    return {
        "master": json.loads(startup.message(opts, {}))["master"],
        "options": site.block,
        "passwords": passwords,
        "sdb_errors": sdb_errors,
        "minions": sorted(id_ for id_, owner in owners.items() if owner is Owner.MINION),
        "foreign": [id_ for id_, owner in owners.items() if owner in (Owner.MINION, Owner.OTHER)],
        "setup": _setup(site),
    }


def _setup(site: Site) -> dict[str, Any]:
    opts = site.opts
    # Salt's default is a placeholder.
    is_syndic = bool(opts.get("syndic_master")) and opts["syndic_master"] != "masterofmasters"
    return {
        "user": opts["user"],
        "job_cache": bool(opts["job_cache"]),
        "ext_job_cache": opts.get("ext_job_cache") or None,
        "minion_data_cache": bool(opts["minion_data_cache"]),
        "key_cache": bool(opts.get("key_cache")),
        "no_zeromq": None if publish_address(opts) else NO_ZEROMQ % (opts["transport"], opts["cachedir"]),
        "missing_returners": _missing_returners(opts),
        "unreadable": sorted(path for path in _files(site.block) if _is_forbidden(path)),
        "state_dir": site.state_dir,
        "state_dir_writable": _writable(site.state_dir),
        "is_syndic": is_syndic,
        "syndic_patience": _syndic_patience(opts) if is_syndic else None,
        "syndic_forwards_events": opts.get("syndic_mode", "sync") == "sync",
        "is_top": bool(opts.get("order_masters")),
        "in_cluster": bool(opts.get("cluster_id")),
        "cluster_is_isolated": bool(opts.get("cluster_id") and opts.get("cluster_isolated_filesystem")),
    }


def _syndic_patience(opts: dict[str, Any]) -> float | None:
    """The fewest seconds for which the syndic waits for the master above to take a batch of returns."""
    try:
        syndic = syndic_options(opts)
        least, most = syndic["return_retry_timer"], syndic["return_retry_timer_max"]
        # Salt draws a time between the two, and takes its default if they are the wrong way round.
        return float(
            salt.config.DEFAULT_MINION_OPTS["return_retry_timer"] if most and most < least else least
        )
    except (OSError, TypeError, ValueError):
        return None


def _missing_returners(opts: dict[str, Any]) -> list[list[str]]:
    """As (option, Salt's reason). A minion may have the library that a returner needs, and the master not."""
    returners = salt.loader.returners(opts, salt.loader.minion_mods(opts, utils=salt.loader.utils(opts)))
    wanted = [("ext_job_cache", name) for name in returner_names(opts, None)]
    if opts["job_cache"] and not wanted:
        wanted = [("master_job_cache", opts["master_job_cache"])]
    return [
        [option, returners.missing_fun_string(f"{name}.returner")]
        for option, name in wanted
        if f"{name}.returner" not in returners
    ]


def _files(value: object) -> set[str]:
    found: set[str] = set()
    for key, item in value.items() if isinstance(value, dict) else ():
        is_file = str(key).lower() in ("password_file", "ca_file") and isinstance(item, str)
        found |= {item.strip()} if is_file else _files(item)
    return found


def _is_forbidden(path: str) -> bool:
    """Any other fault of the file is named where it is read."""
    try:
        os.close(os.open(path, os.O_RDONLY | os.O_NONBLOCK))
    except (OSError, ValueError) as error:
        return isinstance(error, PermissionError)
    return False


def _sdb_addresses(value: object) -> set[str]:
    if isinstance(value, dict):
        return {uri for item in value.values() for uri in _sdb_addresses(item)}
    return {value} if isinstance(value, str) and value.startswith("sdb://") else set()


def _writable(folder: Path) -> bool:
    nearest = next(path for path in (folder, *folder.parents) if os.path.exists(path))
    return nearest.is_dir() and os.access(nearest, os.W_OK | os.X_OK)


def compile_all(site: Site, objects: list[dict[str, Any]]) -> list[dict[str, Any]]:
    site.become_the_masters_user()
    # Salt logs a file that does not render with its text, and here the log is the operator's terminal.
    logging.disable()
    compiler = Compiler(site.opts, site.block)
    try:
        return [_compile(compiler, target) for target in objects]
    finally:
        compiler.close()


def _compile(compiler: Compiler, target: dict[str, Any]) -> dict[str, Any]:
    args = {"epoch": 1, "object": target}
    try:
        blob = compiler.handle("pillar", args)["pillar"]
        result = compiler.handle("compile", {**args, "pillar": blob})
    except CompilerError as error:
        return {"errors": [str(error)], "states": [], "pillar": {}}
    pillar = salt.payload.loads(blob)
    return {
        "errors": [str(error) for error in result.get("errors", [])],
        "states": [[f"{low['state']}.{low['fun']}", str(low["__sls__"])] for low in result.get("value", [])],
        "pillar": {key: value for key, value in pillar.items() if str(key).lower().startswith("halosphere")},
    }
