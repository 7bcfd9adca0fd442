"""Salt's own ways to the same work: Resources, proxy minions and a loop over pyvmomi."""

import json
import re
import time
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

import salt.modules
from pyVmomi import vim

import workload
from jobs import Job, Outcome, WrongAnswerError
from saltext.halosphere.demo.lab import Master, Minion, wait_until
from saltext.halosphere.demo.processes import Daemon
from usage import Processes, family, peak, pss
from vcenter import VCenter
from workload import host_ids

#: A job is a thread and not a fork, and nothing is looked up that the job does not need.
TUNED = {"multiprocessing": False, "grains_cache": True, "minion_pillar_cache": False}
#: What a `dummy` resource needs to run states.
STATE_MODULES = ("state", "config", "saltutil", "cp", "grains", "pillar")
#: The site has no SNMP version 3, so its hosts lack these states.
_BRANCH_NOT_TAKEN = re.compile(r"(?s)\{% if site.flag\('snmp_v3'\).*?\{% else %\}")


def compare(master: Master, ping: Job, states: Job, processes: Processes) -> dict[str, float]:
    """A first run of the states warms the caches, and is the one in which memory is sampled."""
    memory = peak(lambda: pss(processes()), lambda: states.through_client(master), every=0.5)
    return {"ping": ping.through_client(master), "states": states.through_client(master), "pss": memory}


def _jobs(master: Master, count: int, target: str) -> tuple[Job, Job]:
    """A dummy must run as many states as a host has, and all must pass."""
    hosts, call = host_ids(count), ("state.apply", "standard.host,baseline.host", "test=True")
    files = master.states.glob("*/host/*.sls")
    total = sum(
        len(re.findall(r"(?m)^  test\.", _BRANCH_NOT_TAKEN.sub("", path.read_text()))) for path in files
    )
    ping = Job(target, dict.fromkeys(hosts, True), compound=True)
    return ping, Job(target, dict.fromkeys(hosts, Outcome(total)), call, compound=True)


def resources(count: int, tuning: dict[str, Any] = TUNED) -> dict[str, float]:
    master, hosts = Master(), host_ids(count)
    workload.for_dummies(hosts, {"resources": {"dummy": {"resource_ids": hosts}}}).write(master)
    modules = master.root / "modules/resources/dummy/modules"
    modules.mkdir(parents=True)
    for name in STATE_MODULES:
        (modules / f"{name}.py").symlink_to(Path(salt.modules.__file__).with_name(f"{name}.py"))
    config = tuning | {"module_dirs": [str(master.root / "modules")]}
    with master, Minion(master, "manager", config) as minion:

        def registered() -> bool:
            return len(master.client.gather_minions("T@dummy", "compound")) == count

        wait_until(registered, what="the resources to be registered")
        return compare(master, *_jobs(master, count, "T@dummy"), lambda: family(minion.pid))


def proxies(count: int, command: str, tuning: dict[str, Any] = TUNED) -> dict[str, float]:
    master = Master(config={"auto_accept": True})
    workload.for_dummies(host_ids(count), {"proxy": {"proxytype": "dummy"}}).write(master)
    with master, ExitStack() as stack:
        events, daemons = master.events(), []

        def started(least: int) -> bool:
            for daemon in daemons:
                daemon.check_alive()
            return len(events.seen("salt/*/esx*/start")) >= least

        for id_ in host_ids(count):
            node = Minion(master, id_, tuning, accepted=False)
            stack.callback(node.close)
            node.write(node.config_dir / "proxy", json.dumps(node.config))
            daemons.append(Daemon([command, "-c", str(node.config_dir), "--proxyid", id_], node.root / "out"))
            stack.callback(daemons[-1].stop)
            # A few at a time, or the first would time out while the rest load.
            wait_until(lambda: started(len(daemons) - 2), what="a proxy to start")
        wait_until(lambda: started(count), what="the proxies to start")
        events.close()
        return compare(master, *_jobs(master, count, "esx*"), lambda: family(*(it.pid for it in daemons)))


def pyvmomi_loop(vcenter: VCenter) -> dict[str, float]:
    """Reads only the workload's advanced options, from each host in turn, in one session and with no Salt.

    It asks once for each state, as saltext.vmware does.
    """
    files = workload.shipped(vcenter.hosts).files
    text = "".join(text for path, text in files.items() if "/host/" in path)
    keys = re.findall(r"advanced_config_present:\n    - name: (\S+)", text)
    began, found = time.perf_counter(), 0
    for manager in vcenter.managers("advancedOption").values():
        for key in keys:
            # The older version lacks some.
            with suppress(vim.fault.InvalidName):
                found += manager.QueryOptions(key)[0].key == key
    if found <= len(keys) * len(vcenter.hosts) / 2:
        raise WrongAnswerError(f"pyvmomi found only {found} options")
    return {"seconds": time.perf_counter() - began, "options": len(keys)}
