"""Turns a run's figures into the tables of `docs/performance.md`. A row that lacks one is left out."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from typing import Any

Results = dict[str, Any]
#: Each makes one row's cells, or raises `KeyError`.
Rows = Iterator[Callable[[], list[str]]]
OURS = ["compilers", "Rust", "bridge"]
PARTIES = ["client", "master", "simulator", *OURS]
JOBS = {
    "ping": "Ping, `LocalClient`",
    "ping_cli": "Ping, `salt`",
    "live": "Dry run, `LocalClient`",
    "cached": "Dry run with `cached=True`, `LocalClient`",
}
EDITS = {
    "alike": "An edit of an SLS that hosts render alike",
    "own": "An edit that puts the host's id in a state's id",
}
STARTS = {"start": "First start", "restart": "Restart with the same files"}


def _number(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def _seconds(value: float) -> str:
    return f"{_number(value)} s"


def _mib(value: float) -> str:
    return f"{_number(value)} MiB"


def _calls(profile: Results, each: int = 1) -> str:
    return _number(sum(profile["calls"].values()) / each)


def _load(profile: Results) -> str:
    return f"{sum(profile['cpu'][party] for party in OURS) / profile['seconds']:.2%} of a core"


def _jobs(results: Results) -> Rows:
    def row(job: str) -> list[str]:
        many = results["many"]
        ours, floor = many[job]["seconds"], many["floor"]["live" if job == "cached" else job]
        return [
            JOBS[job],
            _seconds(ours),
            _seconds(floor),
            f"{ours / floor:.2f}",
            _calls(many[job], many["hosts"]),
        ]

    return (partial(row, job) for job in JOBS)


def _methods(results: Results) -> Rows:
    def row(method: str) -> list[str]:
        return [f"`{method}`", _number(results["many"]["live"]["calls"][method] / results["many"]["hosts"])]

    return (partial(row, method) for method in results.get("many", {}).get("live", {}).get("calls", {}))


def _peers(results: Results) -> Rows:
    def row(name: str, part: str, key: str) -> list[str]:
        side = results[part][key]
        return [name, _seconds(side["ping"]), _seconds(side["states"]), _mib(side["pss"])]

    def distant(name: str, key: str) -> list[str]:
        few = results["few"]
        return [f"{name}, with {few['latency']['ms']} ms to vCenter", "", _seconds(few[key]["seconds"]), ""]

    yield partial(row, "Halosphere", "few", "ours")
    yield partial(row, "Resources, threads", "resources", "peer")
    yield partial(row, "Resources, forks", "forks", "peer")
    yield partial(row, "Proxy minions", "proxies", "peer")
    yield partial(distant, "Halosphere", "latency")
    yield partial(distant, "pyvmomi, the options alone", "pyvmomi")


def _questions(results: Results) -> Rows:
    def row(words: str, key: str) -> list[str]:
        profile = results["many"]["plan"] if key == "plan" else results["many"]["queries"][key]
        return [words, _seconds(profile["seconds"]), _calls(profile)]

    yield partial(row, "`plan` of a one-line edit that changes every host", "plan")
    yield partial(row, "`query` of three columns", "query")
    yield partial(row, "`query` of a glob", "glob")
    yield partial(row, "`find SETTING@…`", "find")
    yield partial(row, "One option through `salt`", "salt")
    yield partial(row, "SSH and the build in one bulk read with pyvmomi", "pyvmomi")


def _renders(results: Results) -> Rows:
    """Each column comes from a part of its own, so any may be missing."""

    def row(words: str, *paths: tuple[str, ...]) -> list[str]:
        ours, today, release = (_find(results, path) for path in paths)
        if ours is None and today is None:
            raise KeyError(words)
        cells = ["" if value is None else _seconds(value) for value in (ours, today, release)]
        return [words, *cells, f"{release / today:.1f}" if release and today else ""]

    sides = ("", "_today", "_release")
    for edit, words in EDITS.items():
        yield partial(
            row, f"{words}, to the last verdict", *(("many", f"edits{it}", edit, "seconds") for it in sides)
        )
    for start, words in STARTS.items():
        for moment, until in (("ready", "to `ready`"), ("judged", "to the last verdict")):
            paths = (("starts" if side else "large", start + side, moment) for side in sides)
            yield partial(row, f"{words}, {until}", *paths)


def _find(results: Any, path: tuple[str, ...]) -> Any:
    for key in path:
        results = results.get(key) if results else None
    return results


def _changes(results: Results) -> Rows:
    def row(words: str, key: str) -> list[str]:
        delays = results["large"][key]
        cells = [f"{delays[name] * 1000:.1f} ms" for name in ("median", "p99")]
        return [
            words,
            *cells,
            str(delays["count"]),
            _seconds(delays["seconds"]) if "seconds" in delays else "",
            " + ".join(f"{delays[leg] * 1000:.0f}" for leg in ("write", "engine", "bus")) + " ms",
        ]

    yield partial(row, "At rest", "change")
    yield partial(row, "During a dry run of all hosts", "change_in_run")
    yield partial(row, "During a plan", "change_in_plan")
    yield partial(row, "During a report of every state", "change_in_report")


def _running(results: Results) -> Rows:
    many, large, few = (results.get(part, {}) for part in ("many", "large", "few"))

    def memory(figures: Results) -> str:
        rust = f"{_mib(figures['resting'])}, at most {_mib(figures['peak'])}"
        return f"Rust process: {rust}. All our processes: {_mib(figures['pss'])}"

    def session() -> list[str]:
        it = large["session"]
        calls = f"{_calls(it)} calls for {it['objects']:,} objects"
        held = f"the Rust process goes from {_mib(it['resting'])} to at most {_mib(it['peak'])}"
        return ["Large estate: a new vCenter session", f"{_seconds(it['seconds'])} and {calls}; {held}"]

    def sweep() -> list[str]:
        spent = sum(few["sweep"]["cpu"][party] for party in OURS) / few["hosts"] * 1000
        return [
            "The sweep, for each host",
            f"{_calls(few['sweep'], few['hosts'])} calls and {spent:.0f} ms of CPU",
        ]

    yield lambda: [
        f"{many['hosts']:,} hosts: first start, to the last verdict",
        _seconds(many["start"]["judged"]),
    ]
    yield lambda: [
        f"{many['hosts']:,} hosts: the engine is killed, to an answered ping",
        _seconds(many["killed"]),
    ]
    yield lambda: [f"{many['hosts']:,} hosts: memory", memory(many["memory"])]
    yield lambda: ["Large estate: memory after all that is timed on it", memory(large["memory"])]
    yield lambda: ["Large estate: memory with every kind and family watched", memory(large["watched"])]
    yield session
    yield lambda: [
        "Large estate: all hosts drift at once, to the last event",
        _seconds(large["at_once"]["seconds"]),
    ]
    yield lambda: ["Large estate: idle", _load(large["idle"])]
    yield lambda: ["Large estate: idle, with a mend held for every host", _load(large["held"])]
    yield sweep


def _syndics(results: Results) -> Rows:
    def row(words: str, key: str) -> list[str]:
        return [words, _seconds(results["syndics"]["top"][key])]

    yield partial(row, "Ping, `salt`", "ping")
    yield partial(row, "`query` of three columns", "query")
    yield partial(row, "`report --json`", "report")


def _profiles(results: Results) -> Rows:
    def row(words: str, *path: str) -> list[str]:
        if not (profile := _find(results, path)):
            raise KeyError(words)
        return [words, f"{profile['seconds']:.1f}", *(f"{profile['cpu'][party]:.1f}" for party in PARTIES)]

    yield from (partial(row, words, "many", job) for job, words in JOBS.items())
    yield partial(row, "A plan", "many", "plan")
    yield partial(row, EDITS["own"], "many", "edits", "own")
    yield partial(row, "A restart on the earlier baseline, large estate", "starts", "restart_today")
    yield partial(row, "A new vCenter session, large estate", "large", "session")
    yield partial(row, "A dry run with changes beside it, large estate", "large", "change_in_run")
    yield partial(row, "Drift at once, large estate", "large", "at_once")


TABLES: list[tuple[list[str], Callable[[Results], Rows]]] = [
    (["Job", "Halosphere", "The floor", "Times the floor", "Calls for each host"], _jobs),
    (["Method", "Calls for each host in a dry run"], _methods),
    (["Side", "Ping", "Dry run", "Peak memory"], _peers),
    (["Question", "Time", "Calls to vCenter"], _questions),
    (["Work", "The workload", "The earlier baseline", "The earlier release on it", "Times faster"], _renders),
    (
        [
            "One change to its event",
            "Median",
            "99th percentile",
            "Changes",
            "That work took",
            "The slowest 5%",
        ],
        _changes,
    ),
    (["What", "Cost"], _running),
    (["From the top master", "Time"], _syndics),
    (["Work", "Seconds", *(party.capitalize() for party in PARTIES)], _profiles),
]


def markdown(results: Results) -> str:
    tables = []
    for heads, rows in TABLES:
        lines = []
        for row in rows(results):
            with suppress(KeyError):
                lines.append(f"| {' | '.join(row())} |")
        if lines:
            tables.append("\n".join([f"| {' | '.join(heads)} |", "|---" * len(heads) + "|", *lines]))
    return "\n\n".join(tables)
