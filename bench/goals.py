"""Turns the figures of a run into the table's rows. A row whose parts were not run is left out."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

Results = dict[str, Any]
WAYS = {"cli": "salt", "client": "LocalClient"}
JOBS = {"ping": "ping", "states": "20 states"}
OURS = ["compilers", "Rust", "bridge"]


class Row(NamedTuple):
    work: str
    measured: str
    goal: str = ""
    met: bool | None = None


def _faster(work: str, ours: float, peer: float, times: float, unit: str = "s") -> Row:
    measured = f"{ours:.3g} {unit} against {peer:.4g} {unit}: {peer / ours:.1f} times less"
    return Row(work, measured, f"{times:g} times" if times > 1 else "less", peer / ours >= times)


def _within(work: str, ours: float, base: float, times: float | None, unit: str = "s") -> Row:
    measured = f"{ours:.3g} {unit} against {base:.3g} {unit}: {ours / base:.2f} times"
    return Row(work, measured) if times is None else Row(work, measured, f"{times:g}", ours / base <= times)


def _under(work: str, value: float, limit: float, unit: str) -> Row:
    return Row(work, f"{value:.3g} {unit}", f"{limit:g} {unit}", value <= limit)


def _beside(ours: Results, peer: Results, name: str, times: float) -> Iterator[Row]:
    for job, words in JOBS.items():
        for way, seconds in peer[job].items():
            yield _faster(
                f"{ours['hosts']} hosts, {words}, {WAYS[way]}; {name}", ours[job][way], seconds, times
            )
    yield _faster(f"{ours['hosts']} hosts, peak memory; {name}", ours["pss"], peer["pss"], 5, "MiB")


def _resources(few: Results, resources: Results) -> Iterator[Row]:
    return _beside(few, resources, "Resources, threads", 15)


def _forks(few: Results, forks: Results) -> Iterator[Row]:
    return _beside(few, forks, "Resources, forks", 15)


def _proxies(few: Results, proxies: Results) -> Iterator[Row]:
    return _beside(few, proxies, "proxies", 1)


def _many(many: Results) -> Iterator[Row]:
    hosts, ping, states, floor = f"{many['hosts']} hosts", many["ping"], many["states"], many["floor"]
    for way, name in WAYS.items():
        yield _within(f"{hosts}, ping, {name}; the floor", ping[way], floor["ping"][way], 1.3)
    for way, name in WAYS.items():
        yield _within(f"{hosts}, 20 states after an edit, {name}; that ping", states[way], ping[way], 2.5)
    for way, name in WAYS.items():
        yield _within(
            f"{hosts}, 20 states after an edit, {name}; the floor", states[way], floor["states"][way], None
        )
    yield _under(f"{hosts} drift at once, to the last event", many["at_once"]["seconds"], 5, "s")
    yield _under(f"{hosts}, peak memory of the Rust process", many["rust"], 100, "MiB")
    yield _under(f"{hosts}, starting the master to `ready`", many["start"], 20, "s")
    yield _under(f"{hosts}, killing the engine to an answered ping", many["restart"], 3, "s")
    for way, seconds in many["minion"].items():
        yield _within(
            f"A real minion's ping, {WAYS[way]}; no engine", seconds, many["minion_alone"][way], 1.1
        )


def _latency(latency: Results) -> Iterator[Row]:
    work = f"{latency['hosts']} hosts, 20 states, 20 ms latency"
    for way, seconds in latency["states"].items():
        yield _faster(f"{work}, {WAYS[way]}; pyvmomi", seconds, latency["loop"], 10)


def _most(most: Results) -> Iterator[Row]:
    for key, when in (("drift", ""), ("drift_in_run", ", during a state run")):
        delays = most[key]
        work = f"One change among {most['hosts']} hosts to its event{when}"
        p99, median = delays["p99"] * 1000, delays["median"] * 1000
        measured = f"p99 {p99:.1f} ms, median {median:.1f} ms, of {delays['count']}"
        yield Row(work, measured, "50 ms", delays["p99"] <= 0.05)
    load = sum(most["idle"][party] for party in OURS) / most["idle"]["seconds"]
    yield _under(f"{most['hosts']} hosts, idle, sweep aside", load * 100, 1, "% of a core")


def _growth(tenth: Results, most: Results) -> Iterator[Row]:
    work = f"{most['hosts']} hosts against {tenth['hosts']}"
    yield _within(f"{work}: start", most["start"], tenth["start"], 11)
    for job, words in JOBS.items():
        for way in ("cli", "client"):
            yield _within(f"{work}: {words}, {WAYS[way]}", most[job][way], tenth[job][way], 11)
    yield _within(f"{work}: memory of the Rust process", most["rust"], tenth["rust"], 11, "MiB")
    yield _within(f"{work}: memory of all our processes", most["pss"], tenth["pss"], 11, "MiB")


def _vms(vms: Results) -> Iterator[Row]:
    work, sweep = f"{vms['hosts']} hosts and {vms['vms']} VMs", vms["sweep"]
    yield _under(f"{work}, peak memory of the Rust process", vms["rust"], 400, "MiB")
    measured = f"{vms['reported']} in {vms['report']:.3g} s"
    yield Row(f"{work}, VMs judged in the report", measured, "all", vms["reported"] == vms["vms"])
    yield Row(f"{work}, ping of the hosts, salt", f"{vms['ping']['cli']:.3g} s, with {vms['targets']} keys")
    yield Row(f"{work}, starting the master to `ready`", f"{vms['start']:.3g} s")
    calls, load = sum(sweep["calls"].values()), sweep["load"] * 100
    measured = f"{calls:.1f} calls and {sweep['bytes'] / 1000:.0f} kB a second; {load:.1f}% of a core"
    yield Row(f"{work}, idle with the sweep", measured)


def _plan(plan: Results) -> Iterator[Row]:
    work = f"{plan['hosts']} hosts, plan of a one-line edit of the baseline"
    for way, seconds in plan["dry_run"].items():
        yield _faster(f"{work}; test=True, {WAYS[way]}", plan["plan"], seconds, 3)
    yield Row(f"{work}, reads of vCenter; test=True", f"{plan['reads']} against {plan['dry_run_reads']}")


def _query(query: Results) -> Iterator[Row]:
    work, seconds, calls = f"{query['hosts']} hosts", query["seconds"], query["calls"]
    for key, words in (
        ("query", "query of 3 columns"),
        ("glob", "query of a glob"),
        ("find", "find SETTING@"),
    ):
        yield _under(f"{work}, {words}", seconds[key], 1, "s")
    ours = calls["query"] + calls["glob"] + calls["find"]
    yield Row(
        f"{work}, those three, calls to vCenter; salt", f"{ours} against {calls['salt']}", "0", not ours
    )
    for key, peer in (("salt", "one column through salt"), ("pyvmomi", "one bulk read with pyvmomi")):
        yield _faster(f"{work}, query of 3 columns; {peer}", seconds["query"], seconds[key], 1)


_GROUPS: list[tuple[Callable[..., Iterator[Row]], list[str]]] = [
    (_resources, ["few", "resources"]),
    (_forks, ["few", "forks"]),
    (_proxies, ["few", "proxies"]),
    (_many, ["many"]),
    (_latency, ["latency"]),
    (_most, ["most"]),
    (_growth, ["tenth", "most"]),
    (_vms, ["vms"]),
    (_plan, ["plan"]),
    (_query, ["query"]),
]


def rows(results: Results) -> Iterator[Row]:
    for group, parts in _GROUPS:
        if all(part in results for part in parts):
            yield from group(*(results[part] for part in parts))


def table(results: Results) -> str:
    """In Markdown."""
    verdicts = {True: "met", False: "**missed**", None: ""}
    lines = [f"| {row.work} | {row.measured} | {row.goal} | {verdicts[row.met]} |" for row in rows(results)]
    return "\n".join(["| Work; beside what | Measured | Goal | |", "|---|---|---|---|", *lines])


def _profiled(part: Results) -> Iterator[tuple[str, Results]]:
    for key, profile in part["profiles"].items():
        job, way = key.split()
        yield f"{JOBS[job]}, {WAYS[way]}", profile
    for key, work in (("at_once", "drift at once"), ("idle", "idle")):
        if key in part:
            yield work, part[key]


def profiles(results: Results) -> str:
    """Whose CPU time each piece of work is, in Markdown."""
    parties = ["seconds", "client", "master", "simulator", *OURS]
    lines = ["| Work | " + " | ".join(name.capitalize() for name in parties) + " |", "|---" * 8 + "|"]
    for part in (results[name] for name in ("many", "most") if name in results):
        for work, profile in _profiled(part):
            cells = " | ".join(f"{profile[name]:.1f}" for name in parties)
            lines.append(f"| {part['hosts']} hosts, {work} | {cells} |")
    return "\n".join(lines)
