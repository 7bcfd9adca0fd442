"""A real master cluster of two, on two loopback addresses, with the rules that `init` writes."""

import contextlib

import pytest
import salt.version

from saltext.halosphere.demo.lab import Master, free_ports, wait_until
from support.baseline import esx
from support.masters import OPTION, write_lockout
from support.vsphere import Simulator

ACTIVE, IDLE = "127.0.0.1", "127.0.0.2"

pytestmark = pytest.mark.skipif(salt.version.__saltstack_version__.major < 3007, reason="no master clusters")


class NotFormedError(Exception):
    """The two masters run, and a job from one is not answered on the other."""


def test_one_event_causes_one_mend_though_both_masters_have_the_rule(binary, tmp_path):
    # Now and then a new pair never passes jobs on. Only that set-up is tried again, and no check of the mend.
    for attempt in ("first", "second"):
        with contextlib.suppress(NotFormedError):
            return mend_in_a_new_cluster(binary, tmp_path / attempt)
    return mend_in_a_new_cluster(binary, tmp_path / "last")


def mend_in_a_new_cluster(binary, tmp_path):
    host = esx(1)
    with contextlib.ExitStack() as stack:
        vc = stack.enter_context(Simulator(binary, "--hosts", 1))
        vc.set_option(host, OPTION, 5)
        engine = {"vcenters": {"vc1": vc.config()}, "kinds": ["esxi"], "active_on": ACTIVE}
        (tmp_path / "pki/peers").mkdir(parents=True)
        shared = {
            "cluster_id": "pair",
            "cluster_pki_dir": str(tmp_path / "pki"),
            "cluster_pool_port": free_ports(1)[0],
            "cluster_secret": "only for this test",
            "cluster_join_timeout": 1,
            "reactor": [{"vsphere/*/*/drift": [str(tmp_path / "rules/remediate.sls")]}],
        }
        active, idle = (
            Master(engine, shared | {"id": own, "interface": own, "cluster_peers": [peer]})
            for own, peer in [(ACTIVE, IDLE), (IDLE, ACTIVE)]
        )
        assert active.halosphere("init", "reactors", str(tmp_path / "rules")).returncode == 0
        for master in (active, idle):
            stack.callback(master.close)
            write_lockout(master)
            master.start(wait=False)
            wait_until(master._listening, what="the master to listen")
        active.wait_ready()
        wait_until(lambda: "Standing idle" in idle.halosphere("status").stdout, what="the engine to idle")
        here, there = active.events(), idle.events()

        def reaches(source, sink):
            source.fire("hello", {})
            return sink.seen("hello", lambda data: "__peer_id" in data)

        wait_until(lambda: reaches(here, there) and reaches(there, here), what="the peers to meet")
        try:
            wait_until(lambda: is_answered(idle, there, host), 45, what="an answer to the idle master's job")
        except TimeoutError as error:
            raise NotFormedError(idle.log()[-2000:]) from error

        vc.reset_stats()
        vc.set_option(host, OPTION, 1)
        there.wait(f"vsphere/esxi/{host}/drift")
        there.wait(f"vsphere/esxi/{host}/compliant")
        # A reactor takes events in order, so one that has acted on a later event is done with the drift.
        for events, marker in ((here, "first"), (there, "second")):
            events.fire(f"vsphere/esxi/{host}/drift", {"id": host, "event_id": marker})
            here.wait("salt/job/*/ret/*", lambda ret, marker=marker: marker in str(ret["fun_args"]))
        jobs = here.seen("salt/job/*/new", lambda job: job["fun"] == "drift.remediate")
        assert len(jobs) == 3, jobs
        assert len(here.seen(f"vsphere/esxi/{host}/remediated")) == 1
        assert (vc.get_option(host, OPTION), vc.stats()["writes"]) == (5, {"UpdateOptions": 2})


def is_answered(master, events, id_):
    # Until the cluster has a leader, a master refuses every job.
    with contextlib.suppress(Exception):
        master.client.pub(id_, "test.ping", timeout=5)
    return events.seen(f"salt/job/*/ret/{id_}", lambda ret: ret["fun"] == "test.ping")
