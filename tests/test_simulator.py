"""The simulator's command line, sessions and wire format, with pyvmomi as the judge."""

import hashlib
import re
import ssl
import subprocess
from xml.etree import ElementTree

import pytest
from pyVmomi import SoapAdapter, vim, vmodl

from support.vsphere import Simulator, wait

Query = vim.PropertyCollector


@pytest.fixture
def vc(binary):
    with Simulator(binary) as simulator:
        yield simulator


def retrieve(content, obj, *paths):
    properties = Query.PropertySpec(type=type(obj), pathSet=list(paths), all=not paths)
    spec = Query.FilterSpec(objectSet=[Query.ObjectSpec(obj=obj)], propSet=[properties])
    return content.propertyCollector.RetrievePropertiesEx([spec], Query.RetrieveOptions()).objects[0]


def test_counts_are_dealt_round_the_clusters(binary):
    with Simulator(binary, "--clusters", 2, "--hosts", 3, "--vms", 4, "--domain", "x.test") as vc:
        assert [host.name for host in vc.cluster("cluster01").host] == ["esx0001.x.test", "esx0003.x.test"]
        assert [vm.name for vm in vc.host("esx0001.x.test").vm] == ["vm0001", "vm0004"]
        assert vc.cluster("cluster02").summary.numHosts == 1


def test_the_thumbprint_is_that_of_the_certificate(vc):
    served = ssl.PEM_cert_to_DER_cert(ssl.get_server_certificate(("127.0.0.1", vc.port)))
    assert vc.thumbprint == hashlib.sha256(served).digest().hex(":").upper()


@pytest.mark.parametrize(
    ("args", "message"),
    [
        (["--hosts", "0"], "at least one host"),
        (["--load", "."], "holds no ServiceInstance"),
        (["--task-ms", "Login=5"], "no method that leaves a task"),
    ],
)
def test_an_inventory_that_cannot_be_built_is_explained(binary, tmp_path, args, message):
    command = [binary, "simulate", "--listen", "127.0.0.1:0", *args]
    result = subprocess.run(command, capture_output=True, text=True, cwd=tmp_path, timeout=60)
    assert (result.returncode, result.stdout) == (2, "")
    assert message in result.stderr


def test_pyvmomi_accepts_every_property_of_every_kind(binary):
    with Simulator(binary, "--clusters", 1, "--hosts", 1, "--vms", 1) as vc:
        task = vc.vm().PowerOn()
        with pytest.raises(vim.fault.InvalidPowerState):
            wait(task)
        content = vc.content
        for obj in [*vc.all(vim.ManagedEntity).values(), content.setting, content.sessionManager, task]:
            paths = [p.name for p in type(obj)._GetPropertyList() if "v9" not in p.version]
            found = retrieve(content, obj, *paths)
            assert found.propSet
            for prop in found.propSet:
                declared = type(obj)._GetPropertyInfo(prop.name).type
                assert isinstance(prop.val, list) == issubclass(declared, list), prop.name
                items = prop.val if isinstance(prop.val, list) else [prop.val]
                # The names of types travel as plain strings, as they do in the recording.
                expected = str if prop.name == "childType" else getattr(declared, "Item", declared)
                assert all(isinstance(item, expected) for item in items), prop.name
                # Serialising checks that every required field is there.
                SoapAdapter.Serialize(prop, version="vim.version.v8_0_3_0")


def test_a_standalone_host_is_a_host_agent(binary):
    with Simulator(binary, "--standalone") as vc:
        assert (vc.content.about.apiType, vc.user) == ("HostAgent", "root")
        assert (vc.host()._moId, vc.datacenter("ha-datacenter")._moId) == ("ha-host", "ha-datacenter")
        assert vc.content.customFieldsManager is None
        assert vc.request("POST", "/api/session")[0] == 404
        vc.set_option(vc.host(), "Power.PerfBias", 3)
        assert vc.get_option(vc.host(), "Power.PerfBias") == 3


def test_a_recording_can_be_read_and_written(binary, shared):
    with Simulator(binary, "--load", shared / "data/recording") as vc:
        hosts = vc.all(vim.HostSystem)
        assert sorted(hosts) == ["10.67.10.11", "10.67.10.12", "10.67.10.13"]
        assert len(vc.all(vim.VirtualMachine)) == 2
        host = hosts["10.67.10.12"]
        assert (host.summary.hardware.vendor, host.summary.config.product.version) == ("HP", "6.7.0")
        assert host.configManager.dateTimeSystem.dateTimeInfo.ntpConfig.server == ["time.sddc.lab"]
        vc.set_option(host, "Power.PerfBias", 4)
        assert [vc.get_option(name, "Power.PerfBias") for name in sorted(hosts)] == [17, 4, 17]
        assert vc.get_option(None, "event.maxAge") == 30


