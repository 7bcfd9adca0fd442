"""A real master whose engine manages a simulated vCenter, and short ways to run states on it."""

import contextlib
import dataclasses

import yaml
from pyVmomi import vim

from saltext.halosphere.demo.lab import Events, Master, wait_until
from support.vsphere import Simulator, wait

KINDS = ["vcenter", "datacenter", "cluster", "esxi", "vm"]
VCENTER, DATACENTER = "vcenter.vc1", "datacenter.vc1.dc1"
CLUSTER, VM = "cluster.vc1.cluster01", "vm.vc1.vm0001"


def esx(number):
    return f"esx{number:04}.lab.test"


def change(old, new):
    return {"old": old, "new": new}


def sls(states):
    """The text of an SLS, from `{id: (function, arguments)}`."""
    body = {key: {fun: [{k: v} for k, v in args.items()]} for key, (fun, args) in states.items()}
    return yaml.safe_dump(body, sort_keys=False)


def by_id(returned):
    assert isinstance(returned, dict), returned
    return {state["__id__"]: state for state in returned.values()}


def reconfigure_cluster(cluster, **spec):
    wait(cluster.ReconfigureEx(vim.cluster.ConfigSpecEx(**spec), True))


def set_extra_config(vm, key, value):
    wait(vm.Reconfigure(vim.vm.ConfigSpec(extraConfig=[vim.option.OptionValue(key=key, value=value)])))


def keyed(items):
    return {item.key: item for item in items}


def values(options):
    return {option.key: option.value for option in options}


@dataclasses.dataclass
class Lab:
    master: Master
    vc: Simulator
    events: Events

    def job(self, target, fun, /, *args, **kwargs):
        return self.master.cmd([target], fun, args, kwargs, tgt_type="list")[target]

    def call(self, target, fun, /, *args, **kwargs):
        """The return of a job that must succeed."""
        job = self.job(target, fun, *args, **kwargs)
        assert job["retcode"] == 0, job
        return job["ret"]

    def single(self, target, fun, name="it", /, **kwargs):
        return by_id(self.job(target, "state.single", fun, name, **kwargs)["ret"])[name]

    def apply(self, target, text, /, **kwargs):
        """Runs an SLS that the top file does not name. Gives the results by ID."""
        self.master.write_state("once.sls", text)
        return by_id(self.job(target, "state.apply", "once", **kwargs)["ret"])

    @contextlib.contextmanager
    def writing(self, **expected):
        """Asserts which write methods are called, and how often. By default none."""
        self.vc.reset_stats()
        yield
        assert self.vc.stats()["writes"] == expected

    def wait_status(self, target, state_id, status):
        def reached():
            states = self.call(target, "drift.status")["states"]
            return any((state["state_id"], state["status"]) == (state_id, status) for state in states)

        wait_until(reached, 60, what=f"{state_id} to be {status} on {target}")

    def drift(self, target, state_id, cause):
        """The state's entry in the next event in which it newly drifts for that cause."""

        def entry(data):
            wanted = {"state_id": state_id, "cause": cause, "new": True}
            return next((state for state in data["states"] if wanted.items() <= state.items()), None)

        return entry(self.events.wait(f"vsphere/*/{target}/drift", entry, 60).data)


@contextlib.contextmanager
def start(vc, files, engine=None, config=None):
    """`files` are written under the master's root before it starts, as `states/top.sls` and so on."""
    block = {"vcenters": {"vc1": vc.config()}, "kinds": KINDS, "flap_limit": 1000}
    # The reads of a sweep would now and then fall into a test's count of calls.
    master = Master(block | {"sweep_interval": "30d"} | (engine or {}), config)
    for path, text in files.items():
        master.write(path, text)
    with master:
        master.wait_ready()
        yield Lab(master, vc, master.events())
