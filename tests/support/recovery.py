"""A real master whose engine can be killed again and again. Its vCenter is simulated."""

import contextlib
import dataclasses
import itertools
import shlex
import sqlite3
import time
from functools import cached_property

import psutil
import pytest
from pyVmomi import vim

from saltext.halosphere.demo.lab import Events, Master, wait_until
from support.jobs import accepted, host
from support.vsphere import Simulator

OPTION, WANTED = "Power.PerfBias", 17
HOSTS = [host(number) for number in range(1, 7)]
BASELINE = f"{OPTION}: {{vmware_esxi.advanced_config_present: [value: {WANTED}]}}\n"

# The engine as it is, but for the pause before a restart, which would grow to 30 s.
EAGER_ENGINE = """
    def start(**options):
        from saltext.halosphere import supervisor

        supervisor.LAST_DELAY = 0.1
        supervisor.Supervisor(dict(__opts__), options).run()
"""


@dataclasses.dataclass
class Lab:
    master: Master
    vc: Simulator
    events: Events

    @property
    def store(self):
        return self.master.root / "pki" / "halosphere" / "halosphere.db"

    def sql(self, statement):
        with contextlib.closing(sqlite3.connect(self.store, timeout=60, isolation_level=None)) as connection:
            return connection.execute(statement).fetchall()

    @cached_property
    def managers(self):
        return {id_: self.vc.options(id_) for id_ in HOSTS}

    def set(self, ids, value):
        for id_ in ids:
            self.managers[id_].UpdateOptions([vim.option.OptionValue(key=OPTION, value=self._type(value))])

    @cached_property
    def _type(self):
        return type(self.vc.get_option(HOSTS[0], OPTION))

    def drift(self, id_, value):
        """The data of the next event that shows this value."""
        shows = lambda data: any(state["actual"] == value for state in data["states"])  # noqa: E731
        return self.events.wait(f"vsphere/esxi/{id_}/drift", shows).data

    def wait_drifted(self):
        wait_until(lambda: self.master.wait_ready()["compliance"] == {"drifted": len(HOSTS)}, what="drift")

    def settle(self):
        """Puts every host right, and waits until the engine has said all that it has to say."""
        self.set(HOSTS, WANTED)

        def settled():
            status = self.master.wait_ready()
            return (status["compliance"], status["queues"]["events"]) == ({"compliant": len(HOSTS)}, 0)

        wait_until(settled, what="every host to be compliant")
        wait_until(lambda: self.sql("SELECT 1 FROM events WHERE NOT sent") == [], what="events to be sent")
        wait_until(lambda: accepted(self.master) >= set(HOSTS), what="every key")

    def publish(self, fun, *arg, tgt="esx*", **options):
        """Publishes a job with no wait for returns. Gives `{jid, minions}`."""
        return self.master.client.pub(tgt, fun, arg, timeout=60, **options)

    def run(self, fun, *arg, ids=HOSTS):
        """The returns of a job, heard on the recorded bus."""
        jid = self.publish(fun, *arg, tgt=ids, tgt_type="list")["jid"]
        return [self.events.wait(f"salt/job/{jid}/ret/{id_}").data["return"] for id_ in ids]

    def ping(self):
        """Waits until jobs arrive. One that is published while the bridge is away reaches nobody."""

        jids = set()

        def answered():
            returns = self.events.seen(
                "salt/job/*/ret/esx*", lambda data: data["jid"] in jids and data["return"]
            )
            if {data["id"] for _, data in returns} == set(HOSTS):
                return True
            jids.add(self.publish("test.ping")["jid"])
            time.sleep(0.1)

        wait_until(answered, what="every host to answer")

    @cached_property
    def supervisor(self):
        return psutil.Process(self.master.wait_ready()["pid"]).parent()

    def processes(self, role):
        """Those that are the `engine`, the `bridge` or a `compiler`, once there is one."""

        def role_of(child):
            with contextlib.suppress(psutil.Error):
                if command := child.cmdline():
                    is_nice = child.nice() > self.supervisor.nice()
                    return "engine" if command[-1] == "engine" else "compiler" if is_nice else "bridge"

        return wait_until(lambda: [c for c in self.supervisor.children() if role_of(c) == role], what=role)

    def kill(self, role):
        end(self.processes(role))

    @contextlib.contextmanager
    def suspended(self, role):
        processes = self.processes(role)
        for process in processes:
            process.suspend()
        try:
            yield
        finally:
            for process in processes:
                with contextlib.suppress(psutil.NoSuchProcess):
                    process.resume()

    @contextlib.contextmanager
    def engine_dead(self):
        """No engine runs during the block."""
        engine = self.processes("engine")
        self.supervisor.suspend()
        try:
            end(engine)
            yield
        finally:
            self.supervisor.resume()

    def start_master(self):
        self.master.start()
        self.events = self.master.events()
        self.__dict__.pop("supervisor", None)


