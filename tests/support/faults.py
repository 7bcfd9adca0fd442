"""Several simulated vCenters under one master, and the check that the engine agrees with each."""

import contextlib
import json
import os
import re
import signal
import socket
import sqlite3
import threading
import time
from pathlib import Path
from typing import NamedTuple

from pyVmomi import VmomiSupport, vim

from saltext.halosphere.demo.lab import Master, wait_until
from support.baseline import sls
from support.jobs import accepted
from support.vsphere import Simulator, wait

#: The baseline has one setting that the sweep reads, and one that only vCenter's updates can bring.
OPTION, WANTED, UNLOCKED = "Power.PerfBias", 17, "disabled"
BASELINE = {
    OPTION: ("vmware_esxi.advanced_config_present", {"value": WANTED}),
    "lockdown": ("vmware_esxi.lockdown_mode", {"mode": UNLOCKED}),
}
#: Text that only the requests for the pages of a load hold.
LOAD = "<maxWaitSeconds>0<"
#: With two objects a page, a load of two hosts takes this many.
PAGES = 8
CLUSTERS = ["cluster01", "cluster02"]
VERDICTS = {"drift": "drifted", "compliant": "compliant", "unknown": "unknown"}


class Host(NamedTuple):
    """A host as the simulator has it. `wrong` holds each value that differs from the baseline."""

    moid: str
    options: str
    access: str
    cluster: str
    status: str
    wrong: dict


