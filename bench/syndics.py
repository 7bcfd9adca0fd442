"""What a ping, a query and a report cost on a top master, over two lower masters with a vCenter each."""

import json
import time
from contextlib import ExitStack, closing

import salt.version

import querying
from estate import Estate, Figures, printed, unstarted
from jobs import TIMEOUT, Job, expect, timed
from saltext.halosphere.demo.lab import Master, wait_until
from support.masters import beside, put_below
from vcenter import vcenters

DOMAINS = ("east.test", "west.test")
# The syndic of Salt 3008.4 hangs after its first request over ZeroMQ.
UPLINK = {"transport": "tcp"} if salt.version.__saltstack_version__.major >= 3008 else {}
# As docs/masters.md asks.
PATIENT = {"return_retry_timer": 300, "return_retry_timer_max": 300}


def measure(hosts: int) -> Figures:
    """Each vCenter has that many hosts."""
    with ExitStack() as stack:
        lowers = [
            stack.enter_context(unstarted(it)) for it in stack.enter_context(vcenters(hosts, 0, DOMAINS))
        ]
        names = [lower.vcenter.name for lower in lowers]
        config = {"id": "top", "order_masters": True, "halosphere_lower_masters": names} | UPLINK
        top = stack.enter_context(closing(Master(None, config)))
        for lower in lowers:
            lower.master.config["id"] = lower.vcenter.name
            put_below(top, lower.master, PATIENT)
        top.start()
        for lower in lowers:
            lower.start()
            stack.enter_context(beside(lower.master, "salt-syndic", lambda: True))
        # A syndic says that it has started before it can pass a job down.
        wait_until(lambda: _all_answer(top), what="the lower masters to answer")
        return _ask(top, lowers)


def _all_answer(top: Master) -> bool:
    return bool(
        json.loads(printed(top, "halosphere", "status", "--json", "--wait", "3") or "{}").get("complete")
    )


def _ask(top: Master, lowers: list[Estate]) -> Figures:
    hosts = [host for lower in lowers for host in lower.hosts]
    wait = ("--wait", str(TIMEOUT))

    def query() -> int:
        return querying.right_rows(printed(top, "halosphere", *querying.QUERY, *wait))

    figures = {"hosts": len(hosts), "ping": Job("esx*", dict.fromkeys(hosts, True)).through_cli(top)}
    figures["query"] = timed(query, len(hosts))
    began, text = time.perf_counter(), printed(top, "halosphere", "report", "--json", *wait)
    figures["report"] = time.perf_counter() - began
    found = {
        it["id"]: it["status"] == "compliant" for it in json.loads(text)["objects"] if it["kind"] == "esxi"
    }
    wanted = {host: host in lower.vcenter.compliant for lower in lowers for host in lower.hosts}
    expect(found, wanted, "whether each host is compliant in the top master's report")
    return figures
