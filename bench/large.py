"""What is measured on the largest estate, after its start."""

import csv
import subprocess
import time
from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial

import planning
from drift import Probe
from estate import LONGEST, Estate, Figures
from jobs import TIMEOUT, expect, timed
from saltext.halosphere.demo.lab import wait_until
from usage import peak, peak_rss, pss, rss
from vcenter import KINDS


def new_session(ours: Estate) -> Figures:
    """From the end of vCenter's sessions until every object has its verdict again."""
    simulator, engine, figures = ours.vcenter.simulator, ours.engine, {}

    def reconnect() -> float:
        began = time.perf_counter()
        simulator.expire_sessions()
        wait_until(lambda: simulator.stats()["logins"], what="the engine to log in")
        ours.wait_status(lambda status: status["vcenters"][ours.vcenter.name]["state"] == "up", "to load")
        return float(ours.wait_judged(began)["judged"])

    resting = rss(engine)
    most = peak(partial(rss, engine), lambda: figures.update(ours.profile(reconnect)), every=0.05)
    return figures | {"resting": resting, "peak": most, "objects": sum(ours.status()["objects"].values())}


def changes(ours: Estate, probe: Probe, count: int) -> Iterator[tuple[str, Figures]]:
    """One change to its event: at rest, and while the engine does each of its heaviest jobs."""
    works = {
        "run": probe.dry_run,
        "plan": partial(timed, planning.planner(ours), len(ours.hosts)),
        "report": partial(_report, ours),
    }
    ours.settle()
    yield "change", probe.one_by_one(count)
    for name, work in works.items():
        yield f"change_in_{name}", _during(ours, probe, work, count)


def _during(ours: Estate, probe: Probe, work: Callable[[], object], count: int) -> Figures:
    """The delays, and who used the cores meanwhile."""
    delays: Figures = {}

    def both() -> float:
        delays.update(probe.during(work, count))
        return float(delays["seconds"])

    return ours.profile(both) | delays


def _report(ours: Estate) -> None:
    """Every state of every object, as CSV."""
    command = [
        ours.master.program("halosphere"),
        "-c",
        str(ours.master.config_dir),
        "report",
        "--format",
        "csv",
    ]
    with (ours.master.root / "report.csv").open("w+") as file:
        subprocess.run(command, stdout=file)
        file.seek(0)
        rows = Counter(row[0] for row in csv.reader(file))
    wanted = [*ours.hosts, *map(ours.vcenter.vm_id, ours.vcenter.vms)]
    expect(
        {id_: rows[id_] > 1 for id_ in wanted},
        dict.fromkeys(wanted, True),
        "whether the report has its states",
    )


def held_mends(ours: Estate, probe: Probe, seconds: float) -> Iterator[tuple[str, Figures]]:
    """Every host drifts, and then asks for a mend while mending is paused."""
    ours.run("halosphere", "pause", "--reason", "benchmark")
    yield "at_once", ours.profile(probe.at_once)
    yield "idle", ours.rest(seconds)
    returns = ours.master.client.cmd("esx*", "drift.remediate", timeout=TIMEOUT)
    found = {id_: isinstance(it, dict) and it["status"] for id_, it in returns.items()}
    expect(found, dict.fromkeys(ours.hosts, "held"), "drift.remediate")
    ours.wait_status(lambda status: status["mending"]["held"] == len(ours.hosts), "to hold every mend")
    yield "held", ours.rest(seconds)


def everything_watched(ours: Estate) -> Figures:
    """Restarts the master with every kind of object, and every family polled on each."""
    simulator = ours.vcenter.simulator
    ours.options.update(watch=["*"], kinds=[*KINDS, "switch", "datastore"])
    simulator.reset_stats()
    ours.start()

    def all_are_read() -> bool:
        read = simulator.stats()["calls"].get("RetrieveEntityPermissions", 0)
        return bool(read >= len(ours.hosts) + len(ours.vcenter.vms))

    wait_until(all_are_read, LONGEST, what="every object's permissions to be read")
    ours.settle()
    return memory(ours)


def memory(ours: Estate) -> Figures:
    return {"peak": peak_rss(ours.engine.pid), "resting": rss(ours.engine), "pss": pss(ours.processes())}
