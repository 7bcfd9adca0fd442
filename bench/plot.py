"""Plots cost against size: `python bench/plot.py RESULTS.json PICTURE.png`. Needs matplotlib."""

import json
import sys
from pathlib import Path

from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator

PEERS = {
    "resources": ("Resources, threads", "s"),
    "forks": ("Resources, forks", "D"),
    "proxies": ("Proxies", "^"),
}


def main(source: str, picture: str) -> None:
    results = json.loads(Path(source).read_text())
    sizes = [results[part] for part in ("few", "tenth", "many", "most")]
    hosts = [size["hosts"] for size in sizes]
    figure = Figure(figsize=(11, 3.6), layout="constrained")
    ping, states, memory = figure.subplots(1, 3)
    for axes, job in ((ping, "ping"), (states, "states")):
        axes.plot(hosts, [size[job]["cli"] for size in sizes], "o-", label="Halosphere")
        axes.plot(hosts, [size["floor"][job]["cli"] for size in sizes], "--", label="Floor (canned returns)")
    memory.plot(hosts, [size["pss"] for size in sizes], "o-", label="Halosphere (PSS)")
    memory.plot(hosts, [size["rust"] for size in sizes], "--", label="Its Rust process (peak RSS)")
    for part, (label, marker) in PEERS.items():
        peer = results[part]
        for axes, value in (
            (ping, peer["ping"]["cli"]),
            (states, peer["states"]["cli"]),
            (memory, peer["pss"]),
        ):
            axes.plot(hosts[0], value, marker, label=label)
    titles = ("salt test.ping", "salt state.apply test=True, 20 states", "Memory")
    for axes, title, unit in zip((ping, states, memory), titles, ("seconds", "seconds", "MiB"), strict=True):
        axes.set(title=title, xlabel="Simulated hosts", ylabel=unit, xscale="log", yscale="log")
        axes.set_xticks(hosts, map(str, hosts))
        axes.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
        axes.yaxis.set_major_formatter("{x:g}")
        axes.yaxis.set_minor_formatter("")
        axes.grid(alpha=0.3, which="both", axis="y")
        axes.legend(fontsize=8)
    figure.savefig(picture, dpi=110)


if __name__ == "__main__":
    main(*sys.argv[1:])
