"""The parts of the benchmark. Each starts what it needs, and yields its figures by name as it gets them."""

import statistics
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import editing
import large as on_large
import peers
import planning
import querying
import release
import syndics as from_the_top
from drift import Probe
from estate import Estate, Figures, estate, unstarted
from floor import canned
from jobs import Job
from saltext.halosphere.demo.lab import wait_until
from vcenter import vcenters

Part = Iterator[tuple[str, Any]]
LATENCY_MS = 20


@dataclass(frozen=True)
class Sizes:
    #: Hosts.
    few: int = 20
    many: int = 1000
    most: int = 2500
    #: Of the largest estate.
    vms: int = 40_000
    max_targets: int = 3000
    rounds: int = 1
    #: Single changes, at rest and again under each load.
    samples: int = 200
    idle_seconds: int = 15
    proxy: str = ""
    release: Path | None = None


TINY = Sizes(few=2, many=6, most=6, vms=8, max_targets=12, samples=1, idle_seconds=1)


def few(sizes: Sizes) -> Part:
    """Our side of the comparisons with Salt's own ways, and what a sweep costs."""
    yield "hosts", sizes.few
    with estate(sizes.few) as ours:
        job, simulator = ours.dry_run(), ours.vcenter.simulator
        yield "ours", peers.compare(ours.master, ours.ping, job, ours.processes)
        simulator.control("latency", ms=LATENCY_MS)
        yield "latency", {"ms": LATENCY_MS, "seconds": job.through_client(ours.master)}
        yield "pyvmomi", peers.pyvmomi_loop(ours.vcenter)
        simulator.control("latency", ms=0)
        ours.options["sweep_interval"] = sizes.idle_seconds
        ours.start()
        yield "sweep", ours.rest(sizes.idle_seconds)


def resources(sizes: Sizes) -> Part:
    yield "peer", peers.resources(sizes.few)


def forks(sizes: Sizes) -> Part:
    """Resources with a process for each job, which is Salt's default."""
    yield "peer", peers.resources(sizes.few, peers.TUNED | {"multiprocessing": True})


def proxies(sizes: Sizes) -> Part:
    yield "peer", peers.proxies(sizes.few, sizes.proxy)


def many(sizes: Sizes) -> Part:
    """Jobs beside the floor, plans, queries and edits."""
    yield "hosts", sizes.many
    with vcenters(sizes.many) as [vcenter]:
        with unstarted(vcenter) as ours:
            yield "start", ours.start()
            live, returns = ours.dry_run(), dict[str, Any]()

            def keep_returns() -> float:
                seconds, answers = live.run(ours.master.client)
                returns.update(answers)
                return seconds

            jobs = {
                "ping_cli": ours.ping.through_cli,
                "ping": ours.ping.through_client,
                "cached": ours.dry_run("cached=True").through_client,
            }
            yield "states", live.wanted[ours.hosts[0]].total
            yield "live", ours.median(keep_returns, sizes.rounds)
            for name, job in jobs.items():
                yield name, ours.median(partial(job, ours.master), sizes.rounds)
            yield "plan", ours.time(planning.planner(ours), sizes.rounds)
            yield "queries", querying.measure(ours, sizes.rounds)
            yield "edits", _edits(ours, sizes.rounds)
            yield "memory", on_large.memory(ours)
            yield "killed", _killed(ours)
            yield "floor", _floor(ours, live, returns, sizes.rounds)
        for side in release.SIDES if sizes.release else ():
            with release.on_its_baseline(vcenter, sizes.release, side) as theirs:
                theirs.start()
                yield f"edits_{side}", _edits(theirs, sizes.rounds)


def large(sizes: Sizes) -> Part:
    """Starts, a new session, single changes, held mends and memory."""
    yield from (("hosts", sizes.most), ("vms", sizes.vms))
    with (
        vcenters(sizes.most, sizes.vms) as [vcenter],
        unstarted(vcenter, max_targets=sizes.max_targets) as ours,
    ):
        yield "start", ours.start()
        yield "restart", ours.start()
        yield "session", on_large.new_session(ours)
        probe = Probe(ours)
        yield from on_large.changes(ours, probe, sizes.samples)
        yield from on_large.held_mends(ours, probe, sizes.idle_seconds)
        yield "memory", on_large.memory(ours)
        ours.master.stop()
        probe.undo()
        yield "watched", on_large.everything_watched(ours)


def starts(sizes: Sizes) -> Part:
    """Today's engine and an earlier release start on the largest estate, with that release's baseline."""
    assert sizes.release
    yield from (("hosts", sizes.most), ("vms", sizes.vms))
    with vcenters(sizes.most, sizes.vms) as [vcenter]:
        for side in release.SIDES:
            with release.on_its_baseline(vcenter, sizes.release, side) as theirs:
                yield f"start_{side}", theirs.start()
                yield f"restart_{side}", theirs.start()


def syndics(sizes: Sizes) -> Part:
    yield "top", from_the_top.measure(sizes.many)


PARTS: dict[str, Callable[[Sizes], Part]] = {
    part.__name__: part for part in (few, resources, forks, proxies, many, large, starts, syndics)
}


def _edits(ours: Estate, rounds: int) -> Figures:
    kinds = {"alike": False, "own": True}
    return {name: ours.median(partial(editing.edit, ours, own), rounds) for name, own in kinds.items()}


def _killed(ours: Estate) -> float:
    """Seconds from killing the Rust process until a host has answered a ping."""
    engine, host = ours.engine, ours.hosts[0]
    began = time.perf_counter()
    engine.kill()
    wait_until(lambda: not engine.is_running(), what="the engine to end")
    Job(host, {host: True}).through_client(ours.master)
    return time.perf_counter() - began


def _floor(ours: Estate, live: Job, returns: dict[str, Any], rounds: int) -> Figures:
    """Leaves the master running with the same keys and no engine."""
    master = ours.master
    master.config["engines"] = []
    master.restart()
    ways = {
        "ping_cli": ours.ping.through_cli,
        "ping": ours.ping.through_client,
        "live": live.through_client,
    }
    with canned(master, returns) as listening:

        def once(way: Callable[[Any], float]) -> float:
            listening.wait()
            return way(master)

        return {name: statistics.median_high(once(way) for _ in range(rounds)) for name, way in ways.items()}
