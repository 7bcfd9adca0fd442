"""One real master with many vCenters, some of them wrongly set up. Every vCenter is simulated."""

import json
import ssl
import subprocess
from base64 import b64encode
from contextlib import ExitStack, closing
from http.client import HTTPSConnection
from pathlib import Path
from types import SimpleNamespace
from urllib.parse import urlsplit

import psutil
import pytest
from pyVim.connect import SmartConnect
from pyVmomi import vim

from saltext.halosphere.demo.lab import Master, free_ports, wait_until
from support.jobs import accepted, host, status, value, values, wait_logged
from support.vsphere import Simulator

VCSIM = Path(__file__).parents[1] / ".build" / "vcsim"
OPTION = "Security.AccountLockFailures"
SMALL = ["--clusters", 1, "--hosts", 1, "--vms", 0]
#: For govmomi's simulator, which is this test's own child, and whose certificate names no address.
UNVERIFIED = ssl._create_unverified_context()
needs_vcsim = pytest.mark.skipif(not VCSIM.exists(), reason="needs .build/vcsim, from tests/govmomi/build")


def vcsim(stack, *args):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    login = json.loads(stack.enter_context(subprocess.Popen([VCSIM, *args], **pipes)).stdout.readline())
    return {"host": login.pop("url"), **login}


@pytest.fixture(scope="module")
def lab(binary):
    with ExitStack() as stack:

        def simulate(domain, *args):
            return stack.enter_context(Simulator(binary, *SMALL, "--domain", domain, *args))

        vc, rooted, guarded = simulate("lab.test"), simulate("rooted.test"), simulate("guarded.test")
        single = stack.enter_context(Simulator(binary, "--standalone", "--vms", 0))
        govmomi = {}
        if VCSIM.exists():
            govmomi = {"govmomi": vcsim(stack), "govmomi-esx": vcsim(stack, "-standalone")}
        master = stack.enter_context(closing(Master()))
        (port,) = free_ports(1)
        right, wrong = master.write("right", f"\ufeff{vc.password}\r\n"), master.write("wrong", "not it")
        vcenters = govmomi | {
            "pinned": vc.config(),
            "ca": vc.config(thumbprint=None, ca_file=str(vc.ca_file), host=vc.url),
            "roots": rooted.config(thumbprint=None),
            "file": vc.config(password=None, password_file=str(right), read_only=True),
            "sdb": vc.config(password="sdb://secrets/VCENTER_PASSWORD"),
            "single": single.config(),
            "untrusted": vc.config(thumbprint=None),
            "other-ca": vc.config(thumbprint=None, ca_file=str(rooted.ca_file)),
            "mispinned": vc.config(thumbprint=rooted.thumbprint),
            "refused": guarded.config(password=None, password_file=str(wrong)),
            "no-file": vc.config(password=None, password_file=str(master.root / "absent")),
            "relative": vc.config(password=None, password_file="vc.pw"),
            "misspelt": vc.config(readonly=True),
            "down": vc.config(host=f"127.0.0.1:{port}", thumbprint=None, verify_ssl=False),
        }
        kinds = ["vcenter", "datacenter", "cluster", "esxi", "vm"]
        master.config["engines"] = [
            {"halosphere": {"vcenters": vcenters, "kinds": kinds, "tags_interval": 2}}
        ]
        master.config["secrets"] = {"driver": "env"}
        master.write_state("top.sls", "base: {'*.down.test': [five], '*.rooted.test': [five]}")
        master.write_state("five.sls", f"{OPTION}: {{vmware_esxi.advanced_config_present: [value: 5]}}")
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("SSL_CERT_FILE", str(rooted.ca_file))
            patch.delenv("SSL_CERT_DIR", raising=False)
            patch.setenv("VCENTER_PASSWORD", vc.password)
            master.start()
        master.wait_ready()
        yield SimpleNamespace(
            master=master, vc=vc, rooted=rooted, guarded=guarded, single=single, port=port, govmomi=govmomi
        )


def of(lab, vcenter, fun, *arg, kind="*"):
    target = f"G@vsphere:vcenter:{vcenter} and G@vsphere:kind:{kind}"
    return values(lab.master, target, fun, *arg, tgt_type="compound")


