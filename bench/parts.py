"""The parts of the benchmark. Each starts what it needs, and returns its figures."""

import json
import statistics
import subprocess
import time
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import psutil

import peers
import planning
import querying
from drift import Probe
from estate import Estate, estate
from floor import canned
from jobs import Job, WrongAnswerError
from saltext.halosphere.demo.lab import Minion, wait_until
from saltext.halosphere.demo.processes import environment
from usage import cpu, peak_pss, peak_rss, pss
from workload import host_ids

Figures = dict[str, Any]
LATENCY_MS = 20


@dataclass(frozen=True)
class Sizes:
    few: int = 100
    tenth: int = 250
    many: int = 1000
    most: int = 2500
    vms: int = 40_000
    max_targets: int = 3000
    rounds: int = 3
    #: Single changes, at rest and again under load; and pings of the real minion in a round.
    samples: int = 300
    pings: int = 20
    idle_seconds: int = 60
    #: Whether the floor is measured at every size, for the plot, and not only at `many`.
    floors: bool = True
    proxy: str = ""


TINY = Sizes(2, 2, 4, 6, vms=8, max_targets=12, rounds=1, samples=2, pings=1, idle_seconds=1, floors=False)


def _cost(ours: Estate, rounds: int) -> Figures:
    """What is measured at every size."""
    figures = {"hosts": ours.hosts, "start": ours.start}
    return figures | {"ping": ours.time_ping(rounds), "states": ours.time_states(rounds)}


def _profiles(ours: Estate) -> Figures:
    profiles = {}
    for name, job in (("ping", ours.ping), ("states", ours.states)):
        for way, run in (("cli", job.through_cli), ("client", job.through_client)):
            ours.settle()
            if job.states:
                ours.workload.edit()
            profiles[f"{name} {way}"] = ours.profile(partial(run, ours.master))
    return {"profiles": profiles}


def _memory(ours: Estate) -> Figures:
    return {"rust": peak_rss(ours.engine.pid), "pss": pss(ours.processes())}


def few(sizes: Sizes) -> Figures:
    with estate(sizes.few) as ours:
        jobs = (ours.ping, ours.states)
        peak = peak_pss(ours.processes, lambda: [job.through_client(ours.master) for job in jobs])
        figures = _cost(ours, sizes.rounds) | _memory(ours)
        return figures | {
            "pss": max(peak, figures["pss"]),
            "floor": sizes.floors and _floor(ours, sizes.rounds),
        }


def resources(sizes: Sizes) -> Figures:
    return peers.resources(sizes.few)


def forks(sizes: Sizes) -> Figures:
    """Resources with a process for each job, which is Salt's default."""
    return peers.resources(sizes.few, peers.TUNED | {"multiprocessing": True})


def proxies(sizes: Sizes) -> Figures:
    return peers.proxies(sizes.few, sizes.proxy)


def tenth(sizes: Sizes) -> Figures:
    with estate(sizes.tenth) as ours:
        return (
            _cost(ours, sizes.rounds) | _memory(ours) | {"floor": sizes.floors and _floor(ours, sizes.rounds)}
        )


def many(sizes: Sizes) -> Figures:
    with estate(sizes.many, backfill=False) as ours:
        figures = _cost(ours, sizes.rounds) | _profiles(ours)
        ours.settle()
        probe = Probe(ours.master, ours.vcenter, host_ids(ours.hosts))
        figures["at_once"] = ours.profile(partial(probe.at_once, ours.hosts, ours.engine.pid))
        ours.settle()
        figures |= _memory(ours) | {"restart": _restart(ours)} | _minion_pings(ours, sizes)
        return figures | {"floor": _floor(ours, sizes.rounds)}


def latency(sizes: Sizes) -> Figures:
    with estate(sizes.many, latency_ms=LATENCY_MS) as ours:
        figures = {"hosts": ours.hosts, "states": ours.time_states(1)}
        ours.master.stop()
        return figures | {"loop": peers.pyvmomi_loop(ours.vcenter, ours.hosts)}


def most(sizes: Sizes) -> Figures:
    with estate(sizes.most, sweep_interval="30d") as ours:
        figures = _cost(ours, sizes.rounds) | _profiles(ours)
        ours.settle()
        figures |= _memory(ours) | {"idle": ours.profile(partial(_rest, sizes.idle_seconds))}
        probe = Probe(ours.master, ours.vcenter, host_ids(2 * sizes.samples))
        figures["drift"] = _percentiles(probe.one_by_one(sizes.samples))
        figures["drift_in_run"] = _percentiles(_during_a_run(ours, probe, sizes.samples))
        return figures | {"floor": sizes.floors and _floor(ours, 1)}


