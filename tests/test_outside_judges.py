"""The readers on recordings of real vSphere, and states against govmomi's simulator, through a real master.

Running this file rewrites the list of judges that the reference page is made from.
"""

import contextlib
import functools
from pathlib import Path
from xml.etree import ElementTree
from xml.sax.saxutils import escape

import pytest
from pyVmomi import vim, vmodl

from support import govmomi
from support.baseline import esx, start, values
from support.recorded import READERS
from support.state_table import ROWS
from support.state_table.row import MASK, SOAP
from support.vsphere import Simulator

ROOT = Path(__file__).parents[1]
JUDGES, ESTATES = ROOT / "src/jobs/judges.txt", ROOT.parent / "shared/data/estates"
KINDS = ["vcenter", "datacenter", "cluster", "esxi", "vm", "switch", "datastore"]
ON_ESXCLI_RECORDINGS = "vmware_esxi.esxcli_matches"


def judges():
    """A line for each state and judge, from the tables that these tests and `test_states.py` run."""
    apis = {}
    for row in ROWS:
        apis[row.fun] = apis.get(row.fun, frozenset()) | row.via
    passed = {
        "pyvmomi": {fun for fun, via in apis.items() if via == SOAP},
        "pyvmomi in part": {fun for fun, via in apis.items() if via > SOAP},
        "recordings": {fun for reader in READERS for fun in reader.states.split()} | {ON_ESXCLI_RECORDINGS},
        "govmomi": {fun for _, fun, *_ in govmomi.STEPS},
    }
    assert set().union(*passed.values()) <= apis.keys()
    return "".join(f"{fun} {judge}\n" for judge, states in passed.items() for fun in sorted(states))


def test_the_reference_names_the_judges_that_the_tests_have():
    assert JUDGES.read_text() == judges(), "run: PYTHONPATH=tests python tests/test_outside_judges.py"


@pytest.fixture(scope="module")
def estates(binary):
    with contextlib.ExitStack() as stack:
        folders = enumerate(sorted(ESTATES.glob("*")))
        yield {f"rec{number}": stack.enter_context(Simulator(binary, "--load", it)) for number, it in folders}


@pytest.fixture(scope="module")
def vmware():
    with govmomi.Govmomi() if govmomi.PROGRAM.exists() else contextlib.nullcontext() as vc:
        yield vc


@pytest.fixture(scope="module")
def lab(binary, estates, vmware):
    with Simulator(binary, "--hosts", 1, "--vms", 0) as vc:
        vcenters = {"vc1": vc.config()} | {name: it.config(read_only=True) for name, it in estates.items()}
        if vmware:
            govmomi.prepare(vmware)
            vcenters["govmomi"] = vmware.config()
        with start(vc, {}, {"vcenters": vcenters, "kinds": KINDS}) as lab:
            yield lab


@pytest.fixture(scope="module")
def ids(lab):
    """By vCenter and moid. What was disconnected when it was recorded cannot be read, and is left out."""
    grains = {id_: job["ret"] for id_, job in lab.master.cmd("*", "grains.get", ["vsphere"]).items()}
    return {
        (it["vcenter"], it.get("moid")): id_
        for id_, it in grains.items()
        if it.get("connection_state", "connected") == "connected"
    }


@functools.cache
def properties(vc, kind, paths):
    """The values of some properties of every object of a type, by moid. A made-up parent lacks the first."""
    query = vim.PropertyCollector
    objects = [query.ObjectSpec(obj=it) for it in vc.all(kind).values()]
    if not objects:
        return {}
    spec = query.FilterSpec(objectSet=objects, propSet=[query.PropertySpec(type=kind, pathSet=paths.split())])
    found = vc.content.propertyCollector.RetrieveContents([spec])
    read = {it.obj._moId: {prop.name: prop.val for prop in it.propSet} for it in found}
    return {
        moid: [held.get(path) for path in paths.split()]
        for moid, held in read.items()
        if paths.split()[0] in held
    }


def cut_to(expected, listing):
    """The listing with only the fields that are expected, and all of its items."""
    fields = {key: listing.get(key) for key, it in expected.items() if not isinstance(it, dict)}
    if len(fields) == len(expected) > 0:
        return fields
    items = {key: it for key, it in listing.items() if isinstance(it, dict)}
    return fields | {
        key: {field: it.get(field) for field in expected.get(key, it)} for key, it in items.items()
    }


@pytest.mark.parametrize("reader", READERS, ids=lambda reader: reader.id)
def test_a_reader_agrees_with_pyvmomi_on_every_recorded_object(lab, shared, estates, ids, reader):
    expected = {}
    for name, vc in estates.items():
        if reader.paths:
            for moid, held in properties(vc, reader.kind, reader.paths).items():
                if (name, moid) in ids:
                    expected[ids[name, moid]] = reader.expect(*held)
        else:
            # The simulator's answer for what a recording does not hold.
            with contextlib.suppress(vmodl.fault.NotSupported):
                expected[f"vcenter.{name}"] = reader.expect(vc)
    expected = {id_: it for id_, it in expected.items() if it is not None}
    assert any(expected.values()) or not reader.states
    jobs = lab.master.cmd(list(expected), "vsphere.settings", [reader.family], tgt_type="list")
    assert {id_: job["ret"] for id_, job in jobs.items() if job["retcode"]} == {}
    assert jobs.keys() == expected.keys() != set()
    for id_, job in jobs.items():
        assert cut_to(expected[id_], job["ret"]) == expected[id_], id_


