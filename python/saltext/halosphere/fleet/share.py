"""One master's share of an answer: what its engine says, and what it holds."""

import socket
from collections.abc import Callable
from typing import Any

import salt.key
from salt.exceptions import SaltRunnerError

from saltext.halosphere import control

# Each only reads.
COMMANDS = ("find", "query", "report", "status")
_NAMING = ("id", "kind", "name", "vcenter", "datacenter", "cluster")


def accepted_ids(opts: dict[str, Any]) -> list[str]:
    with salt.key.get_key(opts) as keys:
        return list(keys.list_keys()["minions"])


def asker(opts: dict[str, Any]) -> str:
    """Tells a master's own questions, and its cluster's, from those of any other."""
    if opts.get("cluster_id"):
        return f"cluster {opts['cluster_id']}"
    return f"{opts['id']}@{socket.gethostname()}:{opts['ret_port']}"


def share(
    opts: dict[str, Any], request: dict[str, Any], with_objects: bool, ask: Callable[..., Any] = control.ask
) -> dict[str, Any]:
    found: dict[str, Any] = {"name": opts["id"].removesuffix("_master"), "ids": accepted_ids(opts)}
    if request["command"] not in COMMANDS:
        return found | {"error": f"it takes no `{request['command']}` from a master above"}
    try:
        status = control.ask(opts, "status")
        if not status["active"]:
            return found | {"active_on": status["active_on"], "objects": []}
        found["has_no_vcenter"] = not status["vcenters"] and not (
            opts["order_masters"] and ask != control.ask
        )
        if with_objects:
            rows = control.ask(opts, "inventory")
            found["objects"] = [{key: row[key] for key in _NAMING if key in row} for row in rows]
        found["answer"] = ask(opts, request["command"], **request["args"])
    except SaltRunnerError as error:
        found["error"] = str(error)
    return found
