"""The baseline with the pillar and top files of release 0.1.0, on a real master.

The simulator serves a recording, whose raw XML is the judge.
"""

import csv
import fnmatch
import re
from pathlib import Path
from xml.etree import ElementTree

import pytest
import yaml

from support.baseline import DATACENTER, VCENTER, VM, by_id, esx, start
from support.jobs import printed
from support.shipped import failures, files_in, run
from support.vsphere import Simulator

SITE = {
    "banner": "This system is for authorised use only. Activity on it is recorded.\n",
    "log_host": "ssl://logs.example.com:1514",
    "ntp_servers": ["ntp1.example.com", "ntp2.example.com"],
    "builds": ["24280767"],
    "admins_group": "Host Administrators",
    "lockdown_exceptions": [],
}
FILES = files_in(Path(__file__).parents[1] / "examples/baselines") | {
    "pillar/baseline.sls": yaml.safe_dump({"baseline": SITE}),
    "pillar/top.sls": "base: {'os:ESXi': [match: grain, baseline]}",
}
FILES["states/top.sls"] += "  'vsphere:kind:datacenter': [match: grain, baseline.datacenter]\n"
CONTROL = r"[A-Z]{4}-80-\d{6}"
TYPE = "{http://www.w3.org/2001/XMLSchema-instance}type"
# The recording does not hold these, so the simulator makes them up.
UNRECORDED = {"ESXI-80-000133", "ESXI-80-000201"}
# Edits to a copy of the recording, so that checks which it passes are also seen to fail, and the reverse.
BENDS = {
    r"<vlanId>\d+<": "<vlanId>4095<",
    r"(<(?:incoming|outgoing)Blocked>)true": r"\1false",
    r"<allIp>true": "<allIp>false",
    r"time\.sddc\.lab": SITE["ntp_servers"][0],
    r"<build>15160138": f"<build>{SITE['builds'][0]}",
    r"lockdownDisabled": "lockdownStrict",
    r"<diskMode>persistent": "<diskMode>independent_nonpersistent",
    r"<connected>false": "<connected>true",
    r"<enableLogging>true": "<enableLogging>false",
    r">opportunistic<": ">disabled<",
    r'"VirtualKeyboard"': '"VirtualFloppy"',
    r'"VirtualPointingDevice"': '"VirtualParallelPort"',
    r'"VirtualSIOController"': '"VirtualSerialPort"',
    r'"VirtualPS2Controller"': '"VirtualPCIPassthrough"',
    r'"VirtualUSB\w*Controller"': '"VirtualIDEController"',
    r">nvram<": ">ethernet0.filter1.name<",
    r">hpet0\.present<": ">mks.enable3d<",
}


def controls(prefix):
    text = "".join(text for path, text in FILES.items() if path.startswith(prefix))
    return re.findall(f"- control: ({CONTROL})", text)


@pytest.fixture(scope="module")
def rows(shared):
    with (shared / "data/stig-controls.csv").open() as table:
        return list(csv.DictReader(table))


@pytest.fixture(scope="module")
def recordings(shared, tmp_path_factory):
    bent = tmp_path_factory.mktemp("bent")
    for path in (shared / "data/recording").glob("*.xml"):
        text = path.read_text()
        for pattern, replacement in (
            BENDS.items() if re.search("HostSystem|VirtualMachine", path.name) else ()
        ):
            text = re.sub(pattern, replacement, text)
        (bent / path.name).write_text(text)
    return {"rec": shared / "data/recording", "bent": bent}


@pytest.fixture(scope="module")
def lab(binary, recordings):
    with (
        Simulator(binary, "--hosts", 1, "--vms", 1, "--clusters", 1, "--esxi-version", "6.7") as vc,
        Simulator(binary, "--load", recordings["rec"]) as rec,
        Simulator(binary, "--load", recordings["bent"]) as bent,
    ):
        vcenters = {
            "vc1": vc.config(),
            "rec": rec.config(read_only=True),
            "bent": bent.config(read_only=True),
        }
        with start(vc, FILES, {"vcenters": vcenters}) as lab:
            yield lab


def properties(path):
    return {item.findtext("name"): item.find("val") for item in ElementTree.parse(path).iter("propSet")}


def texts(element, path):
    return [found.text or "" for found in element.findall(path)]


def passes(row, value):
    """Reads the table's `passes_when`. `value` is None for a setting that is not there."""
    rule = re.sub(r" \(if .*", "", row["passes_when"])
    if value is None:
        return rule.endswith("absent")
    site = {"<DoD banner>": SITE["banner"], "<site value>": SITE["log_host"], "<empty>": ""}
    if rule in site:
        return value == site[rule]

    def holds(term):
        sign, operand = re.fullmatch(r"(<=|>=|!=|)(.*)", term).groups()
        if sign in ("<=", ">="):
            return int(value) <= int(operand) if sign == "<=" else int(value) >= int(operand)
        return value != operand if sign else value.lower() in operand.lower().split("|")

    return all(map(holds, rule.removesuffix(" or absent").split(" and ")))


def option_passes(row, options):
    pattern = row["key"].replace(".N.", ".?.").lower()
    found = [item for item in options if fnmatch.fnmatchcase(item.findtext("key").lower(), pattern)]
    return all(passes(row, value) for value in [item.findtext("value") for item in found] or [None])


