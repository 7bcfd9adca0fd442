"""`halosphere query`, beside a job that asks each host and one bulk read with pyvmomi."""

import json
from collections.abc import Callable

from pyVmomi import vim, vmodl

from estate import Estate, Figures
from jobs import TIMEOUT
from support.vsphere import Simulator

#: Every host has this value.
OPTION, VALUE = "Security.AccountUnlockTime", 900
QUERY = ("query", "--json", "services.TSM-SSH.running", "grains.osbuild", f"options.{OPTION}")


def right_rows(printed: str) -> int:
    """Of the answer to `QUERY`."""
    return sum(row[f"options.{OPTION}"] == VALUE and "unvouched" not in row for row in json.loads(printed))


def measure(ours: Estate, rounds: int) -> Figures:
    """Each way gives the number of hosts for which its answer was right."""

    def query() -> int:
        return right_rows(ours.run("halosphere", *QUERY))

    def glob() -> int:
        lines = ours.run("halosphere", "query", "-C", "G@os:ESXi", "options.Security.*").splitlines()
        return sum(str(VALUE) in line.split() for line in lines)

    def find() -> int:
        return len(ours.run("halosphere", "find", f"SETTING@options.{OPTION}:{VALUE}").split())

    def salt() -> int:
        job = ("esx*", "vmware_esxi.get_advanced_config", f"config_name={OPTION}")
        returns = json.loads(ours.run("salt", "-t", str(TIMEOUT), "--static", "--out=json", *job))
        return sum(f'"{OPTION}": {VALUE}' in json.dumps(each) for each in returns.values())

    def pyvmomi() -> int:
        return _bulk_read(ours.vcenter.simulator)

    ways: list[Callable[[], int]] = [query, glob, find, salt, pyvmomi]
    return {way.__name__: ours.time(way, rounds) for way in ways}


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