def end(processes):
    def has_ended(process):
        try:
            return process.status() == psutil.STATUS_ZOMBIE and process.num_threads() == 1
        except psutil.NoSuchProcess:
            return True

    for process in processes:
        with contextlib.suppress(psutil.NoSuchProcess):
            process.kill()
    wait_until(lambda: all(map(has_ended, processes)), what="the process to end")


@contextlib.contextmanager
def start(binary):
    shape = ["--clusters", 1, "--hosts", len(HOSTS), "--vms", 0]
    with Simulator(binary, *shape) as vc, pytest.MonkeyPatch.context() as patch:
        options = {"kinds": ["esxi"], "flap_limit": 10_000, "backfill": False, "compile_timeout": 10}
        engines = [{"eager": {"vcenters": {"vc1": vc.config()}, **options}}]
        # The master rotates its key only once in a `loop_interval`.
        master = Master(None, {"engines": engines, "loop_interval": 3})
        master.config["engines_dirs"] = [str(master.write("engines/eager.py", EAGER_ENGINE).parent)]
        # With this signal ignored, a limit on file size fails a write as a full disk does.
        wrapper = master.write(
            "halosphere", f"#!/bin/sh\ntrap '' XFSZ\nexec {shlex.quote(str(binary))} \"$@\"\n"
        )
        wrapper.chmod(0o755)
        patch.setenv("HALOSPHERE_BINARY", str(wrapper))
        master.write_state("top.sls", "base: {'esx*': [baseline]}")
        master.write_state("baseline.sls", BASELINE)
        master.write_pillar("top.sls", "base: {'os:ESXi': [match: grain, hosts]}")
        master.write_pillar("hosts.sls", "protected: yes please")
        with master:
            yield Lab(master, vc, master.events())


def story(lab, id_):
    """What the bus has said of a host: the value of each drift, and the name of any other event.

    A repeat counts once, and must be the same event. On a slow machine a host can be unknown for a while.
    """
    lab.events.sync()
    first, told = {}, []
    for tag, data in lab.events.seen(f"vsphere/esxi/{id_}/*"):
        content = (tag, data | {"_stamp": None})
        assert first.setdefault(data["event_id"], content) == content
    for tag, data in first.values():
        what = tag.rpartition("/")[2]
        told.append((data["cause"], data["states"][0]["actual"]) if what == "drift" else what)
    assert {(event_id,) for event_id in first} <= set(lab.sql("SELECT event_id FROM events"))
    told = [what for what in told if what != "changed"]
    if "unknown" in told:
        known = ["compliant", *(what for what in told if what != "unknown")]
        return [what for what, _ in itertools.groupby(known)][1:]
    return told


def drifted_and_mended(*numbers):
    return [what for number in numbers for what in (("change", number), "compliant")]


def afresh(lab):
    """With every host compliant, and a recording of its own."""
    if not lab.master.running:
        lab.start_master()
    lab.settle()
    lab.events.close()
    lab.events = lab.master.events()
    return lab
