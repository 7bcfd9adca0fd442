"""Halosphere on a real master, over a simulated vCenter."""

import os
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from typing import Any

import psutil
from salt.exceptions import SaltRunnerError

import workload
from jobs import TIMEOUT, Job, Outcome, WrongAnswerError, expect, timed
from saltext.halosphere import control
from saltext.halosphere.demo.lab import Master, wait_until
from saltext.halosphere.demo.processes import environment
from usage import cpu, family
from vcenter import DRIFTED, KINDS, VCenter, is_drifted, vcenters
from workload import Workload

Figures = dict[str, Any]
Parties = dict[str, list[psutil.Process]]
#: Seconds. The largest estate takes minutes to load.
LONGEST = 1800
#: Seconds for which an engine may rest with work undone, before that counts as a wrong answer.
LONGEST_PAUSE = 40
#: The share of a core below which the engine counts as having no work left.
RESTING = 0.2
#: Puts off what the engine does by the clock, so that none of it falls into another figure.
QUIET = {"sweep_interval": "30d", "tags_interval": "30d", "pillar_interval": "30d", "backfill": False}
DRY_RUN = ("state.apply", "test=True")


@dataclass
class Estate:
    master: Master
    vcenter: VCenter
    workload: Workload

    @property
    def hosts(self) -> list[str]:
        return self.vcenter.hosts

    @property
    def options(self) -> dict[str, Any]:
        """The engine's block. A change takes effect at the next `start`."""
        block: dict[str, Any] = self.master.config["engines"][0]["halosphere"]
        return block

    def status(self) -> dict[str, Any]:
        with suppress(SaltRunnerError):
            return dict(control.ask(self.master.config, "status"))
        return {}

    def start(self) -> Figures:
        """Starts the master afresh. Gives the seconds to `ready` and to the last verdict, and CPU seconds."""
        self.master.stop()
        # The other parties' processes are new.
        before = _used({"simulator": family(self.vcenter.simulator.process.pid)})
        began = time.perf_counter()
        self.master.start(wait=False)
        times = self.wait_judged(began)
        spent = {name: after - before.get(name, 0) for name, after in _used(self._parties()).items()}
        return times | {"seconds": times["judged"], "cpu": spent}

    def wait_judged(self, began: float) -> Figures:
        """An object is `unknown` until all its settings have been read, and only then can be `compliant`."""
        wanted = self.vcenter.compliant
        self.wait_status(lambda status: status["ready"], "to be ready")
        ready = time.perf_counter() - began
        self.wait_status(
            lambda status: status["compliance"].get("compliant", 0) >= len(wanted), "to judge all"
        )
        judged = time.perf_counter() - began
        self.settle()
        rows = control.ask(self.master.config, "inventory")
        found = {row["id"]: row["status"] == "compliant" for row in rows if row["kind"] in ("esxi", "vm")}
        everyone = [*self.hosts, *map(self.vcenter.vm_id, self.vcenter.vms)]
        expect(found, {id_: id_ in wanted for id_ in everyone}, "whether each object is compliant")
        return {"ready": ready, "judged": judged}

    def wait_status(self, holds: Callable[[dict[str, Any]], object], what: str) -> None:
        """`status` counts every object, so it is asked less often when that takes long."""
        began = last_work = time.perf_counter()
        used = 0.0
        while True:
            asked, status = time.perf_counter(), self.status()
            if status and holds(status):
                return
            now = time.perf_counter()
            time.sleep(min(max(0.05, (now - asked) * 15), 1.0))
            if now - last_work > LONGEST_PAUSE or now - began > LONGEST:
                before, used, last_work = used, cpu(family(self.master.pid)), now
                if used - before < LONGEST_PAUSE * RESTING or now - began > LONGEST:
                    raise WrongAnswerError(f"The engine failed {what}: {status}\n{self.master.log()[-2000:]}")

    @property
    def engine(self) -> psutil.Process:
        """The Rust process."""
        return psutil.Process(wait_until(self.status, what="the engine's status")["pid"])

    def processes(self) -> list[psutil.Process]:
        """All of ours: the supervisor, the Rust process, the bridge and the compilers."""
        return family(self.engine.ppid())

    def median(self, work: Callable[[], float], rounds: int) -> Figures:
        """The profile of the middle run."""
        return sorted((self.profile(work) for _ in range(rounds)), key=lambda it: it["seconds"])[rounds // 2]

    def time(self, work: Callable[[], int], rounds: int) -> Figures:
        """`work` gives the number of hosts for which its answer was right, which must be all."""
        return self.median(lambda: timed(work, len(self.hosts)), rounds)

    def rest(self, seconds: float) -> Figures:
        """The profile of doing nothing."""

        def wait() -> float:
            time.sleep(seconds)
            return seconds

        return self.profile(wait)

    def profile(self, work: Callable[[], float]) -> Figures:
        """The seconds that `work` says it took, each party's CPU seconds, and the calls to vCenter."""
        self.settle()
        parties = self._parties()
        self.vcenter.simulator.reset_stats()
        before, took = _used(parties), work()
        spent = {name: after - before[name] for name, after in _used(parties).items()}
        return {"seconds": took, "cpu": spent, "calls": self.vcenter.calls()}

    def _parties(self) -> Parties:
        engine, ours = self.engine, self.processes()
        compilers = [process for process in ours if process.nice() > engine.nice()]
        return {
            "Rust": [engine],
            "compilers": compilers,
            "bridge": [process for process in ours if process not in (engine, *compilers)],
            "master": [process for process in family(self.master.pid) if process not in ours],
            "simulator": family(self.vcenter.simulator.process.pid),
        }

    def settle(self) -> None:
        """Waits out what the last piece of work left to do, so that the next is timed alone."""
        processes = self.processes()

        def rests() -> bool:
            before = cpu(processes)
            time.sleep(0.5)
            return cpu(processes) - before < 0.5 * RESTING

        wait_until(rests, LONGEST, what="the engine to rest")

    @property
    def ping(self) -> Job:
        return Job("esx*", dict.fromkeys(self.hosts, True))

    def dry_run(self, *more: str) -> Job:
        """Each host must answer as its model does, and a drifted one with its drift besides."""
        models = self.vcenter.models
        function, *arguments = (*DRY_RUN, *more)
        returns = self.master.client.cmd(models, function, arguments, tgt_type="list", timeout=TIMEOUT)
        outcomes = {id_: Outcome.of(returns.get(id_)) for id_ in models}
        newest = outcomes[models[0]]
        if (
            newest.failing
            or newest.changing
            or not all(0 < it.total == newest.total for it in outcomes.values())
        ):
            raise WrongAnswerError(f"The models do not hold their states: {outcomes}")
        wanted = {
            id_: outcomes[self.vcenter.model_of(number)]._replace(
                changing=outcomes[self.vcenter.model_of(number)].changing
                | (DRIFTED if is_drifted(number) else set())
            )
            for number, id_ in enumerate(self.hosts, 1)
        }
        return Job("esx*", wanted, (*DRY_RUN, *more))

    def run(self, name: str, *args: str) -> str:
        """What one of the master's programs prints."""
        return printed(self.master, name, *args)


def _used(parties: Parties) -> dict[str, float]:
    # A `LocalClient` runs in this process, and `salt` in a child.
    return {"client": sum(os.times()[:4])} | {name: cpu(each) for name, each in parties.items()}


def printed(master: Master, name: str, *args: str) -> str:
    command = [master.program(name), "-c", str(master.config_dir), *args]
    return subprocess.run(command, env=environment(), capture_output=True, text=True).stdout


@contextmanager
def unstarted(
    vcenter: VCenter,
    files: Workload | None = None,
    new_master: Callable[[dict[str, Any]], Master] = Master,
    **options: Any,
) -> Iterator[Estate]:
    """A new master, by default with the shipped workload. `options` go in the engine's block."""
    files = files or workload.shipped(vcenter.hosts)
    block = {"vcenters": {vcenter.name: vcenter.simulator.config()}, "kinds": KINDS} | QUIET | options
    with closing(new_master(block)) as master:
        files.write(master)
        yield Estate(master, vcenter, files)


@contextmanager
def estate(hosts: int, *, vms: int = 0, **options: Any) -> Iterator[Estate]:
    """A vCenter and a master, at rest and with every object judged."""
    with vcenters(hosts, vms) as [vcenter], unstarted(vcenter, **options) as ours:
        ours.start()
        yield ours
