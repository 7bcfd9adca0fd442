"""Several simulated vCenters under one master, each with hosts whose baseline is one option."""

import contextlib
import dataclasses
import os
import signal

from saltext.halosphere.demo.lab import Events, Master, wait_until
from support.baseline import sls
from support.jobs import host, status
from support.vsphere import Simulator

OPTION, WANTED = "Power.PerfBias", 17
FAULTS = ["unavailable", "drop", "hang", "cut", "malformed"]
HOSTS = 2


@dataclasses.dataclass
class Estate:
    master: Master
    vcenters: dict[str, Simulator]
    events: Events

    def hosts(self, name):
        return [host(number, f"{name}.test") for number in range(1, HOSTS + 1)]

    def judged(self, id_):
        """What the engine holds of the option on that host."""
        ret = self.master.cmd([id_], "drift.status", (), {}, tgt_type="list")[id_]["ret"]
        return [state["status"] for state in ret["states"]] if isinstance(ret, dict) else ret

    def agree(self, name):
        """Waits until the engine's verdict on each host is what the simulator's value calls for."""
        for id_ in self.hosts(name):
            due = "compliant" if self.vcenters[name].get_option(id_, OPTION) == WANTED else "drifted"
            wait_until(lambda id_=id_, due=due: self.judged(id_) == [due], what=f"{id_} to be {due}")

    def wait_tidy(self, name):
        """Waits until the engine has one session and one view there, which is all that it needs."""
        vc = self.vcenters[name]
        vc.disconnect()
        wait_until(
            lambda: [vc.stats()[key] for key in ("soap_sessions", "views")] == [1, 1],
            what=f"one session and one view in {name}",
        )

    @contextlib.contextmanager
    def engine_killed(self):
        """The engine sees nothing of what the block does, and is back after it."""
        pid = status(self.master)["pid"]
        os.kill(pid, signal.SIGSTOP)
        try:
            yield
        finally:
            os.kill(pid, signal.SIGKILL)
        wait_until(lambda: self.master.wait_ready()["pid"] != pid, what="a new engine")


@contextlib.contextmanager
def start(binary, count):
    with contextlib.ExitStack() as stack:
        shape = ["--clusters", 1, "--hosts", HOSTS, "--vms", 0]
        names = [f"vc{number}" for number in range(1, count + 1)]
        vcenters = {
            name: stack.enter_context(Simulator(binary, *shape, "--domain", f"{name}.test")) for name in names
        }
        entries = {name: vc.config(timeout=5) for name, vc in vcenters.items()}
        master = Master({"vcenters": entries, "kinds": ["esxi"], "flap_limit": 1000})
        master.write_state("top.sls", "base: {'esx*': [baseline]}")
        state = ("vmware_esxi.advanced_config_present", {"value": WANTED})
        master.write_state("baseline.sls", sls({OPTION: state}))
        stack.enter_context(master).wait_ready()
        yield Estate(master, vcenters, stack.enter_context(master.events()))