@pytest.mark.parametrize("vcenter", ["pinned", "ca", "roots", "file", "sdb"])
def test_each_way_to_trust_and_to_log_in_works(lab, vcenter):
    assert list(of(lab, vcenter, "vmware_esxi.get_advanced_config", OPTION, kind="esxi").values()) == [
        {OPTION: 5}
    ]


@pytest.mark.parametrize(
    ("vcenter", "words"),
    [
        ("untrusted", ["certificate is not trusted", "{thumbprint}", "set `ca_file`"]),
        ("other-ca", ["certificate is not trusted"]),
        ("mispinned", ["does not match `thumbprint`", "{thumbprint}"]),
        ("refused", ["refused the login of 'administrator@vsphere.local'", "correct `user` or the password"]),
        ("no-file", ["cannot read password_file", "absent"]),
        ("relative", ["password_file: give the full path"]),
        ("misspelt", ["'readonly' is not an option", "did you mean 'read_only'?"]),
        ("down", ["cannot reach 127.0.0.1:{port}", "Connection refused", "check `host`"]),
    ],
)
def test_a_vcenter_that_cannot_be_used_says_why_in_the_log_and_in_status(lab, vcenter, words):
    report = status(lab.master)["vcenters"][vcenter]
    assert (report["state"], report["objects"]) == ("down", 0)
    assert report["error"] in wait_logged(lab.master, f"vCenter {vcenter} is down")
    for word in words:
        assert word.format(thumbprint=lab.vc.thumbprint, port=lab.port) in report["error"]


def test_read_only_refuses_a_write(lab):
    (answer,) = of(lab, "file", "vmware_esxi.set_advanced_config", OPTION, 1, kind="esxi").values()
    assert "read_only" in answer and lab.vc.stats()["writes"] == {}


def test_a_standalone_host_is_one_object(lab):
    ((id_, vsphere),) = of(lab, "single", "grains.get", "vsphere").items()
    assert vsphere["kind"] == "esxi" and not {"datacenter", "cluster"} & vsphere.keys()
    value(lab.master, id_, "vmware_esxi.set_advanced_config", OPTION, 2)
    assert value(lab.master, id_, "vmware_esxi.get_advanced_config", OPTION) == {OPTION: 2}
    assert lab.single.stats()["writes"] == {"UpdateOptions": 1}


@needs_vcsim
def test_govmomis_vcenter_is_read_written_and_watched(lab):
    report = status(lab.master)["vcenters"]["govmomi"]
    assert (report["state"], report["last_error"]) == ("up", None)
    hosts = of(lab, "govmomi", "grains.get", "vsphere:cluster", kind="esxi")
    assert hosts == {"dc0_h0": "", "dc0_c0_h0": "DC0_C0", "dc0_c0_h1": "DC0_C0", "dc0_c0_h2": "DC0_C0"}
    assert list(of(lab, "govmomi", "test.ping").values()) == [True] * (3 + 4 + 4)
    assert lab.master.log().count("tags of vCenter govmomi") == 0

    vm = "vm.govmomi.dc0_h0_vm0"
    (state,) = value(
        lab.master, vm, "state.single", "vmware_vm.extra_config_present", "a.b", value=1
    ).values()
    assert state["result"] is True and state["changes"], state

    login = lab.govmomi["govmomi"]
    address = {"host": "127.0.0.1", "port": urlsplit(login["host"]).port, "sslContext": UNVERIFIED}
    session = SmartConnect(user=login["user"], pwd=login["password"], **address)
    outside = vim.VirtualMachine(value(lab.master, vm, "grains.get", "vsphere:moid"), session._stub)
    outside.PowerOff()
    wait_until(lambda: value(lab.master, vm, "grains.get", "vsphere:power_state") == "poweredOff")


@needs_vcsim
def test_tags_are_read_from_govmomis_older_rest_api(lab):
    login, headers = lab.govmomi["govmomi"], {}

    def post(path, body=None):
        with closing(HTTPSConnection(urlsplit(login["host"]).netloc, context=UNVERIFIED)) as connection:
            connection.request("POST", f"/rest/com/vmware/cis/{path}", json.dumps(body), headers)
            return json.loads(connection.getresponse().read() or "{}").get("value")

    headers["Authorization"] = "Basic " + b64encode(f"{login['user']}:{login['password']}".encode()).decode()
    headers["vmware-api-session-id"] = post("session")
    category = post("tagging/category", {"create_spec": {"name": "tier", "cardinality": "MULTIPLE"}})
    tag = post("tagging/tag", {"create_spec": {"name": "gold", "category_id": category}})
    target = {"type": "HostSystem", "id": value(lab.master, "dc0_h0", "grains.get", "vsphere:moid")}
    post(f"tagging/tag-association/id:{tag}?~action=attach", {"object_id": target})
    expected = {"tier": ["gold"]}
    wait_until(lambda: value(lab.master, "dc0_h0", "grains.get", "vsphere:tags_by_category") == expected)


