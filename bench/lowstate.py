"""Measures the lowstate index on a real master.

    cargo build --release
    HALOSPHERE_BINARY=target/release/halosphere scripts/dev-test --python bench/lowstate.py

Three minions are real. The rest are accepted keys whose highstate returns are fired on the master's bus.
It exits 1 if a goal is missed.
"""

import argparse
import json
import socket
import statistics
import sys
import time
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any

import psutil

from saltext.halosphere import control
from saltext.halosphere.demo.lab import Master, Minion, wait_until

REAL = ["db1", "web1", "web2"]
STATES = {
    "top.sls": "base: {'*': [common], 'web*': [apache]}",
    "common.sls": "motd-{{ grains.id }}: test.nop",
    "apache.sls": "include: [common]\napache-pkgs: test.nop",
}
ROLES, STATES_PER_SLS, OWN_STATES = 50, 10, 10
FUNCTIONS = [("file", "managed"), ("pkg", "installed"), ("service", "running"), ("user", "present")]
# Returns in flight: the master drops a subscriber that falls far behind.
WINDOW = 25
MIB = 1 << 20


def highstate(number: int, size: int) -> dict[str, Any]:
    """Two fifths of the states are on every minion, ten on this one alone, and the rest go with its role."""
    results = {}
    for index in range(size):
        if index < min(OWN_STATES, size // 5):
            sls, id = "identity", f"node{number:05}-certificate-{index}"
        else:
            group = "base" if index < size * 2 // 5 else f"role{number % ROLES:02}"
            sls, id = f"{group}.part{index // STATES_PER_SLS}", f"{group}-state-{index}"
        (module, function), name = FUNCTIONS[index % len(FUNCTIONS)], f"/etc/{sls}/{id}.conf"
        results[f"{module}_|-{id}_|-{name}_|-{function}"] = {
            "name": name,
            "result": True,
            "changes": {},
            "comment": f"File {name} is in the correct state",
            "start_time": "12:00:00.000000",
            "duration": 1.5,
            "__id__": id,
            "__sls__": sls,
            "__run_num__": index,
        }
    return results


def fire(master: Master, number: int, results: dict[str, Any]) -> None:
    id, jid = f"node{number:05}.example.test", "20260101000000000001"
    load = {"cmd": "_return", "id": id, "jid": jid, "fun": "state.apply", "fun_args": [], "retcode": 0}
    master.client.event.fire_event(load | {"return": results}, f"salt/job/{jid}/ret/{id}")


def feed(master: Master, count: int, size: int) -> None:
    def has(key: str, least: int) -> bool:
        return bool(control.ask(master.config, "index")[key] >= len(REAL) + least)

    keys = Path(master.config["pki_dir"], "minions")
    public = (keys / REAL[0]).read_text()
    for number in range(count):
        (keys / f"node{number:05}.example.test").write_text(public)
    master.client.event.fire_event({"act": "accept", "id": "node00000.example.test"}, "salt/key")
    wait_until(partial(has, "accepted", count), what="the keys to be seen")
    for number in range(count):
        fire(master, number, highstate(number, size))
        if number % WINDOW == 0:
            wait_until(partial(has, "current", number - WINDOW), what="the engine to keep up")
    wait_until(partial(has, "current", count), what="every return to be indexed")


def median_ms(action: Callable[[], object], times: int) -> float:
    def once() -> float:
        start = time.perf_counter()
        action()
        return (time.perf_counter() - start) * 1000

    return statistics.median(once() for _ in range(times))


def round_trip(master: Master, query: str) -> bytes:
    """From connecting to the answer's last byte, so somewhat more than the engine's own time."""
    with socket.socket(socket.AF_UNIX) as stream, stream.makefile("rb") as reply:
        stream.connect(f"{master.config['sock_dir']}/halosphere/control.sock")
        stream.sendall(json.dumps({"command": "find", "args": {"query": query}}).encode() + b"\n")
        return reply.readline()


def by_show_lowstate(master: Master) -> None:
    returns = json.loads(master.salt("*", "state.show_lowstate", "--out=json", "--static").stdout)
    found = [id for id, chunks in returns.items() if any(chunk["__sls__"] == "apache" for chunk in chunks)]
    assert sorted(found) == ["web1", "web2"], found


def by_find(master: Master) -> None:
    assert master.halosphere("find", "SLS@apache").stdout.split() == ["web1", "web2"]


def update(master: Master, size: int) -> None:
    id = f"fresh-{time.monotonic_ns()}"
    fire(master, 0, highstate(0, size) | {f"test_|-{id}_|-{id}_|-nop": {"__sls__": "x", "__run_num__": size}})
    wait_until(lambda: control.ask(master.config, "find", query=f"ID@{id}")["ids"])


def measure(master: Master, count: int, size: int) -> bool:
    verdicts = []

    def report(what: str, value: float, unit: str, goal: str = "", met: bool = True) -> None:
        verdicts.append(met)
        verdict = f"{goal}: {'met' if met else 'MISSED'}" if goal else ""
        print(f"{what:<68}{value:>10.2f} {unit:<6}{verdict}", flush=True)

    engine = psutil.Process(master.wait_ready()["pid"])
    # Before the other keys are there, since each one slows every Salt job.
    slow = median_ms(partial(by_show_lowstate, master), 5)
    report("salt '*' state.show_lowstate, on three real minions", slow, "ms")
    empty, start = engine.memory_info().rss, time.perf_counter()
    feed(master, count, size)
    report(f"Feeding {count} returns of {size} states", time.perf_counter() - start, "s")

    roles = len(range(7, count, ROLES))
    for query, matches in {
        "SLS@apache": 2,
        "ID@node00000-certificate-0": 1,
        "SLS@role07.*": roles,
        "STATE@pkg.installed": count,
        "SLS@base.* and not SLS@role07.* and node*": count - roles,
        "NAME@/etc/role07*": roles,
        "NAME@*role07*": roles,
    }.items():
        assert len(json.loads(round_trip(master, query))["ok"]["ids"]) == matches, query
        took = median_ms(partial(round_trip, master, query), 51)
        report(f"Engine: {query} ({matches} ids)", took, "ms", "under 5", took < 5)
    took = median_ms(partial(round_trip, master, "SLS@role07.* and G@os:Debian"), 3)
    report("Engine: SLS@role07.* and G@os:Debian, which reads Salt's cache", took, "ms")
    fast = median_ms(partial(by_find, master), 51)
    report("halosphere find SLS@apache, the whole process", fast, "ms")
    report("  faster than show_lowstate by", slow / fast, "times", "100 or more", slow / fast >= 100)
    took = median_ms(partial(update, master, size), 5)
    report("From a return to the answer that has it", took, "ms", "under 1000", took < 1000)
    held = engine.memory_info().rss / MIB
    report("Resident memory of the engine, with the index", held, "MiB", "under 100", held < 100)
    report("  of which before the returns", empty / MIB, "MiB")

    start = time.perf_counter()
    preview = master.halosphere("salt", "-T", "identity", "--preview-target", "--out=json")
    assert len(json.loads(preview.stdout)) == count, preview.stderr
    report(f"halosphere salt --preview-target, {count} matches", time.perf_counter() - start, "s")
    return all(verdicts)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--minions", type=int, default=10_000, help="how many to feed (10000)")
    parser.add_argument("--states", type=int, default=500, help="states on each, 50 or more (500)")
    args = parser.parse_args()
    if args.minions < 1 or args.states < 50:
        parser.error("it takes at least 1 minion of 50 states")
    with ExitStack() as stack:
        master = Master(engine={"backfill": False})
        for path, text in STATES.items():
            master.write_state(path, text)
        stack.enter_context(master)
        for id in REAL:
            stack.enter_context(Minion(master, id))
        return 0 if measure(master, args.minions, args.states) else 1


if __name__ == "__main__":
    sys.exit(main())