def test_a_recording_is_served_without_loss(binary, shared):
    def leaves(element):
        return [(it.tag.split("}")[-1], it.text or "") for it in element.iterfind(".//*") if not len(it)]

    with Simulator(binary, "--load", shared / "data/recording") as vc:
        compared = 0
        for file in sorted((shared / "data/recording").iterdir()):
            recorded = ElementTree.parse(file).getroot()
            this = f'<_this type="{recorded[0].get("type")}">{recorded[0].text}</_this>'
            for name, value in recorded.iterfind("propSet"):
                if name.text in ("config", "configurationEx", "hardware", "runtime", "guest", "setting"):
                    call = f'<Fetch xmlns="urn:vim25">{this}<prop>{name.text}</prop></Fetch>'
                    body, cookie = f"<Envelope><Body>{call}</Body></Envelope>", vc.si._stub.cookie
                    served = ElementTree.fromstring(vc.request("POST", "/sdk", body, {"Cookie": cookie})[1])
                    assert leaves(served.find(".//{*}returnval")) == leaves(value), (file.name, name.text)
                    compared += 1
        assert compared == 17


def test_logins_and_sessions_are_counted(vc):
    with pytest.raises(vim.fault.InvalidLogin):
        vc.connect(password="wrong")
    other = vc.connect().RetrieveContent().sessionManager
    sessions = vc.content.sessionManager
    assert len(sessions.sessionList) == 2
    sessions.TerminateSession([other.currentSession.key])
    assert other.currentSession is None
    vc.disconnect()
    assert {"logins": 2, "failed_logins": 1, "soap_sessions": 0}.items() <= vc.stats().items()


def test_a_dead_session_reads_only_faults(vc):
    si, content, host = vc.si, vc.content, vc.host()
    vc.expire_sessions()
    found = retrieve(content, host, "name")
    assert not found.propSet
    assert isinstance(found.missingSet[0].fault, vim.fault.NotAuthenticated)
    with pytest.raises(vim.fault.NotAuthenticated):
        si.CurrentTime()


def test_the_read_only_account_reads_and_cannot_write(vc):
    si = vc.connect(vc.read_only_user)
    content, host = si.RetrieveContent(), vim.HostSystem(vc.host()._moId, si._stub)
    assert host.configManager.advancedOption.QueryOptions("DCUI.Access")[0].value == "root"
    with pytest.raises(vim.fault.NoPermission) as refusal:
        host.configManager.serviceSystem.Refresh()
    assert (refusal.value.privilegeId, refusal.value.object) == ("Host.Config.NetService", host)
    key, privileges = content.sessionManager.currentSession.key, ["System.Read", "Host.Config.Settings"]
    assert content.authorizationManager.HasPrivilegeOnEntity(host, key, privileges) == [True, False]


def test_a_method_can_be_denied_and_allowed_again(vc):
    vc.deny("UpdateOptions")
    with pytest.raises(vim.fault.NoPermission) as refusal:
        vc.set_option(vc.host(), "Power.PerfBias", 1)
    assert refusal.value.privilegeId == "Host.Config.AdvancedConfig"
    vc.deny("UpdateOptions", denied=False)
    vc.set_option(vc.host(), "Power.PerfBias", 1)
    assert vc.stats()["writes"] == {"UpdateOptions": 1}


def test_unknown_properties_and_objects_are_faults(vc):
    for obj, path in [
        (vc.host(), "nope"),
        (vc.host(), "config.nope"),
        (vc.cluster(), "configurationEx.rule"),
    ]:
        with pytest.raises(vmodl.query.InvalidProperty):
            retrieve(vc.content, obj, path)
    with pytest.raises(vmodl.fault.ManagedObjectNotFound):
        retrieve(vc.content, vim.HostSystem("host-0"), "name")


def test_a_captured_request_is_refused_once_its_elements_are_out_of_order(vc):
    vc.capture()
    vc.connect()
    (login,) = (request["body"] for request in vc.captured() if request["method"] == "Login")
    assert vc.request("POST", "/sdk", login)[0] == 200
    user, password = re.search("(<userName.*)(<password.*</password>)", login).groups()
    for broken in [login.replace(user + password, password + user), login[:-30], "\xff"]:
        status, text = vc.request("POST", "/sdk", broken)
        assert (status, "InvalidRequestFault" in text) == (500, True)