class Site:
    """One vCenter. Each change notes the event that it calls for, and `settle` holds the engine to them."""

    def __init__(self, estate, name, vc):
        self.estate, self.name, self.vc = estate, name, vc
        self.clusters = {cluster._moId: name for name, cluster in vc.all(vim.ClusterComputeResource).items()}
        self.hosts = self._read()
        #: Hosts with a change that vCenter has not pushed, and that the sweep has yet to find.
        self.unswept = set()
        self._due, self._removed, self._held = set(), set(), self._holding()
        self._read_to, self._serials, self._told = 0, {}, {}

    def _bind(self, kind, moid):
        return kind(moid, self.vc.si._stub)

    def _host(self, id_):
        return self._bind(vim.HostSystem, self.hosts[id_].moid)

    def _cluster(self, name):
        (moid,) = (moid for moid, known in self.clusters.items() if known == name)
        return self._bind(vim.ClusterComputeResource, moid)

    def set_option(self, id_, value):
        option = vim.option.OptionValue(key=OPTION, value=VmomiSupport.long(value))
        self._bind(vim.option.OptionManager, self.hosts[id_].options).UpdateOptions([option])

    def set_on_host(self, id_, value):
        self.vc.hold(id_)
        self.set_option(id_, value)
        self.unswept.add(id_)

    def lock(self, id_, mode="normal"):
        self._bind(vim.host.HostAccessManager, self.hosts[id_].access).ChangeLockdownMode(
            f"lockdown{mode.title()}"
        )

    def add(self, label):
        id_ = f"esx-{label}.{self.name}.test"
        self.vc.add_host(id_, self._cluster(CLUSTERS[0]))
        self._due.add((id_, "added"))
        return id_

    def remove(self, id_):
        wait(self._host(id_).Destroy())
        self._removed.add(id_)
        self._due.add((id_, "removed"))

    def rename(self, id_, label):
        new = f"esx-{label}.{self.name}.test"
        self.vc.rename(self._host(id_), new)
        self._held |= {new} if id_ in self._held else set()
        self._due.add((new, "renamed"))

    def move(self, id_):
        (other,) = set(CLUSTERS) - {self.hosts[id_].cluster}
        wait(self._cluster(other).MoveInto([self._host(id_)]))
        self._due.add((id_, "moved"))

    def connect(self, id_, connected):
        host = self._host(id_)
        wait(host.Reconnect() if connected else host.Disconnect())
        self._due.add((id_, "connected" if connected else "disconnected"))

    def reload(self, fault=None, matching=LOAD, after=0, times=1):
        """Ends the engine's session, and returns once the new load has met the fault."""
        self.vc.inject(fault, times if fault else 0, matching, after)
        self.vc.expire_sessions()
        self.meet()

    def meet(self):
        def met():
            stats = self.vc.stats()
            return stats["faults_left"] == 0 and stats["views"] > 0

        wait_until(met, what=f"the engine to meet a fault in {self.name}")

    def health(self):
        return self.estate.ask("status").get("vcenters", {}).get(self.name, {})

    def wait_down(self, reason):
        wait_until(lambda: reason in (self.health().get("error") or ""), what=f"{self.name}: {reason}")

    def wait_error(self, reason):
        """From the log, since `status` keeps only the last error."""

        def logged():
            lines = self.estate.master.log().splitlines()
            return any(reason in line and re.search(rf"vCenter {self.name}\b", line) for line in lines)

        wait_until(logged, what=f"{self.name}: {reason}")

    def wait_tidy(self):
        """Waits until the engine has one session, one view and one collector there, which is all it needs."""
        self.vc.disconnect()
        _wait_for_none(
            lambda: {
                key: count
                for key, count in self.vc.stats().items()
                if key in ("soap_sessions", "views", "collectors") and count != 1
            },
            f"{self.name} to hold one of each",
        )

    def settle(self, *, swept=True):
        """Waits until the engine's objects, keys, verdicts, values and events match the simulator.

        Fails at once on a `removed` or a `compliant` that has been untrue since the last call. Without
        `swept`, it does not wait for what only the sweep can find.
        """
        self.hosts = self._read()
        self._held |= self._holding()
        _wait_for_none(lambda: self._complaints(swept), f"the engine to agree with {self.name}")
        self._removed, self._held = set(), self._holding() | (self._held & self.unswept)

    def ids(self):
        """The cluster of each id."""
        clusters = {f"cluster.{self.name}.{name}": name for name in CLUSTERS}
        return clusters | {id_: host.cluster for id_, host in self.hosts.items()}

    def _holding(self):
        return {id_ for id_, host in self.hosts.items() if host.status == "compliant"}

    def _read(self):
        query = vim.PropertyCollector
        managers = ["configManager.advancedOption", "configManager.hostAccessManager"]
        paths = ["name", "parent", "runtime.connectionState", "config.lockdownMode", *managers]
        step = [query.TraversalSpec(type=vim.ComputeResource, path="host")]
        starts = [query.ObjectSpec(obj=self._cluster(name), skip=True, selectSet=step) for name in CLUSTERS]
        spec = query.FilterSpec(
            objectSet=starts, propSet=[query.PropertySpec(type=vim.HostSystem, pathSet=paths)]
        )
        hosts = {}
        for found in self._bind(query, "propertyCollector").RetrieveContents([spec]):
            has = {item.name: item.val for item in found.propSet}
            options, access = (has[manager] for manager in managers)
            status, wrong = "unknown", {}
            if has["runtime.connectionState"] == "connected":
                mode = has["config.lockdownMode"].removeprefix("lockdown").lower()
                values = {
                    OPTION: (options.QueryOptions(OPTION)[0].value, WANTED),
                    "lockdown": (mode, UNLOCKED),
                }
                wrong = {key: value for key, (value, wanted) in values.items() if value != wanted}
                status = "drifted" if wrong else "compliant"
            cluster = self.clusters[has["parent"]._moId]
            hosts[has["name"]] = Host(found.obj._moId, options._moId, access._moId, cluster, status, wrong)
        return hosts

    def _complaints(self, swept):
        rows = self.estate.ask("report").get("objects", [])
        rows = {row["id"]: row for row in rows if row["vcenter"] == self.name}
        self._take_events()
        if (clusters := {id_: row["cluster"] for id_, row in rows.items()}) != self.ids():
            return {"objects": clusters, "expected": self.ids()}
        complaints = {f"{id_}/{what}": "no such event" for id_, what in self._due}
        if (keys := {id_ for id_ in accepted(self.estate.master) if f".{self.name}." in id_}) != rows.keys():
            complaints["keys"] = keys
        for id_, host in self.hosts.items():
            states = [state for state in rows[id_]["states"] if state["status"] == "drifted"]
            wrong = {state["state_id"]: _plain(state["actual"]) for state in states}
            told = self._told.get(self._serials.get(id_), "compliant")
            if (rows[id_]["status"], told) == (host.status,) * 2 and (
                wrong == host.wrong or told == "unknown"
            ):
                self.unswept.discard(id_)
            elif swept or id_ not in self.unswept:
                complaints[id_] = {"engine": rows[id_], "last event": told, "simulator": host}
        return complaints

    def _take_events(self):
        for sequence, serial, tag in self.estate.stored_events(self.name, self._read_to):
            self._read_to = sequence
            *_, id_, what = tag.split("/")
            assert what != "removed" or id_ in self._removed, f"a false {tag}"
            assert what != "compliant" or id_ in self._held, f"a false {tag}"
            self._due.discard((id_, what))
            self._serials[id_] = serial
            if what in VERDICTS:
                self._told[serial] = VERDICTS[what]


