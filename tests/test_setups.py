"""The whole engine on a master that differs from the default in many ways at once. vCenter is simulated."""

import contextlib
import json

import pytest
import salt.version
import zmq

from saltext.halosphere.bridge.calls import Publisher
from saltext.halosphere.demo.lab import LOOPBACK, Master, free_ports, wait_until
from saltext.halosphere.link import CallError
from support.baseline import esx
from support.jobs import printed
from support.masters import check_the_main_job, write_lockout
from support.vsphere import Simulator

# A job cache that is not `local_cache`, and a returner: one file for each job and each return.
SHELF = """
    import json, pathlib, uuid
    import salt.utils.jid

    def _folder(jid):
        folder = pathlib.Path(__opts__["root_dir"], __name__.rpartition(".")[2], str(jid))
        folder.mkdir(parents=True, exist_ok=True)
        return folder

    def _put(jid, name, data):
        draft = _folder(jid) / uuid.uuid4().hex
        draft.write_text(json.dumps(data, default=str))
        draft.replace(draft.with_name(name))

    def prep_jid(nocache=False, passed_jid=None):
        return passed_jid or salt.utils.jid.gen_jid(__opts__)

    def save_load(jid, load, minions=None):
        _put(jid, "load", load)

    def get_load(jid):
        return next((json.loads(path.read_text()) for path in _folder(jid).glob("load")), {})

    def returner(ret):
        _put(ret["jid"], ret["id"] + ".ret", ret)

    def get_jid(jid):
        return {path.stem: json.loads(path.read_text()) for path in _folder(jid).glob("*.ret")}
"""


@pytest.fixture(scope="module")
def vc(binary):
    with Simulator(binary, "--hosts", 2) as simulator:
        yield simulator


@pytest.fixture(scope="module")
def master(vc):
    publish, ret, pull, workers = free_ports(4)
    config = {
        "transport": "tcp",
        "ipc_mode": "tcp",
        "master_job_cache": "shelf",
    }
    if salt.version.__saltstack_version__.major >= 3008:
        config |= {"cache": "mmap_cache", "keys.cache_driver": "mmap_key"}
    master = Master({"vcenters": {"vc1": vc.config()}}, config)
    # As the log and `doctor` advise.
    zeromq = {"interface": LOOPBACK, "publish_port": publish, "ret_port": ret}
    zeromq |= {"tcp_master_publish_pull": pull, "tcp_master_workers": workers}
    # The lab turns the pools off for TCP, and ZeroMQ cannot do without them.
    zeromq["worker_pools_enabled"] = True
    master.config |= {
        "transport_opts": {"zeromq": zeromq | {"sock_dir": master.config["cachedir"]}},
        "returner_dirs": [str(master.root / "returners")],
    }
    for name in ("shelf", "archive"):
        master.write(f"returners/{name}.py", SHELF)
    write_lockout(master)
    with master:
        master.wait_ready()
        yield master


def test_tcp_another_job_cache_another_cache_driver_and_a_returner_work_together(master, vc):
    jid = check_the_main_job(master, vc, ret="archive", metadata={"ticket": "CHG-1"})
    archived = master.root / "archive" / jid / f"{esx(1)}.ret"
    wait_until(archived.exists, what="the returner")
    assert json.loads(archived.read_text())["metadata"] == {"ticket": "CHG-1"}
    assert printed(master.halosphere("doctor", "--json"))["problems"] == 0


def test_a_job_of_the_engines_own_is_not_sent_again_after_a_timeout(monkeypatch):
    monkeypatch.setattr("saltext.halosphere.bridge.calls.PUBLISH_TIME", 1)
    master = Master()
    with contextlib.closing(master), zmq.Context() as context, context.socket(zmq.ROUTER) as silent:
        silent.bind(f"tcp://{LOOPBACK}:{master.config['ret_port']}")
        master.write("run/publish_pull.ipc", "")
        with pytest.raises(CallError, match="did not publish"):
            Publisher(dict(master.opts())).publish("web1", "test.ping")
        requests = 0
        while silent.poll(200):
            requests += b"test.ping" in silent.recv_multipart()[-1]
    assert requests <= 1
