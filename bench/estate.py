"""Halosphere on a real master, over a simulated vCenter."""

import os
import statistics
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from typing import Any

import psutil
from salt.exceptions import SaltRunnerError

from jobs import Job, Times, WrongAnswerError
from saltext.halosphere import binary, control
from saltext.halosphere.demo.lab import Master, wait_until
from saltext.halosphere.demo.processes import environment
from support.vsphere import Simulator
from usage import cpu, family
from workload import Workload, host_ids

HOSTS_PER_CLUSTER = 32
#: Seconds. The largest estate takes minutes to load.
LONGEST_START = 1800
#: The share of a core below which the engine counts as having no work left.
RESTING = 0.1


@dataclass
class Estate:
    master: Master
    vcenter: Simulator
    workload: Workload
    hosts: int
    #: Seconds from starting `salt-master` to `ready`.
    start: float = 0.0
    #: What one host returns for the workload while all its states hold.
    answer: dict[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self._engines = self.master.config["engines"]

    def set_engine(self, on: bool) -> None:
        """Restarts the master if that changes anything. The keys stay."""
        if on != bool(self.master.config["engines"]):
            self.master.config["engines"] = self._engines if on else []
            self.master.restart()
            if on:
                self.wait_ready()
                self.settle()

    def status(self) -> dict[str, Any]:
        with suppress(SaltRunnerError):
            return dict(control.ask(self.master.config, "status"))
        return {}

    def wait_ready(self) -> None:
        """`status` counts every object, so it is asked less often when that takes long."""

        def ready() -> bool:
            began = time.perf_counter()
            if self.status().get("ready"):
                return True
            time.sleep(min(2.0, (time.perf_counter() - began) * 10))
            return False

        wait_until(ready, LONGEST_START, what="the engine to be ready")

    @property
    def engine(self) -> psutil.Process:
        """The Rust process."""
        return psutil.Process(self.status()["pid"])

    def processes(self) -> list[psutil.Process]:
        """All of ours: the supervisor, the Rust process, the bridge and the compilers."""
        return family(self.engine.ppid())

    def profile(self, work: Callable[[], float]) -> Times:
        """The seconds that `work` says it took, and the CPU seconds of each party meanwhile."""
        engine, ours = self.engine, self.processes()
        compilers = [process for process in ours if process.nice() > engine.nice()]
        parties = {
            "Rust": [engine],
            "compilers": compilers,
            "bridge": [process for process in ours if process not in (engine, *compilers)],
            "master": [process for process in family(self.master.pid) if process not in ours],
            "simulator": family(self.vcenter.process.pid),
        }

        def used() -> Times:
            # A `LocalClient` runs in this process, and `salt` in a child.
            return {"client": sum(os.times()[:4])} | {name: cpu(each) for name, each in parties.items()}

        before, took = used(), work()
        return {"seconds": took} | {name: after - before[name] for name, after in used().items()}

    def load(self, seconds: float) -> float:
        """The share of one core that our processes use over that time."""
        processes = self.processes()
        before = cpu(processes)
        time.sleep(seconds)
        return (cpu(processes) - before) / seconds

    def settle(self) -> None:
        """Waits out what the last job left to do, so that the next is timed alone."""
        wait_until(lambda: self.load(0.5) < RESTING, LONGEST_START, what="the engine to rest")

    @property
    def ping(self) -> Job:
        return Job("esx*", self.hosts)

    @property
    def states(self) -> Job:
        return Job("esx*", self.hosts, states=True, witness=self.workload.own_state)

    def run(self, name: str, *args: str) -> str:
        """What one of the master's programs prints."""
        command = [self.master.program(name), "-c", str(self.master.config_dir), *args]
        return subprocess.run(command, env=environment(), capture_output=True, text=True).stdout

    def time_answer(
        self, work: Callable[[], int], rounds: int, counts: Callable[[str], bool]
    ) -> tuple[float, int]:
        """The median seconds, and the most calls to vCenter among those that `counts` picks.

        `work` gives the number of hosts for which its answer was right, which must be all.
        """
        taken, calls = [], 0
        for _ in range(rounds):
            self.settle()
            self.vcenter.reset_stats()
            began, found = time.perf_counter(), work()
            taken.append(time.perf_counter() - began)
            if found != self.hosts:
                raise WrongAnswerError(f"{work.__name__} was right for {found} of {self.hosts} hosts")
            made = self.vcenter.stats()["calls"]
            calls = max(calls, sum(count for name, count in made.items() if counts(name)))
        return statistics.median(taken), calls

    def time_ping(self, rounds: int) -> Times:
        return self.ping.time(self.master, rounds, self.settle)

    def time_states(self, rounds: int) -> Times:
        """Each run comes straight after an edit of the SLS."""
        [one] = host_ids(1)
        self.answer = self.master.cmd(one, "state.apply", ["host", "test=True"])[one]["ret"]
        return self.states.time(self.master, rounds, lambda: (self.settle(), self.workload.edit()))


@contextmanager
def estate(hosts: int, *, vms: int = 0, latency_ms: int = 0, **options: Any) -> Iterator[Estate]:
    shape = ["--hosts", hosts, "--clusters", -(-hosts // HOSTS_PER_CLUSTER), "--vms", vms]
    with Simulator(binary.find(), *shape, "--latency-ms", latency_ms) as vcenter:
        kinds = ["vcenter", "datacenter", "cluster", "esxi", *(["vm"] if vms else [])]
        master = Master({"vcenters": {"vc1": vcenter.config()}, "kinds": kinds} | options)
        found, began = Estate(master, vcenter, Workload(master), hosts), time.perf_counter()
        with master:
            found.wait_ready()
            found.start = time.perf_counter() - began
            found.settle()
            yield found