def test_the_functions_of_saltext_vmware_agree_with_pyvmomi_on_recorded_hosts(lab, shared, estates, ids):
    paths = "config.option config.service config.firewall config.network.dnsConfig"
    for name, vc in estates.items():
        for moid, (options, services, firewall, dns) in properties(vc, vim.HostSystem, paths).items():
            call = functools.partial(lab.call, ids[name, moid])
            read, held = call("vmware_esxi.get_advanced_config"), values(options)
            assert len(read) > 1000 and read == held | dict.fromkeys(
                held.keys() & {"UserVars.NSX_Token"}, MASK
            )
            assert call("vmware_esxi.list_services") == {
                it.key: {"state": "running" if it.running else "stopped", "startup_policy": it.policy}
                for it in services.service
            }
            rulesets = call("vmware_esxi.get_firewall_config")
            assert {it["key"]: it["enabled"] for it in rulesets} == {
                it.key: it.enabled for it in firewall.ruleset
            }
            assert call("vmware_esxi.get_dns_config")["ip"] == dns.address
        assert vc.stats()["writes"] == {}


def replay(lab, shared, name, command, status=200):
    """The host answers the command with a recorded reply. An inner document gets a recorded envelope."""
    text = (shared / f"data/esxcli/{name}.xml").read_text()
    if name.startswith("inner"):
        envelope = (shared / "data/esxcli/reply-system-version-get.xml").read_text()
        head, tail = envelope.split("<reflect:response>")[0], envelope.split("</reflect:response>")[1]
        text = f"{head}<reflect:response>{escape(text)}</reflect:response>{tail}"
    lab.vc.control(
        "esxcli-data", host=esx(1), command=command.replace(" ", "."), envelope=text, status=status
    )
    return ElementTree.fromstring(text).findtext(".//{*}response")


@pytest.mark.parametrize(
    ("name", "command", "where", "field", "held"),
    [
        ("reply-system-version-get", "system version get", {}, "version", ["9.1.1"]),
        ("inner-system_hostname_get", "system hostname get", {}, "HostName", ["esxbox"]),
        ("inner-network_vm_list", "network vm list", {"name": "foo"}, "Networks", ["VM Network", "dougm"]),
        ("inner-network_vm_port_list", "network vm port list", {}, "TeamUplink", ["vmnic0"]),
    ],
)
def test_recorded_esxcli_output_is_read_and_audited(lab, shared, name, command, where, field, held):
    inner = ElementTree.fromstring(replay(lab, shared, name, command))
    rows, read = inner.findall("{*}DataObject"), lab.call(esx(1), "vmware_esxi.esxcli", command)
    names = [{it.tag.rpartition("}")[2] for it in row} for row in rows or [inner]]
    assert [set(row) for row in (read if rows else [read])] == names
    for allowed, result in [(held, True), (["other", *held[1:]], False)]:
        state = lab.single(
            esx(1), ON_ESXCLI_RECORDINGS, command, where=where, field=field, accept={"one_of": allowed}
        )
        assert state["result"] is result, state["comment"]


@pytest.mark.parametrize(
    ("name", "status", "words"),
    [
        ("reply-failed-command", 200, "Unable to complete Sysinfo"),
        ("reply-missing-argument", 500, "argument[0]"),
    ],
)
def test_a_recorded_esxcli_failure_passes_no_audit(lab, shared, name, status, words):
    replay(lab, shared, name, "network nic get", status)
    state = lab.single(esx(1), ON_ESXCLI_RECORDINGS, "network nic get", accept={"absent": True})
    assert state["result"] is False and words in state["comment"]


@pytest.mark.skipif(not govmomi.PROGRAM.exists(), reason="needs .build/vcsim, from tests/govmomi/build")
@pytest.mark.parametrize("step", govmomi.STEPS, ids=lambda step: f"{step[1]}-{step[2]}")
def test_a_state_predicts_converges_and_rests_on_govmomi(lab, vmware, step):
    target, fun, name, args, holds = step
    dry = lab.single(target, fun, name, test=True, **args)
    assert dry["result"] is None and not holds(vmware), dry["comment"]
    real = lab.single(target, fun, name, **args)
    assert (real["result"], real["changes"]) == (True, dry["changes"]), real["comment"]
    assert holds(vmware)
    again = lab.single(target, fun, name, **args)
    assert (again["result"], again["changes"]) == (True, {})


if __name__ == "__main__":
    JUDGES.write_text(judges())