def host_passes(row, host):
    config, key = host["config"], row["key"]
    if row["where"].endswith("advancedOption"):
        return option_passes(row, config.findall("option"))
    if row["type"] == "service":
        service = config.find(f"service/service[key='{key}']")
        said = service is not None and " ".join(
            f"{tag}={service.findtext(tag)}" for tag in ("running", "policy")
        )
        return said == row["passes_when"]
    if key.startswith("vswitch+"):
        places = ("vswitch/spec/policy", "portgroup/computedPolicy")
        found = [texts(config, f"network/{place}/security/{key.split('.')[1]}") for place in places]
        return {*found[0], *found[1]} == {"false"}
    servers = set(texts(config, "dateTimeInfo/ntpConfig/server"))
    return {
        "ESXI-80-000008": config.findtext("lockdownMode") in ("lockdownNormal", "lockdownStrict"),
        "ESXI-80-000094": host["capability"].findtext("uefiSecureBoot") == "true",
        "ESXI-80-000124": bool(servers) and servers <= set(SITE["ntp_servers"]),
        "ESXI-80-000214": texts(config, "firewall/defaultPolicy/*") == ["true", "true"],
        "ESXI-80-000220": "4095" not in texts(config, "network/portgroup/spec/vlanId"),
        "ESXI-80-000221": config.findtext("product/build") in SITE["builds"],
        "ESXI-80-000239": "true" not in texts(config, "firewall/ruleset[enabled='true']/allowedHosts/allIp"),
    }[row["control"]]


def vm_passes(row, vm):
    config, key = vm["config"], row["key"]
    if row["where"].endswith("extraConfig"):
        return option_passes(row, config.findall("extraConfig"))
    if row["where"].endswith("config"):
        return passes(row, config.findtext(key.replace(".", "/")))
    kind, _, path = key.replace("USB controllers and devices", "VirtualUSB").partition(".")
    devices = [device for device in config.findall("hardware/device") if kind in device.get(TYPE)]
    return all(path and passes(row, device.findtext(path.replace(".", "/"))) for device in devices)


@pytest.mark.parametrize("vcenter", ["rec", "bent"])
def test_every_verdict_on_recorded_objects_is_that_of_the_raw_xml(lab, rows, recordings, vcenter):
    inventory = printed(lab.master.halosphere("inventory", "--json"))
    ids = {row["name"]: row["id"] for row in inventory if row["vcenter"] == vcenter}
    judges = {
        "host": ("*-HostSystem-*", host_passes),
        "vm": ("*-VirtualMachine-*", vm_passes),
        "vcenter": ("*-VpxSettings.xml", lambda row, settings: option_passes(row, settings["setting"])),
    }
    judged = 0
    for level, (pattern, judge) in judges.items():
        covered = set(controls(f"states/baseline/{level}")) & {row["control"] for row in rows} - UNRECORDED
        for raw in map(properties, recordings[vcenter].glob(pattern)):
            failing = {row["control"] for row in rows if row["control"] in covered and not judge(row, raw)}
            target = ids[raw["name"].text] if "name" in raw else f"vcenter.{vcenter}"
            states = lab.call(target, "drift.status")["states"]
            states = [state for state in states if state["control"] in covered]
            assert {state["control"] for state in states} == covered
            assert {state["control"] for state in states if state["status"] != "compliant"} == failing, target
            live = by_id(lab.job(target, "state.apply", test=True)["ret"])
            assert {state["control"] for state in states if not live[state["state_id"]]["result"]} == failing
            judged += len(covered)
    assert judged == 3 * 45 + 2 * 25 + 6


def test_applying_it_leaves_only_audits_and_options_that_the_host_lacks(lab, rows):
    managers = lab.vc.host().configManager
    managers.imageConfigManager.UpdateAcceptanceLevel("community")
    managers.hostAccessManager.UpdateLockdownExceptions(["stranger"])
    lab.single(DATACENTER, "vmware_datacenter.portgroup_security", "dvpg1", promiscuous=True)
    assert lab.vc.portgroup().config.defaultPortConfig.macManagementPolicy.allowPromiscuous
    released = {row["control"] for row in rows}

    def failed_on(target):
        """Those of the controls that came later may lack their site values."""
        own = {it["__id__"] for it in lab.call(target, "state.show_lowstate") if it["control"] in released}
        return {id_: why for id_, why in failures(run(lab, [target])).items() if id_ in own}

    assert failed_on(VM) == failed_on(DATACENTER) == {}
    assert all("has no value" in why for why in failed_on(VCENTER).values())
    assert lab.vc.get_option(None, "snmp.receiver.1.enabled") is False
    assert not lab.vc.portgroup().config.defaultPortConfig.macManagementPolicy.allowPromiscuous

    failed = failed_on(esx(1))
    lacking = {id_ for id_, why in failed.items() if "is not an option of this host" in why}
    assert len(lacking) == 7
    assert failed.keys() - lacking == {"the build is an approved one", "no ruleset is open to every address"}
    assert managers.imageConfigManager.QueryHostAcceptanceLevel() == "partner"
    assert managers.hostAccessManager.QueryLockdownExceptions() == []
    assert lab.vc.host_config("lockdownMode") == "lockdownNormal"
