"""Every state and function, through a real master. vSphere is simulated, and pyvmomi is the judge."""

import contextlib
import json
from pathlib import Path

import pytest

from saltext.halosphere.demo.lab import wait_until
from support import serialised
from support.baseline import CLUSTER, VCENTER, VM, by_id, change, esx, sls, start, values
from support.state_table import GETTERS, ROWS, service
from support.state_table.row import DOMAIN, SITE
from support.vsphere import Simulator

ROOT = Path(__file__).parents[1]
LABELS = {"control": "SITE-1", "severity": "high"}
# No row of the table touches this host.
SPARE = esx(4)
TOP = {row.target: [other.id for other in ROWS if other.target == row.target] for row in ROWS}
WRITERS, DRIFTERS = [row for row in ROWS if row.via], [row for row in ROWS if row.disturb]


def each(rows):
    return pytest.mark.parametrize("row", rows, ids=lambda row: row.id)


@pytest.fixture(scope="module")
def vcenters(binary):
    with (
        Simulator(binary, "--hosts", 4, "--vms", 2, "--esxi-version", "6.7") as old,
        Simulator(binary, "--hosts", 6, "--vms", 4, "--domain", DOMAIN) as site,
    ):
        vcenters = {"vc1": old, SITE: site}
        for row in ROWS:
            if row.prepare:
                row.prepare(vcenters[row.vcenter])
        yield vcenters


@pytest.fixture(scope="module")
def lab(vcenters):
    files = {f"states/{row.id}.sls": sls({row.id: (row.fun, row.args | LABELS)}) for row in ROWS}
    files["states/top.sls"] = json.dumps({"base": TOP})
    engine = {"vcenters": {name: vc.config() for name, vc in vcenters.items()}, "sweep_interval": 4}
    engine["kinds"] = ["vcenter", "datacenter", "cluster", "esxi", "vm", "switch", "datastore"]
    for vc in vcenters.values():
        vc.capture()
    with start(vcenters["vc1"], files, engine) as lab:
        yield lab


def check_requests(lab):
    return serialised.check(lab.vc)


def test_the_requests_of_a_start_are_those_of_pyvmomi(lab):
    assert {"Login", "CreateFilter", "WaitForUpdatesEx"} <= check_requests(lab)


def test_every_state_has_a_row(lab):
    # Salt's `test` states change nothing, and are compared with a minion's. The others read no vSphere.
    states = {name for name in lab.call(SPARE, "sys.list_state_functions") if not name.startswith("test.")}
    assert states - {"vsphere.attested", "vsphere.not_applicable"} == {row.fun for row in ROWS}
    assert len({row.id for row in ROWS}) == len(ROWS)


# Each step is taken once for all rows, by a fixture that needs the step before. The tests judge what it saw.


def highstate(lab, **options):
    returns = lab.master.cmd(list(TOP), "state.apply", kwarg=options, tgt_type="list")
    return {id_: state for job in returns.values() for id_, state in by_id(job["ret"]).items()}


def outcome(state):
    return state["result"], state["changes"]


def holding(vcenters):
    return {row.id for row in ROWS if row.holds(vcenters[row.vcenter])}


def writes(*vcenters):
    """The engine's writes since the last call, each as its API and its method."""
    sent = [it for vc in vcenters for it in vc.write_requests() if "operator" not in it["account"].lower()]
    return {("esxcli" if it["method"] == "ExecuteSoap" else it["api"], it["method"]) for it in sent}


def eventually(look, is_complete):
    """What `look` gives once it is complete, or after a long wait. Only the rows that it lacks then fail."""
    with contextlib.suppress(TimeoutError):
        wait_until(lambda: is_complete(look()), 40)
    return look()


@pytest.fixture(scope="module")
def predicted(lab, vcenters):
    writes(*vcenters.values())
    runs = highstate(lab, test=True), highstate(lab, test=True, cached=True)
    assert writes(*vcenters.values()) == set()
    return runs, holding(vcenters)


@pytest.fixture(scope="module")
def written(lab, vcenters, predicted):
    """Each row has a run of its own here, which shows whose each write is."""
    runs = {}
    for row in WRITERS:
        state = by_id(lab.job(row.target, "state.apply", row.id)["ret"])[row.id]
        runs[row.id] = state, writes(vcenters[row.vcenter])
    return runs, holding(vcenters)


@pytest.fixture(scope="module")
def rested(lab, vcenters, written):
    return (highstate(lab), highstate(lab, test=True)), writes(*vcenters.values())


