"""Salt's own ways to the same work: Resources, proxy minions and a loop over pyvmomi."""

import json
import time
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import salt.modules
from pyVmomi import vim

from jobs import Job
from saltext.halosphere.demo.lab import Master, Minion, wait_until
from saltext.halosphere.demo.processes import Daemon
from support.vsphere import Simulator
from usage import Processes, family, peak_pss
from workload import DUMMY, OPTIONS, OWN, Workload, host_ids

#: A job is a thread and not a fork, and nothing is looked up that the job does not need.
TUNED = {"multiprocessing": False, "grains_cache": True, "minion_pillar_cache": False}
#: What a `dummy` resource needs to run states.
STATE_MODULES = ("state", "config", "saltutil", "cp", "grains", "pillar")


def compare(master: Master, ping: Job, states: Job, processes: Processes, rounds: int) -> dict[str, Any]:
    """The first run of each job warms the caches, and is the one in which memory is sampled."""
    memory = peak_pss(processes, lambda: (ping.through_client(master), states.through_client(master)))
    return {"ping": ping.time(master, rounds), "states": states.time(master, rounds), "pss": memory}


def resources(count: int, tuning: dict[str, Any] = TUNED) -> dict[str, Any]:
    master = Master()
    Workload(master, DUMMY)
    declared = {"options": OPTIONS, "resources": {"dummy": {"resource_ids": host_ids(count)}}}
    master.write_pillar("options.sls", json.dumps(declared))
    modules = master.root / "modules/resources/dummy/modules"
    modules.mkdir(parents=True)
    for name in STATE_MODULES:
        (modules / f"{name}.py").symlink_to(Path(salt.modules.__file__).with_name(f"{name}.py"))
    config = tuning | {"module_dirs": [str(master.root / "modules")]}
    with master, Minion(master, "manager", config) as minion:

        def registered() -> bool:
            return len(master.client.gather_minions("T@dummy", "compound")) == count

        wait_until(registered, what="the resources to be registered")
        ping, states = (Job("T@dummy", count, states, compound=True) for states in (False, True))
        return compare(master, ping, states, lambda: family(minion.pid), rounds=1)


def proxies(count: int, command: str, tuning: dict[str, Any] = TUNED) -> dict[str, Any]:
    master = Master(config={"auto_accept": True})
    Workload(master, DUMMY)
    master.write_pillar("options.sls", json.dumps({"options": OPTIONS, "proxy": {"proxytype": "dummy"}}))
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
        ping, states = Job("esx*", count), Job("esx*", count, states=True)
        return compare(master, ping, states, lambda: family(*(daemon.pid for daemon in daemons)), rounds=1)


def pyvmomi_loop(vcenter: Simulator, count: int) -> float:
    """Seconds to read the workload's options from each host in turn, in one session and with no Salt.

    It asks once for each state, as saltext.vmware does.
    """
    keys, began = [*OPTIONS, OWN], time.perf_counter()
    managers = (host.configManager.advancedOption for host in vcenter.all(vim.HostSystem).values())
    found = [manager.QueryOptions(key)[0].key for manager in managers for key in keys]
    assert found == keys * count
    return time.perf_counter() - began
