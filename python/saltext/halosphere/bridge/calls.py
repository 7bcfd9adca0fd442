"""Calls that the engine makes on its own account: publishing a job, and reading a secret."""

import os
import socket
import time
from typing import Any

import salt.client
import salt.utils.sdb
from salt.exceptions import SaltException

from saltext.halosphere.bridge.jobs import local_host
from saltext.halosphere.link import CallError

START_TIME = 60
PUBLISH_TIME = 60


class Publisher:
    def __init__(self, opts: dict[str, Any]) -> None:
        self._opts = opts
        self._client: Any = None

    def publish(
        self, tgt: Any, fun: str, tgt_type: str = "glob", arg: list[Any] | None = None
    ) -> dict[str, Any]:
        """Sends the job once: one that timed out may have been published all the same.

        A target that matches nothing gives no jid.
        """
        if self._client is None:
            self._wait_for_request_server()
            # Salt's channel would otherwise send it again after each timeout, under a new jid.
            self._client = salt.client.LocalClient(mopts={**self._opts, "request_channel_tries": 1})
        try:
            published = self._client.pub(tgt, fun, arg or [], tgt_type, timeout=PUBLISH_TIME)
        except SaltException as error:
            raise CallError(f"The master did not publish `{fun}`: {error!r}") from None
        if not published:
            raise CallError(
                f"The master refused to publish `{fun}`. See `publisher_acl_blacklist` and its log."
            )
        return {"jid": published["jid"], "minions": list(published["minions"])}

    def _wait_for_request_server(self) -> None:
        """Engines start before it does."""
        address = (local_host(self._opts["interface"]), int(self._opts["ret_port"]))
        publisher = os.path.join(self._opts["sock_dir"], "publish_pull.ipc")
        deadline = time.monotonic() + START_TIME
        while True:
            try:
                if self._opts.get("ipc_mode") != "tcp":
                    os.stat(publisher)
                socket.create_connection(address, timeout=5).close()
                return
            except OSError as error:
                if time.monotonic() > deadline:
                    raise CallError(f"The master's request server does not answer: {error}") from None
                time.sleep(0.2)


def sdb(opts: dict[str, Any], uri: str) -> str:
    try:
        value = salt.utils.sdb.sdb_get(uri, opts, strict=True)
    except SaltException as error:
        raise CallError(
            f"{uri} could not be read: {error}. Check its profile in the master's config."
        ) from None
    except Exception as error:
        # A driver's own message may quote the file or the reply that holds the secret.
        raise CallError(
            f"{uri} could not be read ({type(error).__name__}). Try `salt-run sdb.get {uri}`."
        ) from None
    if isinstance(value, bytes):
        value = value.decode()
    if isinstance(value, bool) or not isinstance(value, str | int) or value == "":
        raise CallError(f"{uri} holds no text. Check the key, and quote the value if it is in YAML.")
    return str(value)