@pytest.fixture(scope="module")
def disturbed(lab, vcenters, rested):
    def compliant():
        returns = lab.master.cmd(list(TOP), "drift.status", tgt_type="list").values()
        return {
            it["state_id"] for job in returns for it in job["ret"]["states"] if it["status"] == "compliant"
        }

    def drifted():
        states = [it for event in events.seen("vsphere/*/drift") for it in event.data["states"]]
        return {it["state_id"]: it for it in states if it["new"] and it["cause"] == "change"}

    def journalled():
        lines = lab.master.halosphere("journal", "--json").stdout.splitlines()
        return {(it["id"], it["path"]) for it in map(json.loads, lines) if "jid" not in it}

    before = eventually(compliant, lambda found: len(found) == len(ROWS))
    with lab.master.events() as events:
        for row in DRIFTERS:
            row.disturb(vcenters[row.vcenter])
        entries = eventually(drifted, lambda found: len(found) >= len(DRIFTERS))
    paths = {(row.target, row.path) for row in DRIFTERS if row.path}
    return before, entries, eventually(journalled, paths.issubset)


@pytest.fixture(scope="module")
def mended(lab, vcenters, disturbed):
    return highstate(lab), holding(vcenters), writes(*vcenters.values())


@each(ROWS)
def test_a_dry_run_writes_nothing_and_predicts_the_real_run(predicted, row):
    runs, held = predicted
    for run in runs:
        assert outcome(run[row.id]) == (None if row.via else True, row.changes), run[row.id]["comment"]
    assert (row.id in held) == (not row.via)


@each(WRITERS)
def test_a_real_run_makes_the_predicted_changes(written, row):
    runs, held = written
    state, sent = runs[row.id]
    assert outcome(state) == (True, row.changes), state["comment"]
    assert row.id in held and {api for api, _ in sent} == row.via


def test_a_second_run_changes_nothing(rested):
    runs, sent = rested
    for run in runs:
        assert {id_: it["comment"] for id_, it in run.items() if outcome(it) != (True, {})} == {}
        assert len(run) == len(ROWS) and sent == set()


@each(DRIFTERS)
def test_an_outside_change_is_drift_and_is_journalled(disturbed, row):
    compliant, entries, journalled = disturbed
    assert row.id in compliant
    entry = entries[row.id]
    assert (entry["expected"], entry["actual"]) == row.drift
    assert (LABELS | {"fun": row.fun, "sls": row.id}).items() <= entry.items()
    assert row.path is None or (row.target, row.path) in journalled


@each(DRIFTERS)
def test_the_next_run_puts_it_back_and_an_audit_fails(mended, row):
    run, held, _ = mended
    state = run[row.id]
    assert (state["result"], bool(state["changes"])) == (bool(row.via),) * 2, state["comment"]
    assert row.id in held or not row.via


def test_every_soap_request_of_those_runs_is_that_of_pyvmomi(vcenters, written, mended):
    sent = mended[-1].union(*(sent for _, sent in written[0].values()))
    methods = {method for api, method in sent if api == "soap"}
    assert len(methods) > 40 and methods <= set().union(*map(serialised.check, vcenters.values()))


@pytest.mark.parametrize("function", GETTERS)
def test_a_getter_gives_what_its_row_set(lab, mended, function):
    target, arguments, keys, expected = GETTERS[function]
    found = lab.call(target, function, *arguments)
    for key in keys:
        found = found[key]
    assert found == expected


def test_a_service_restarts_after_a_change_and_never_without_one(lab):
    def ntp(server):
        args = {"ntp_servers": [server], "service_running": True, "service_restart": True}
        return lab.single(SPARE, "vmware_esxi.ntp_config", **args)

    with lab.writing(UpdateDateTimeConfig=1, StartService=1):
        ntp("a.lab.test")
    with lab.writing(UpdateDateTimeConfig=1, RestartService=1):
        assert ntp("b.lab.test")["changes"] == {"ntp_servers": change(["a.lab.test"], ["b.lab.test"])}
    text = sls(
        {
            "Power.PerfBias": ("vmware_esxi.advanced_config", {"value": 1}),
            "ntpd": ("vmware_esxi.service_running", {"watch": ["Power.PerfBias"]}),
        }
    )
    with lab.writing():
        assert lab.apply(SPARE, text, test=True)["ntpd"]["result"] is None
    with lab.writing(UpdateOptions=1, RestartService=1):
        assert lab.apply(SPARE, text)["ntpd"]["changes"] == {"restarted": change(False, True)}
    with lab.writing():
        assert lab.apply(SPARE, text)["ntpd"]["changes"] == {}