@needs_vcsim
def test_govmomis_standalone_host_is_read(lab):
    report = status(lab.master)["vcenters"]["govmomi-esx"]
    assert (report["state"], report["last_error"], report["objects"]) == ("up", None, 3)
    assert of(lab, "govmomi-esx", "grains.get", "kernel", kind="esxi") == {
        "localhost.localdomain": "VMkernel"
    }


def test_an_ended_session_costs_one_login_and_no_event(lab):
    id_ = host(1, "rooted.test")
    with lab.master.events() as events:
        lab.rooted.reset_stats()
        lab.rooted.expire_sessions()
        assert lab.master.cmd(id_, "state.apply")[id_]["retcode"] == 0
        lab.master.wait_ready()
        assert lab.rooted.stats()["calls"]["Login"] == 1
        lab.rooted.set_option(id_, OPTION, 1)
        events.wait(f"vsphere/esxi/{id_}/drift")
        lab.rooted.disconnect()
        assert not events.seen("vsphere/*/unknown") and not events.seen("vsphere/engine/vcenter_down")


def test_an_outage_removes_nothing_and_another_vcenter_in_its_place_inherits_nothing(lab, binary):
    master, id_ = lab.master, host(1, "down.test")

    def serve(domain="down.test"):
        return Simulator(binary, *SMALL, "--domain", domain, "--listen", f"127.0.0.1:{lab.port}")

    def ours(data):
        return data["vcenter"] == "down"

    with master.events() as events:
        with serve():
            events.wait("vsphere/engine/vcenter_up", ours)
            master.wait_ready()
            assert value(master, id_, "grains.setval", "rack", "r1") == {"rack": "r1"}
        events.wait("vsphere/engine/vcenter_down", ours)
        assert "vCenter down is down" in events.wait(f"vsphere/esxi/{id_}/unknown").data["reason"]
        pings = values(master, "vcenter.down,vcenter.ca", "test.ping", tgt_type="list")
        assert pings == {"vcenter.down": False, "vcenter.ca": True}
        assert "cannot reach" in value(master, id_, "vmware_esxi.get_advanced_config", OPTION)
        with serve():
            events.wait(f"vsphere/esxi/{id_}/compliant")
        assert not events.seen("vsphere/*/removed")

        # Its host has the same moid.
        with serve("other.test"):
            events.wait(f"vsphere/esxi/{id_}/removed")
            events.wait(f"vsphere/esxi/{host(1, 'other.test')}/added")
            assert value(master, host(1, "other.test"), "grains.get", "rack") == ""
            events.wait("vsphere/vcenter/vcenter.down/added")
            assert value(master, "vcenter.down", "test.ping") is True


def test_a_refused_password_is_tried_once_and_a_corrected_one_needs_no_restart(lab):
    assert lab.guarded.stats()["failed_logins"] == 1
    lab.master.write("wrong", lab.guarded.password)
    wait_until(lambda: "vcenter.refused" in accepted(lab.master))
    assert lab.guarded.password not in lab.master.log()


def test_stopping_logs_out_and_a_misspelt_engine_option_changes_nothing(lab):
    master = lab.master
    engine = psutil.Process(master.wait_ready()["pid"])
    master.stop()
    wait_until(lambda: not engine.is_running() or engine.status() == psutil.STATUS_ZOMBIE)
    assert (lab.vc.stats()["soap_sessions"], lab.vc.stats()["rest_sessions"]) == (0, 0)

    keys, block = accepted(master), master.config["engines"][0]["halosphere"]
    block["vcenter"] = block.pop("vcenters")
    master.start()
    assert "did you mean 'vcenters'?" in wait_logged(master, "'vcenter' is not an option")
    assert accepted(master) == keys