def _plain(actual):
    return actual["mode"] if isinstance(actual, dict) else actual


def _wait_for_none(complaints, what):
    last = []
    try:
        wait_until(lambda: last.append(complaints()) or not last[-1], what=what)
    except TimeoutError as error:
        raise TimeoutError(f"{error}\n{last[-1]}") from None


class Estate:
    def __init__(self, master):
        self.master, self.sites = master, {}
        self._asking, self._answers = threading.Lock(), {}

    def ask(self, command):
        """The engine's answer, or nothing while it is away. Threads that ask at once share one."""
        asked = time.monotonic()
        with self._asking:
            if self._answers.get(command, (0, None))[0] < asked:
                time.sleep(0.05)
                self._answers[command] = time.monotonic(), self._exchange(command)
            return self._answers[command][1]

    def _exchange(self, command):
        with contextlib.suppress(OSError, ValueError), socket.socket(socket.AF_UNIX) as control:
            control.connect(f"{self.master.config['sock_dir']}/halosphere/control.sock")
            control.sendall(json.dumps({"command": command, "args": {}}).encode() + b"\n")
            with control.makefile("rb") as answer:
                return json.loads(answer.readline())["ok"]
        return {}

    def stored_events(self, vcenter, after):
        """From the store, which unlike a listener misses nothing while the master restarts."""
        path = Path(self.master.config["pki_dir"], "halosphere", "halosphere.db")
        query = """SELECT sequence, object, tag FROM events
            WHERE sequence > ? AND object IS NOT NULL AND json_extract(data, '$.vcenter') = ? ORDER BY 1"""
        with contextlib.closing(sqlite3.connect(f"file:{path}?mode=ro", uri=True, timeout=60)) as store:
            return store.execute(query, (after, vcenter)).fetchall()

    def engine_pid(self):
        return wait_until(lambda: self.ask("status").get("pid"), what="the engine")

    @contextlib.contextmanager
    def engine_killed(self):
        """The engine sees nothing of what the block does, and another has started after it."""
        pid = self.engine_pid()
        os.kill(pid, signal.SIGSTOP)
        try:
            yield
        finally:
            os.kill(pid, signal.SIGKILL)
        wait_until(lambda: self.engine_pid() != pid, what="a new engine")


@contextlib.contextmanager
def start(binary, vcenters, engine, config=None):
    """`vcenters` has the options of each, by name. `auditor` among them picks the read-only account."""
    with contextlib.ExitStack() as stack:
        entries, simulators = {}, {}
        for name, options in vcenters.items():
            shape = ["--clusters", 2, "--hosts", 2, "--vms", 0, "--domain", f"{name}.test"]
            vc = simulators[name] = stack.enter_context(Simulator(binary, *shape))
            vc.page(2)
            options = dict(options)
            user = vc.read_only_user if options.pop("auditor", False) else vc.user
            entries[name] = vc.config(user=user, **options)
        master = Master(
            {"vcenters": entries, "kinds": ["cluster", "esxi"], "flap_limit": 1000, **engine}, config
        )
        master.write_state("top.sls", "base: {'esx*': [baseline]}")
        master.write_state("baseline.sls", sls(BASELINE))
        stack.enter_context(master).wait_ready()
        estate = Estate(master)
        estate.sites = {name: Site(estate, name, vc) for name, vc in simulators.items()}
        # The engine is ready even if a vCenter's first load ran out of time.
        for site in estate.sites.values():
            site.settle()
        yield estate