def test_every_vsphere_function_reads_or_writes_what_pyvmomi_sees(lab):
    vc, host, key = lab.vc, lab.vc.host(SPARE), "UserVars.ESXiShellTimeOut"
    called = set()

    def call(fun, *args, on=SPARE, **kwargs):
        called.add(fun := fun if "." in fun else f"vmware_esxi.{fun}")
        return lab.call(on, fun, *args, **kwargs)

    assert call("get", "osrelease") == vc.host_config("product", host).version
    assert call("set_advanced_config", key, "600") == call("get_advanced_config", key) == {key: 600}
    assert call("set_advanced_configs", {key: 60}) == {key: 60} == {key: vc.get_option(SPARE, key)}
    assert call("get_advanced_config", "UserVars") == values(vc.options(SPARE).QueryOptions("UserVars."))

    assert call("service_start", "TSM") and call("service_policy", "TSM", "automatic")
    assert service(vc, "TSM", SPARE) == (True, "automatic")
    running = {"TSM": {"state": "running", "startup_policy": "automatic"}}
    assert call("list_services", startup_policy="automatic") == running
    with lab.writing(RestartService=1, StopService=1):
        assert call("service_restart", "TSM") and call("service_stop", "TSM")

    assert call("set_ntp_config", ["c.lab.test"])
    assert (
        call("get_ntp_config")["ntp_servers"]
        == vc.host_config("dateTimeInfo", host).ntpConfig.server
        == ["c.lab.test"]
    )
    assert call("get_dns_config")["ip"] == vc.host_config("network", host).dnsConfig.address
    [ssh] = call("get_firewall_config", "sshServer")
    assert (ssh["enabled"], ssh["allowed_hosts"]["all_ip"], ssh["rule"][0]["port"]) == (True, True, 22)
    assert call("get_acceptance_level") == "partner"
    assert call("list_vswitches")["vSwitch0"]["uplinks"] == vc.vswitch(SPARE).spec.bridge.nicDevice
    assert call("list_portgroups")["VM Network"]["vlan"] == vc.host_portgroup(SPARE).spec.vlanId

    assert call("maintenance_mode", SPARE) == {"maintenanceMode": "inMaintenance", "changes": True}
    assert host.runtime.inMaintenanceMode and call("in_maintenance_mode")["maintenanceMode"] != "normal"
    assert call("exit_maintenance_mode")["changes"] and not host.runtime.inMaintenanceMode
    assert call("lockdown_mode")["changes"] and vc.host_config("lockdownMode", host) == "lockdownNormal"
    assert call("in_lockdown_mode") == {"lockdownMode": "inLockdown"}
    assert (
        call("exit_lockdown_mode")["changes"] and vc.host_config("lockdownMode", host) == "lockdownDisabled"
    )

    cluster = vc.cluster().configurationEx
    assert sorted(call("list_hosts", on=VCENTER)) == [esx(number) for number in (1, 2, 3, 4)]
    assert sorted(call("vmware_cluster.get", on=CLUSTER)["hosts"]) == [esx(1), esx(3)]
    assert call("vmware_cluster_drs.get", on=CLUSTER)["vmotion_rate"] == 6 - cluster.drsConfig.vmotionRate
    assert call("vmware_cluster_ha.get", on=CLUSTER)["vm_monitoring"] == cluster.dasConfig.vmMonitoring
    info = call("vmware_vm.info", on=VM)
    assert (info["uuid"], info["esxi_hostname"]) == (vc.vm().config.uuid, esx(1))
    assert call("vsphere.property", "config.network.portgroup[*].spec.vlanId") == [0, 0]

    assert called | GETTERS.keys() == set(
        lab.call(SPARE, "sys.list_functions", "vmware_*", "vsphere", "esxi")
    )
    assert {"RestartService", "ExitMaintenanceMode_Task"} <= check_requests(lab)


def test_every_state_function_runs_or_shows_the_same_states(lab):
    host, bias = esx(2), {"name": "Power.PerfBias", "value": "{{ pillar.get('bias', 17) }}"}
    names = [row.id for row in ROWS if row.target == host]
    assert lab.call(host, "state.show_top") == {"base": names}
    assert lab.call(host, "state.show_states") == names
    assert set(lab.call(host, "state.show_highstate")) == set(names)
    assert [chunk["__id__"] for chunk in lab.call(host, "state.show_lowstate")] == names
    assert list(lab.call(host, "state.show_sls", names[0])) == names[:1]
    states = {"a": ("test.nop", {}), "b": ("vmware_esxi.advanced_config", bias | {"require": ["a"]})}
    lab.master.write_state("three.sls", sls(states | {"c": ("test.nop", {})}).replace("''", '"'))

    def ids(*args, **kwargs):
        return set(by_id(lab.call(host, *args, **kwargs)))

    with lab.writing():
        assert ids("state.test") == ids("state.highstate", test=True, queue=True) == set(names)
        assert (
            ids("state.sls", "three", exclude=[{"id": "c"}]) == ids("state.sls_id", "b", "three") == {*"ab"}
        )
        dry = by_id(lab.call(host, "state.apply", "three", "test=True", pillar={"bias": 2}, saltenv="base"))
    assert dry["b"]["changes"] == {"Power.PerfBias": change(17, 2)}


def test_the_reference_page_says_what_sys_doc_says(lab):
    page = (ROOT / "docs/reference.md").read_text().splitlines()
    for listing, doc in [("sys.list_functions", "sys.doc"), ("sys.list_state_functions", "sys.state_doc")]:
        docs = lab.call(SPARE, doc)
        assert list(docs) == lab.call(SPARE, listing) != []
        for name, text in docs.items():
            assert any(f"`{name}`" in line and text.split("\n\n")[1] in line for line in page), name
