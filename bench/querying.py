"""`halosphere query`, beside a job that asks each host and one bulk read with pyvmomi."""

import json
from collections.abc import Callable
from typing import Any

from pyVmomi import vim, vmodl

from estate import Estate
from jobs import TIMEOUT
from support.vsphere import Simulator
from workload import OPTIONS

OPTION = "Security.AccountLockFailures"
SSH = "services.TSM-SSH.running"
#: The engine makes these all the time, with or without a question.
WATCHING = ("WaitForUpdatesEx",)


def measure(ours: Estate, rounds: int) -> dict[str, Any]:
    """Each way gives the number of hosts for which its answer was right."""
    wanted = OPTIONS[OPTION]

    def query() -> int:
        rows = json.loads(
            ours.run("halosphere", "query", "--json", SSH, "grains.osbuild", f"options.{OPTION}")
        )
        return sum(row[f"options.{OPTION}"] == wanted and "unvouched" not in row for row in rows)

    def glob() -> int:
        lines = ours.run("halosphere", "query", "-C", "G@os:ESXi", "options.Security.*").splitlines()
        return sum(str(wanted) in line.split() for line in lines)

    def find() -> int:
        return len(ours.run("halosphere", "find", f"SETTING@options.{OPTION}:{wanted}").split())

    def salt() -> int:
        job = ("esx*", "vmware_esxi.get_advanced_config", f"config_name={OPTION}")
        returns = json.loads(ours.run("salt", "-t", str(TIMEOUT), "--static", "--out=json", *job))
        return sum(f'"{OPTION}": {wanted}' in json.dumps(each) for each in returns.values())

    def pyvmomi() -> int:
        return _bulk_read(ours.vcenter)

    seconds: dict[str, float] = {}
    calls: dict[str, int] = {}
    ways: list[Callable[[], int]] = [query, glob, find, salt, pyvmomi]
    for way in ways:
        name = way.__name__
        seconds[name], calls[name] = ours.time_answer(way, rounds, lambda call: call not in WATCHING)
    return {"hosts": ours.hosts, "seconds": seconds, "calls": calls}


def _bulk_read(vcenter: Simulator) -> int:
    """The best that a script can do for SSH and the build. It is spared the option."""
    content, collector = vcenter.content, vmodl.query.PropertyCollector
    view = content.viewManager.CreateContainerView(content.rootFolder, [vim.HostSystem], True)
    members = collector.TraversalSpec(type=vim.view.ContainerView, path="view")
    paths = ["name", "config.service", "summary.config.product.build"]
    spec = collector.FilterSpec(
        objectSet=[collector.ObjectSpec(obj=view, skip=True, selectSet=[members])],
        propSet=[collector.PropertySpec(type=vim.HostSystem, pathSet=paths)],
    )
    page = content.propertyCollector.RetrievePropertiesEx([spec], collector.RetrieveOptions(maxObjects=1000))
    hosts = list(page.objects)
    while page.token:
        page = content.propertyCollector.ContinueRetrievePropertiesEx(page.token)
        hosts += page.objects
    view.Destroy()
    return sum(len(host.propSet) == len(paths) for host in hosts)
