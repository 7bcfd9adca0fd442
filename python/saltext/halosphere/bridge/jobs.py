"""Jobs from the master's publish port: the only place that a job is taken from."""

import logging
import os
from collections import deque
from collections.abc import Iterator
from functools import cached_property
from typing import Any

import salt.crypt
import salt.master
import salt.payload
import zmq
from salt.utils.stringutils import to_bytes

log = logging.getLogger(__name__)

CONNECT_TIME = 30
# How many frames are read before the rest of the bridge has its turn.
BATCH = 256

NO_ZEROMQ = """\
Halosphere's objects get no jobs: `transport: %s` sends a job only to minions that are signed in.
Add a ZeroMQ port on loopback to the master's config, with any free ports, and restart salt-master:
transport_opts:
  zeromq:
    interface: 127.0.0.1
    publish_port: 4605
    ret_port: 4606
    tcp_master_publish_pull: 4614  # These two only with `ipc_mode: tcp`.
    tcp_master_workers: 4615
    sock_dir: %s"""


class RefusedError(Exception):
    """A publish that a minion would not run either."""


def local_host(interface: str) -> str:
    """The address at which this machine reaches a server that is bound to `interface`."""
    host = interface.strip("[]")
    return {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)


def _zeromq_opts(opts: dict[str, Any]) -> dict[str, Any]:
    """A transport's entry can override any option, `sign_pub_messages` among them."""
    return {**opts, **((opts.get("transport_opts") or {}).get("zeromq") or {})}


def publish_address(opts: dict[str, Any]) -> str | None:
    """Where the master's ZeroMQ publisher can be reached from this machine, if it has one."""
    if opts["transport"] != "zeromq" and "zeromq" not in (opts.get("transport_opts") or {}):
        return None
    merged = _zeromq_opts(opts)
    host = local_host(merged["interface"])
    return f"tcp://{f'[{host}]' if ':' in host else host}:{merged['publish_port']}"


class Subscriber:
    def __init__(self, opts: dict[str, Any]) -> None:
        """Returns once the subscription is in place, or the log says why it is not."""
        self._opts = _zeromq_opts(opts)
        self._secret = salt.master.SMaster.secrets["cluster_aes" if opts.get("cluster_id") else "aes"]
        self._keys: deque[bytes] = deque(maxlen=3)
        self._recent: deque[bytes] = deque(maxlen=8)
        self.sockets: list[Any] = []
        if address := publish_address(opts):
            self.sockets.append(_subscribe(address))
        else:
            # Two transports in one `sock_dir` take each other's sockets. This folder is sure to exist.
            log.error(NO_ZEROMQ, opts["transport"], opts["cachedir"])

    def jobs(self) -> Iterator[dict[str, Any]]:
        """The jobs that are waiting. Call it every second, so that it sees each of the master's keys."""
        self._note_key()
        for socket in self.sockets:
            for _ in range(BATCH):
                try:
                    payload = socket.recv_multipart(zmq.NOBLOCK)[-1]
                except zmq.Again:
                    break
                # With `zmq_filtering` the same bytes come once for each id, behind a topic frame.
                if payload in self._recent:
                    continue
                self._recent.appendleft(payload)
                try:
                    yield self._open(payload)
                except Exception as error:
                    log.error("Halosphere ignored a message on the publish port: %s", error)

    def _note_key(self) -> None:
        # Read without its lock: a bridge that was killed while it held the lock would hang the master.
        key = self._secret["secret"].get_obj().value
        if key not in self._keys:
            self._keys.appendleft(key)

    def _open(self, payload: bytes) -> dict[str, Any]:
        envelope = salt.payload.loads(payload)
        if envelope.get("enc") != "aes":
            raise RefusedError("it is not encrypted")
        sealed = to_bytes(envelope["load"])
        if self._opts.get("sign_pub_messages") and not self._signed_by_master(sealed, envelope):
            raise RefusedError("it does not bear the master's signature")
        self._note_key()
        # A job that was published just before a rotation is sealed with the key before the present one.
        for key in self._keys:
            try:
                job = salt.crypt.Crypticle(self._opts, key).loads(sealed)
            except salt.crypt.AuthenticationError:
                continue
            if isinstance(job, dict) and {"jid", "fun", "tgt"} <= job.keys():
                return job
            raise RefusedError("it is not a job")
        raise RefusedError("it is not sealed with the master's key")

    def _signed_by_master(self, sealed: bytes, envelope: dict[str, Any]) -> bool:
        if not envelope.get("sig"):
            return False
        signature = to_bytes(envelope["sig"])
        algorithm = {"algorithm": envelope["sig_algo"]} if "sig_algo" in envelope else {}
        if "keys.cache_driver" in self._opts:
            # Read each time: a master that joins a cluster is given the cluster's key while it runs.
            public = salt.crypt.PublicKey.from_str(self._master_keys.get_pub_str())
            return bool(public.verify(sealed, signature, **algorithm))
        if self._opts.get("cluster_id"):
            path = os.path.join(self._opts["cluster_pki_dir"], "cluster.pub")
        else:
            path = os.path.join(self._opts["pki_dir"], "master.pub")
        return bool(salt.crypt.verify_signature(path, sealed, signature, **algorithm))

    @cached_property
    def _master_keys(self) -> Any:
        return salt.crypt.MasterKeys(self._opts, autocreate=False)


def _subscribe(address: str) -> Any:
    socket = zmq.Context().socket(zmq.SUB)
    socket.ipv6 = "[" in address
    # The publisher drops what a full subscriber cannot take, so this one is never full.
    socket.rcvhwm = 0
    socket.subscribe(b"")
    with socket.get_monitor_socket(zmq.EVENT_HANDSHAKE_SUCCEEDED) as handshakes:
        socket.connect(address)
        if not handshakes.poll(CONNECT_TIME * 1000):
            log.error("Halosphere's objects get no jobs until the publish port at %s answers.", address)
        socket.disable_monitor()
    return socket