def test_tags_are_listed_with_their_objects(vc):
    host, vm = vc.host(), vc.vm()
    tag = vc.tag(host, "env", "prod")
    assert vc.tag(vm, "env", "prod") == tag
    vc.tag(vm, "env", "prod", attach=False)
    path = "tag-association?action=list-attached-objects-on-tags"
    listed = vc.rest("POST", path, {"tag_ids": [tag]}, user=vc.read_only_user)
    assert listed == [{"tag_id": tag, "object_ids": [{"id": host._moId, "type": "HostSystem"}]}]
    assert vc.rest("GET", "category/" + vc.rest("GET", f"tag/{tag}")["category_id"])["name"] == "env"
    with pytest.raises(RuntimeError, match="403"):
        vc.rest("DELETE", f"tag/{tag}", user=vc.read_only_user)
    assert vc.request("GET", "/api/cis/tagging/tag")[0] == 401
    assert vc.stats()["rest_sessions"] == 0


@pytest.mark.parametrize(
    ("estate", "hosts"), [("vcenter-7-esxi-6.7", 3), ("vcenter-7-esxi-7", 2), ("vsphere-8.0.3", 1)]
)
def test_every_recorded_estate_is_served(binary, shared, estate, hosts):
    folder = shared / "data/estates" / estate
    with Simulator(binary, "--load", folder) as vc:
        content = vc.content
        assert len(vc.all(vim.HostSystem)) == hosts
        for kind in (
            vim.VirtualMachine,
            vim.Datastore,
            vim.VirtualApp,
            vim.dvs.VmwareDistributedVirtualSwitch,
        ):
            found = content.viewManager.CreateContainerView(content.rootFolder, [kind], True).view
            assert len(found) == len(list(folder.glob(f"*-{kind._wsdlName}-*"))), kind
            assert all(retrieve(content, it, "name", "summary").propSet for it in found[:3])


def test_an_account_can_be_refused_or_see_no_tags(vc):
    tag = vc.tag(vc.host(), "env", "prod")
    vc.hide_tags()
    assert (vc.rest("GET", "tag", user=vc.user), vc.rest("GET", "tag")) == ([], [tag])
    vc.refuse_login()
    with pytest.raises(vim.fault.InvalidLogin):
        vc.connect()
    with pytest.raises(RuntimeError, match="401"):
        vc.rest("GET", "tag", user=vc.user)
    vc.refuse_login(False)
    assert vc.connect().CurrentTime()


def test_a_rest_reply_past_the_limit_is_refused(vc):
    vc.tag(vc.host(), "env", "prod")
    vc.rest_limit(20)
    with pytest.raises(RuntimeError, match=r"500.*UNABLE_TO_ALLOCATE_RESOURCE"):
        vc.rest("GET", "tag")
    vc.rest_limit(None)
    assert len(vc.rest("GET", "tag")) == 1


def test_a_long_reply_is_compressed_only_for_a_client_that_asks(vc):
    manager = vc.options(vc.host())
    for asks in (False, True):
        vc.si._stub._acceptCompressedResponses = asks
        vc.reset_stats()
        assert len(manager.QueryOptions()) > 1000
        assert vc.stats()["gzipped"] == asks


def test_an_internal_name_can_stand_before_the_versions(vc):
    vc.internal_version()
    listed = re.findall("<version>(.*?)<", vc.request("GET", "/sdk/vimServiceVersions.xml")[1])
    assert "." not in listed[0] and listed[1] == "8.0.3.0"
    assert vc.connect()._stub.version == "vim.version.v8_0_3_0"


def test_esxcli_answers_in_its_own_namespace_and_fails_with_status_200(vc):
    def call(method, kind, this, body=""):
        text = f'<{method} xmlns="urn:vim25"><_this type="{kind}">{this}</_this>{body}</{method}>'
        cookie = {"Cookie": vc.si._stub.cookie}
        status, reply = vc.request("POST", "/sdk", f"<Envelope><Body>{text}</Body></Envelope>", cookie)
        return status, ElementTree.fromstring(reply)

    def execute(moid="ha-cli-handler-system-version"):
        body = f"<moid>{moid}</moid><version>urn:vim25/5.0</version>"
        body += "<method>vim.EsxCLI.system.version.get</method>"
        return call("ExecuteSoap", executer.get("type"), executer.text, body)

    executer = call("RetrieveManagedMethodExecuter", "HostSystem", vc.host()._moId)[1].find(".//{*}returnval")
    inner = ElementTree.fromstring(execute()[1].findtext(".//{urn:reflect}response"))
    assert inner.findtext("{*}Version") == vc.host_config("product").version
    status, reply = execute("ha-cli-handler-nope")
    assert (status, reply.findtext(".//{*}invalidProperty")) == (500, "moid")
    vc.fail_esxcli("esx0001.lab.test", "<no> & more")
    status, reply = execute()
    inner = ElementTree.fromstring(reply.findtext(".//{urn:reflect}faultDetail"))
    assert (status, inner.findtext(".//{*}errMsg")) == (200, "<no> & more")