def vms(sizes: Sizes) -> Figures:
    with estate(sizes.most, vms=sizes.vms, max_targets=sizes.max_targets) as ours:
        figures = {"hosts": ours.hosts, "start": ours.start, "ping": ours.time_ping(1)}
        began = time.perf_counter()
        report = json.loads(ours.master.halosphere("report", "--format", "json").stdout)
        figures["report"] = time.perf_counter() - began
        judged = [row for row in report["objects"] if row["kind"] == "vm" and row["status"] == "compliant"]
        figures |= {"vms": sizes.vms, "reported": len(judged), "targets": ours.status()["targets"]}
        return figures | {"sweep": _sweep(ours, sizes.idle_seconds)} | _memory(ours)


def plan(sizes: Sizes) -> Figures:
    with estate(sizes.many, sweep_interval="30d") as ours:
        return planning.measure(ours, sizes.rounds)


def query(sizes: Sizes) -> Figures:
    with estate(sizes.most, sweep_interval="30d") as ours:
        return querying.measure(ours, sizes.rounds)


PARTS: dict[str, Callable[[Sizes], Figures]] = {
    part.__name__: part
    for part in (few, resources, forks, proxies, tenth, many, latency, most, vms, plan, query)
}


def _rest(seconds: float) -> float:
    time.sleep(seconds)
    return seconds


def _percentiles(delays: list[float]) -> Figures:
    ranked = sorted(delays)
    return {"median": statistics.median(ranked), "p99": ranked[len(ranked) * 99 // 100], "count": len(ranked)}


def _during_a_run(ours: Estate, probe: Probe, count: int) -> list[float]:
    ours.settle()
    ours.workload.edit()
    with subprocess.Popen(
        ours.states.command(ours.master), env=environment(), stdout=subprocess.DEVNULL
    ) as cli:
        wait_until(lambda: ours.status()["queues"]["jobs"] or cli.poll() is not None, what="the run to begin")
        return probe.one_by_one(count, going=lambda: cli.poll() is None)


def _floor(ours: Estate, rounds: int) -> Figures:
    """Leaves the master running with the same keys and no engine."""
    master = ours.master
    ours.set_engine(False)
    with canned(master, ours.answer) as listening:
        jobs = {"ping": ours.ping, "states": Job("esx*", ours.hosts, states=True)}
        return {name: job.time(master, rounds, listening.wait) for name, job in jobs.items()}


def _restart(ours: Estate) -> float:
    """Seconds from killing the Rust process until a host has answered a ping."""
    master, engine, one = ours.master, ours.engine, host_ids(1)[0]
    began = time.perf_counter()
    engine.kill()
    wait_until(lambda: not engine.is_running(), what="the engine to end")
    if master.client.cmd(one, "test.ping") != {one: True}:
        raise WrongAnswerError(f"{one} did not answer the first ping after a restart")
    took = time.perf_counter() - began
    ours.wait_ready()
    ours.settle()
    return took


def _minion_pings(ours: Estate, sizes: Sizes) -> Figures:
    """With and without the engine by turns, because a machine's speed wanders by more than the difference."""
    ping = Job("web1", 1)
    taken: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    for side in ("minion", "minion_alone") * sizes.rounds:
        ours.set_engine(side == "minion")
        with Minion(ours.master, "web1"):
            ping.through_client(ours.master)
            taken[side]["cli"] += [ping.through_cli(ours.master) for _ in range(-(-sizes.pings // 4))]
            taken[side]["client"] += [ping.through_client(ours.master) for _ in range(sizes.pings)]
    return {
        side: {way: statistics.median(each) for way, each in ways.items()} for side, ways in taken.items()
    }


def _sweep(ours: Estate, seconds: int) -> Figures:
    """What the engine asks of vCenter with no job running and the default `sweep_interval`."""
    ours.settle()
    simulator = psutil.Process(ours.vcenter.process.pid)
    ours.vcenter.reset_stats()
    before, received = cpu([simulator]), simulator.io_counters().write_chars
    load = ours.load(seconds)
    return {
        "calls": {name: count / seconds for name, count in ours.vcenter.stats()["calls"].items()},
        "bytes": (simulator.io_counters().write_chars - received) / seconds,
        "load": load,
        "simulator_load": (cpu([simulator]) - before) / seconds,
        "simulator_pss": pss([simulator]),
    }
