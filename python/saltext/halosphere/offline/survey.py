"""The facts that `doctor` judges."""

import json
import os
from pathlib import Path
from typing import Any

import salt.payload

from saltext.halosphere import startup
from saltext.halosphere.bridge.calls import sdb
from saltext.halosphere.bridge.jobs import NO_ZEROMQ, publish_address
from saltext.halosphere.bridge.keys import Owner
from saltext.halosphere.compiler import Compiler, CompilerError
from saltext.halosphere.link import CallError
from saltext.halosphere.offline.site import Site


def survey(site: Site, _args: object) -> dict[str, Any]:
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
        "job_cache": bool(opts["job_cache"]),
        "minion_data_cache": bool(opts["minion_data_cache"]),
        "no_zeromq": None if publish_address(opts) else NO_ZEROMQ % (opts["transport"], opts["cachedir"]),
        "state_dir": site.state_dir,
        "state_dir_writable": _writable(site.state_dir),
    }


def _sdb_addresses(value: object) -> set[str]:
    if isinstance(value, dict):
        return {uri for item in value.values() for uri in _sdb_addresses(item)}
    return {value} if isinstance(value, str) and value.startswith("sdb://") else set()


def _writable(folder: Path) -> bool:
    nearest = next(path for path in (folder, *folder.parents) if os.path.exists(path))
    return nearest.is_dir() and os.access(nearest, os.W_OK | os.X_OK)


def compile_all(site: Site, objects: list[dict[str, Any]]) -> list[dict[str, Any]]:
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
