"""Runs `halosphere simulate`, and changes it from outside with pyvmomi, as an administrator would."""

import base64
import http.client
import json
import ssl
import subprocess
import tempfile
from pathlib import Path
from urllib.parse import urlsplit
from xml.etree import ElementTree
from xml.sax.saxutils import escape

from pyVim.connect import SmartConnect
from pyVim.task import WaitForTask
from pyVmomi import VmomiSupport, vim


def wait(task):
    """The result of a task, once it has one. Raises its fault if it fails."""
    WaitForTask(task)
    return task.info.result


def _resources():
    shares = vim.SharesInfo(level="normal", shares=0)
    each = vim.ResourceAllocationInfo(reservation=0, expandableReservation=True, limit=-1, shares=shares)
    return vim.ResourceConfigSpec(cpuAllocation=each, memoryAllocation=each)


def _fields(row):
    """A field that is repeated gives its last value."""
    return {field.tag.rpartition("}")[2]: field.text or "" for field in row}


class Simulator:
    """`with Simulator(binary, "--hosts", 3) as vc:` serves on a free loopback port.

    Finders take a name or an object. They share one session, `vc.si`, which is opened on first use, as the
    operator, so that these changes can be told from those made as `vc.user`. That session and the
    control API go backstage, so they meet no injected fault.
    """

    def __init__(self, binary, *args):
        self._command = [str(binary), "simulate", "--until-stdin-closes", *map(str, args)]
        if "--listen" not in self._command:
            self._command += ["--listen", "127.0.0.1:0"]
        self._si = None

    def __enter__(self):
        self._folder = tempfile.TemporaryDirectory(prefix="simulator-")
        self.ca_file = Path(self._folder.name) / "certificate.pem"
        command = [*self._command, "--cert-out", str(self.ca_file)]
        self.process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
        line = self.process.stdout.readline()
        if not line:
            self.__exit__()
            raise RuntimeError(f"{command} did not start; its error is on stderr")
        endpoint = json.loads(line)
        self.url, self.thumbprint = endpoint["url"], endpoint["thumbprint"]
        self.user, self.password = endpoint["user"], endpoint["password"]
        self.operator_user, self.read_only_user = endpoint["operator_user"], endpoint["read_only_user"]
        self.address, self.port = urlsplit(self.url).netloc, urlsplit(self.url).port
        self.backstage_port = urlsplit(endpoint["backstage_url"]).port
        self.tls = ssl.create_default_context(cafile=self.ca_file)
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.communicate()
        self._folder.cleanup()
        self._si = None

    def config(self, **overrides):
        """An entry for the engine's `vcenters`."""
        login = {"user": self.user, "password": self.password, "thumbprint": self.thumbprint}
        return {"host": self.address, **login, **overrides}

    # pyvmomi

    def connect(self, user=None, password=None, port=None):
        """A new session."""
        user, password, port = user or self.user, password or self.password, port or self.port
        return SmartConnect(host="127.0.0.1", port=port, user=user, pwd=password, sslContext=self.tls)

    @property
    def si(self):
        if self._si is None:
            self._si = self.connect(self.operator_user, port=self.backstage_port)
        return self._si

    @property
    def content(self):
        return self.si.RetrieveContent()

    def disconnect(self):
        """Ends the shared session, so that the counts show other clients alone."""
        if self._si is not None:
            self.content.sessionManager.Logout()
            self._si = None

    def all(self, kind):
        """Every object of a type, by name."""
        return {item.propSet[0].val: item.obj for item in self._retrieve(kind, ["name"])}

    def all_of(self, kind, path):
        """One property of every object of a type, by the object's name."""
        rows = ({it.name: it.val for it in item.propSet} for item in self._retrieve(kind, ["name", path]))
        return {row["name"]: row.get(path) for row in rows}

    def _retrieve(self, kind, paths):
        content, query = self.content, vim.PropertyCollector
        view = content.viewManager.CreateContainerView(content.rootFolder, [kind], True)
        step = query.TraversalSpec(type=vim.view.ContainerView, path="view")
        spec = query.FilterSpec(
            objectSet=[query.ObjectSpec(obj=view, skip=True, selectSet=[step])],
            propSet=[query.PropertySpec(type=kind, pathSet=paths)],
        )
        found = content.propertyCollector.RetrieveContents([spec])
        view.Destroy()
        return found

    def find(self, kind, name):
        return self.all(kind)[name] if isinstance(name, str) else name

    def host(self, name="esx0001.lab.test"):
        return self.find(vim.HostSystem, name)

    def host_config(self, part, host="esx0001.lab.test"):
        """One field of a host's `config`, all of which is slow to read."""
        query = vim.PropertyCollector
        spec = query.FilterSpec(
            objectSet=[query.ObjectSpec(obj=self.host(host))],
            propSet=[query.PropertySpec(type=vim.HostSystem, pathSet=[f"config.{part}"])],
        )
        return self.content.propertyCollector.RetrieveContents([spec])[0].propSet[0].val

    def cluster(self, name="cluster01"):
        return self.find(vim.ClusterComputeResource, name)

    def datacenter(self, name="dc1"):
        return self.find(vim.Datacenter, name)

    def vm(self, name="vm0001"):
        return self.find(vim.VirtualMachine, name)

    def portgroup(self, name="dvpg1"):
        return self.find(vim.dvs.DistributedVirtualPortgroup, name)

    def switch(self, name="dvs1"):
        return self.find(vim.DistributedVirtualSwitch, name)

    def datastore(self, name="datastore1"):
        return self.find(vim.Datastore, name)

    def options(self, host):
        """A host's option manager or, for `None`, vCenter's."""
        return self.content.setting if host is None else self.host(host).configManager.advancedOption

    def get_option(self, host, key):
        return self.options(host).QueryOptions(key)[0].value

    def set_option(self, host, key, value):
        """Sets an option, sending an integer as the type that the option has."""
        manager = self.options(host)
        if type(value) is int and isinstance(manager.QueryOptions(key)[0].value, VmomiSupport.long):
            value = VmomiSupport.long(value)
        manager.UpdateOptions([vim.option.OptionValue(key=key, value=value)])

    def add_host(self, name, cluster="cluster01", maintenance=False):
        self._json("POST", "/simulator/in-maintenance", {"hosts": [name] if maintenance else []})
        return wait(self.cluster(cluster).AddHost(vim.host.ConnectSpec(hostName=name, force=False), True))

    def add_vm(self, name, host="esx0001.lab.test", folder=None, **spec):
        host, folder = self.host(host), folder or self.datacenter().vmFolder
        return wait(folder.CreateVm(vim.vm.ConfigSpec(name=name, **spec), host.parent.resourcePool, host))

    def rename(self, entity, name):
        wait(entity.Rename(name))

    # Clusters, pools and vApps

    def reconfigure_cluster(self, cluster="cluster01", **spec):
        wait(self.cluster(cluster).ReconfigureEx(vim.cluster.ConfigSpecEx(**spec), True))

    def set_drs(self, enabled, cluster="cluster01"):
        self.reconfigure_cluster(cluster, drsConfig=vim.cluster.DrsConfigInfo(enabled=enabled))

    def add_rule(self, name, vms=("vm0001", "vm0003"), cluster="cluster01", enabled=True):
        """A rule that keeps machines apart."""
        rule = vim.cluster.AntiAffinityRuleSpec(name=name, enabled=enabled, vm=[self.vm(vm) for vm in vms])
        self.reconfigure_cluster(cluster, rulesSpec=[vim.cluster.RuleSpec(operation="add", info=rule)])

    def add_pool(self, name, cluster="cluster01"):
        """Switches DRS on, which a pool needs."""
        self.set_drs(True, cluster)
        return self.cluster(cluster).resourcePool.CreateResourcePool(name, _resources())

    def add_vapp(self, name, vms=(), folder=None, cluster="cluster01"):
        """A vApp with new machines of these names. Switches DRS on, which it needs."""
        self.set_drs(True, cluster)
        pool, folder = self.cluster(cluster).resourcePool, folder or self.datacenter().vmFolder
        vapp = pool.CreateVApp(name, _resources(), vim.vApp.VAppConfigSpec(), folder)
        for vm in vms:
            wait(vapp.CreateChildVM_Task(vim.vm.ConfigSpec(name=vm)))
        return vapp

    def events(self, **spec):
        """The events that pass this filter, oldest first."""
        return list(self.content.eventManager.QueryEvents(vim.event.EventFilterSpec(**spec)))[::-1]

    # Networks

    def network_system(self, host):
        return self.host(host).configManager.networkSystem

    def vswitch(self, host, name="vSwitch0"):
        """A standard switch as vCenter shows it, or `None`."""
        return next((it for it in self.network_system(host).networkInfo.vswitch if it.name == name), None)

    def host_portgroup(self, host, name="VM Network"):
        """A standard port group as vCenter shows it, or `None`."""
        groups = self.network_system(host).networkInfo.portgroup
        return next((it for it in groups if it.spec.name == name), None)

    def add_vswitch(self, host, name, uplinks=(), **spec):
        bridge = vim.host.VirtualSwitch.BondBridge(nicDevice=list(uplinks)) if uplinks else None
        spec = vim.host.VirtualSwitch.Specification(numPorts=128, bridge=bridge, **spec)
        self.network_system(host).AddVirtualSwitch(name, spec)

    def update_vswitch(self, host, name="vSwitch0", **fields):
        """Replaces these fields of the switch's specification, and keeps the others."""
        spec = self.vswitch(host, name).spec
        for field, value in fields.items():
            setattr(spec, field, value)
        self.network_system(host).UpdateVirtualSwitch(name, spec)

    def add_host_portgroup(self, host, name, vswitch="vSwitch0", vlan=0, policy=None):
        policy = policy or vim.host.NetworkPolicy()
        spec = vim.host.PortGroup.Specification(name=name, vlanId=vlan, vswitchName=vswitch, policy=policy)
        self.network_system(host).AddPortGroup(spec)

    def update_host_portgroup(self, host, group="VM Network", **fields):
        """Replaces these fields of the port group's specification, such as `vlanId`, and keeps the others."""
        spec = self.host_portgroup(host, group).spec
        for field, value in fields.items():
            setattr(spec, field, value)
        self.network_system(host).UpdatePortGroup(group, spec)

    def connect_vm(self, vm, portgroup):
        """Puts a machine's network adapter on a standard port group."""
        vm = self.vm(vm)
        adapter = next(it for it in vm.config.hardware.device if it.key == 4000)
        adapter.backing.deviceName = portgroup
        change = vim.vm.device.VirtualDeviceSpec(operation="edit", device=adapter)
        wait(vm.Reconfigure(vim.vm.ConfigSpec(deviceChange=[change])))

    def add_switch(self, name, folder=None, **spec):
        config = vim.dvs.VmwareDistributedVirtualSwitch.ConfigSpec(name=name, **spec)
        folder = folder or self.datacenter().networkFolder
        return wait(folder.CreateDVS_Task(vim.DistributedVirtualSwitch.CreateSpec(configSpec=config)))

    def reconfigure_switch(self, switch="dvs1", **spec):
        switch = self.switch(switch)
        wait(switch.Reconfigure(type(switch).ConfigSpec(configVersion=switch.config.configVersion, **spec)))

    def add_portgroup(self, name, switch="dvs1"):
        """A new distributed port group. Another switch may have one of the same name."""
        switch = self.switch(switch)
        spec = vim.dvs.DistributedVirtualPortgroup.ConfigSpec(name=name, type="earlyBinding")
        wait(switch.AddDVPortgroup_Task([spec]))
        return switch.portgroup[-1]

    # HTTP and tags

    def request(self, method, path, body=None, headers=None, port=None):
        """The status and the text of a response. A body that is not text is sent as JSON."""
        if body is not None and not isinstance(body, (str, bytes)):
            body = json.dumps(body)
        connection = http.client.HTTPSConnection("127.0.0.1", port or self.port, context=self.tls, timeout=60)
        try:
            connection.request(method, path, body, headers or {})
            response = connection.getresponse()
            return response.status, response.read().decode()
        finally:
            connection.close()

    def _json(self, method, path, body=None, headers=None):
        status, text = self.request(method, path, body, headers, self.backstage_port)
        if status >= 300:
            raise RuntimeError(f"{method} {path}: {status} {text}")
        return json.loads(text or "null")

    def api(self, method, path, body=None, user=None):
        """Calls `/api/<path>` in a session of its own."""
        login = base64.b64encode(f"{user or self.operator_user}:{self.password}".encode()).decode()
        token = self._json("POST", "/api/session", headers={"Authorization": f"Basic {login}"})
        headers = {"vmware-api-session-id": token}
        try:
            return self._json(method, f"/api/{path}", body, headers)
        finally:
            self._json("DELETE", "/api/session", headers=headers)

    def rest(self, method, path, body=None, user=None):
        return self.api(method, f"cis/tagging/{path}", body, user)

    def _ensure(self, kind, identity, **rest):
        for found in self.rest("GET", kind):
            if identity.items() <= self.rest("GET", f"{kind}/{found}").items():
                return found
        return self.rest("POST", kind, {**identity, **rest, "description": ""})

    def tag(self, entity, category, name, attach=True):
        """Attaches or detaches a tag, creating it and its category when needed. Returns its id."""
        category = self._ensure("category", {"name": category}, cardinality="MULTIPLE", associable_types=[])
        tag = self._ensure("tag", {"name": name, "category_id": category})
        body = {"object_id": {"id": entity._moId, "type": entity._wsdlName}}
        self.rest("POST", f"tag-association/{tag}?action={'attach' if attach else 'detach'}", body)
        return tag

    # esxcli, which pyvmomi lacks

    def _soap(self, method, kind, this, body=""):
        call = f'<{method} xmlns="urn:vim25"><_this type="{kind}">{this}</_this>{body}</{method}>'
        envelope, cookie = f"<Envelope><Body>{call}</Body></Envelope>", {"Cookie": self.si._stub.cookie}
        status, reply = self.request("POST", "/sdk", envelope.encode(), cookie, self.backstage_port)
        if status != 200:
            raise RuntimeError(f"{method}: {status} {reply}")
        return ElementTree.fromstring(reply).find(".//{*}returnval")

    def esxcli(self, host, command, /, **arguments):
        """Runs such as `system account list`. Gives a list of rows, one row or a value, all as text."""
        words = command.split()
        body = f"<moid>ha-cli-handler-{'-'.join(words[:-1])}</moid><version>urn:vim25/5.0</version>"
        body += f"<method>vim.EsxCLI.{'.'.join(words)}</method>"
        for name, value in arguments.items():
            text = escape(json.dumps(value) if isinstance(value, bool) else str(value))
            body += f"<argument><name>{name}</name><val>{escape(f'<{name}>{text}</{name}>')}</val></argument>"
        executer = self._soap("RetrieveManagedMethodExecuter", "HostSystem", self.host(host)._moId)
        reply = self._soap("ExecuteSoap", executer.get("type"), executer.text, body)
        if fault := reply.findtext(".//{*}faultDetail"):
            raise RuntimeError(f"esxcli {command}: {fault}")
        output = ElementTree.fromstring(reply.findtext("{*}response") or "<obj/>")
        if any(kind.startswith("ArrayOf") for kind in output.attrib.values()):
            return [_fields(row) for row in output]
        return _fields(output) or output.text

    # The control API

    def control(self, command, /, **body):
        """Any `POST` of the control API."""
        return self._json("POST", f"/simulator/{command}", body)

    def write_requests(self):
        """The writes since the last call, SOAP and REST, as they were sent."""
        return self._json("GET", "/simulator/write-requests")

    def stats(self):
        """The counts that docs/simulator.md lists."""
        return self._json("GET", "/simulator/stats")

    def reset_stats(self):
        self._json("POST", "/simulator/reset-stats")

    def capture(self, enabled=True):
        self._json("POST", "/simulator/capture", {"enabled": enabled})

    def captured(self):
        """The SOAP requests since the last call, each as {method, soap_action, body}."""
        return self._json("GET", "/simulator/capture")

    def expire_sessions(self):
        """Ends every session. Objects found before this must be found again."""
        self._json("POST", "/simulator/expire-sessions")
        self._si = None

    def stop(self):
        """Refuses connections until `start`, and ends every session."""
        self._json("POST", "/simulator/stop")
        self._si = None

    def start(self):
        self._json("POST", "/simulator/start")
        self._si = None

    def inject(self, fault, times=1, matching="", after=0):
        """Requests that hold that text meet the fault, once `after` of them have passed. `None` ends it."""
        body = {"fault": fault, "times": times, "matching": matching, "after": after}
        self._json("POST", "/simulator/fault", body)

    def page(self, objects):
        self._json("POST", "/simulator/page", {"objects": objects})

    def hide(self, *names, everything=False):
        """No view holds these objects, and all others show again."""
        self._json("POST", "/simulator/hide", {"names": names, "all": everything})

    def copy(self, model, names, addresses=None):
        """Those hosts or machines get the model's settings. `addresses` is by host, and then by adapter."""
        self._json("POST", "/simulator/copy", {"from": model, "to": names, "addresses": addresses or {}})

    def hold(self, host, held=True):
        """From now on, changes are as if made on the host itself, and do not reach its properties."""
        self._json("POST", "/simulator/hold", {"host": host, "held": held})

    def ignore_option(self, key, ignored=True):
        self._json("POST", "/simulator/ignore-option", {"key": key, "ignored": ignored})

    def deny(self, method, privilege=None, denied=True):
        self._json("POST", "/simulator/deny", {"method": method, "denied": denied, "privilege": privilege})

    def set_datastore(self, name="datastore1", free_percent=None, accessible=None):
        body = {"name": name, "free_percent": free_percent, "accessible": accessible}
        self._json("POST", "/simulator/datastore", body)

    def set_property(self, entity, path, value):
        """Sets one text, number or flag of an object, with no task. `None` unsets it."""
        name = entity if isinstance(entity, str) else entity._moId
        self._json("POST", "/simulator/set", {"name": name, "path": path, "value": value})

    def give_to_nsx(self, portgroup):
        self.set_property(portgroup, "config.backingType", "nsx")

    def set_mac_policy(self, portgroup, **flags):
        """Sets flags of `macManagementPolicy` and leaves `securityPolicy` as it is. `None` drops a flag."""
        for flag, value in flags.items():
            self.set_property(portgroup, f"config.defaultPortConfig.macManagementPolicy.{flag}", value)

    def set_evc(self, mode, cluster="cluster01"):
        self.set_property(cluster, "summary.currentEVCModeKey", mode)

    def use_configuration_profiles(self, cluster="cluster01", enabled=True):
        for flag in ("lifecycleManaged", "configManagerEnabled"):
            self.set_property(cluster, flag, enabled)

    def push(self, entity, path, pushed):
        """Whether filters report changes to a property. With `None` for vCenter, the path is `setting`."""
        entity = self.content.setting if entity is None else entity
        named = (
            {"name": entity} if isinstance(entity, str) else {"name": entity._moId, "type": entity._wsdlName}
        )
        self._json("POST", "/simulator/push", {**named, "path": path, "pushed": pushed})

    def swap_hosts(self, first, second):
        """Each takes the other's moid, as in a restored vCenter. Ends every session."""
        self._json("POST", "/simulator/swap-hosts", {"hosts": [first, second]})
        self._si = None

    def writes(self):
        """The record of writes that docs/simulator.md describes, oldest first."""
        return self._json("GET", "/simulator/writes")

    def task_time(self, method, ms=3_600_000):
        """By default its tasks run until `finish_tasks`. 0 makes later ones quick again."""
        self._json("POST", "/simulator/task-time", {"method": method, "ms": ms})

    def finish_tasks(self):
        self._json("POST", "/simulator/finish-tasks")

    def lag(self, ms=3_600_000):
        """Properties catch up now, and from now on lag this long behind a write. 0 ends that."""
        self._json("POST", "/simulator/lag", {"ms": ms})

    def refuse_login(self, refused=True, user=None):
        self._json("POST", "/simulator/account", {"user": user or self.user, "refused": refused})

    def hide_tags(self, hidden=True, user=None):
        self._json("POST", "/simulator/account", {"user": user or self.user, "sees_tags": not hidden})

    def rest_limit(self, size):
        """The longest REST reply in bytes; `None` is vCenter's 7 MB."""
        self._json("POST", "/simulator/rest-limit", {"bytes": size})

    def internal_version(self, enabled=True):
        self._json("POST", "/simulator/internal-version", {"enabled": enabled})

    def next_event_key(self, key):
        self._json("POST", "/simulator/event-key", {"next": key})

    def fail_esxcli(self, host, error):
        """Every esxcli command on the host fails with this message. `None` ends that."""
        self._json("POST", "/simulator/esxcli", {"host": host, "error": error})
