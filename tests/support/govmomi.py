"""govmomi's simulator, which VMware wrote, and the states that run against it."""

import http.client
import json
import ssl
import subprocess
from base64 import b64encode
from contextlib import closing
from pathlib import Path
from urllib.parse import urlsplit

from pyVmomi import vim

from support.state_table.clusters import group, names, rule
from support.state_table.vcenter import POWER, has, permissions, privileges, role, tags_of
from support.vsphere import Simulator

PROGRAM = Path(__file__).parents[2] / ".build" / "vcsim"


class Govmomi(Simulator):
    """It has the finders of `Simulator`, and none of its controls."""

    def __init__(self):
        self._si = None

    def __enter__(self):
        self.process = subprocess.Popen([PROGRAM], stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        login = json.loads(self.process.stdout.readline())
        self.user = self.operator_user = login["user"]
        self.password, self.thumbprint = login["password"], login["thumbprint"]
        self.address, self.port = urlsplit(login["url"]).netloc, urlsplit(login["url"]).port
        # It is this test's own child, and its certificate names no address.
        self.backstage_port, self.tls = self.port, ssl._create_unverified_context()
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.communicate()

    def rest(self, method, path, body=None):
        """It has only the older API, under `/rest`."""

        def call(method, path, body, headers):
            with closing(http.client.HTTPSConnection(self.address, context=self.tls)) as connection:
                connection.request(method, f"/rest/com/vmware/cis/{path}", json.dumps(body), headers)
                return json.loads(connection.getresponse().read())["value"] or []

        login = b64encode(f"{self.user}:{self.password}".encode()).decode()
        session = {
            "vmware-api-session-id": call("POST", "session", None, {"Authorization": f"Basic {login}"})
        }
        return call(method, "tagging/" + path.replace("/", "/id:").replace("?", "?~"), body, session)


VCENTER, CLUSTER, VM = "vcenter.govmomi", "cluster.govmomi.dc0_c0", "vm.govmomi.dc0_c0_rp0_vm0"
C0, VMS, HOST = "DC0_C0", ["DC0_C0_RP0_VM0", "DC0_C0_RP0_VM1"], "DC0_C0_H0"


def options(vc):
    config = vc.vm(VMS[0]).config
    return config.flags.enableLogging, config.bootOptions and config.bootOptions.efiSecureBootEnabled


def prepare(vc):
    """Secure boot needs EFI, and a machine that is off."""
    vc.vm(VMS[0]).PowerOff()
    vc.vm(VMS[0]).Reconfigure(vim.vm.ConfigSpec(firmware="efi"))


# In order: target, state, name, arguments, and how pyvmomi or REST then sees that it holds.
STEPS = [
    (
        VCENTER,
        "vmware_vcenter.role_present",
        "ops",
        {"privilege_ids": POWER},
        lambda vc: privileges(vc, "ops") == POWER,
    ),
    (
        VCENTER,
        "vmware_esxi.role_present",
        "ops",
        {"privilege_ids": POWER[:1]},
        lambda vc: privileges(vc, "ops") == POWER[:1],
    ),
    (
        VM,
        "vsphere.permission_present",
        r"lab\ops",
        {"role": "ops", "group": True},
        lambda vc: permissions(vc, vc.vm(VMS[0])) == {r"lab\ops": ("ops", True, True)},
    ),
    (
        VM,
        "vsphere.permission_present",
        r"lab\ops",
        {"role": "ReadOnly", "propagate": False},
        lambda vc: permissions(vc, vc.vm(VMS[0])) == {r"lab\ops": ("ReadOnly", True, False)},
    ),
    (VM, "vsphere.permission_absent", r"lab\ops", {}, lambda vc: not permissions(vc, vc.vm(VMS[0]))),
    (VCENTER, "vmware_vcenter.role_absent", "ops", {}, lambda vc: not role(vc, "ops")),
    (
        CLUSTER,
        "vmware_cluster.group_present",
        "web",
        {"vms": VMS},
        lambda vc: (found := group(vc, "web", C0)) and names(found.vm) == VMS,
    ),
    (
        CLUSTER,
        "vmware_cluster.group_present",
        "rack",
        {"hosts": [HOST]},
        lambda vc: (found := group(vc, "rack", C0)) and names(found.host) == [HOST],
    ),
    (
        CLUSTER,
        "vmware_cluster.rule_present",
        "near",
        {"type": "host_affinity", "vm_group": "web", "host_group": "rack"},
        lambda vc: (found := rule(vc, "near", C0)) and found.affineHostGroupName == "rack",
    ),
    (
        CLUSTER,
        "vmware_cluster.rule_present",
        "apart",
        {"type": "anti_affinity", "vms": VMS},
        lambda vc: (found := rule(vc, "apart", C0)) and found.enabled and names(found.vm) == VMS,
    ),
    (
        CLUSTER,
        "vmware_cluster.rule_present",
        "apart",
        {"enabled": False},
        lambda vc: rule(vc, "apart", C0).enabled is False,
    ),
    (CLUSTER, "vmware_cluster.rule_absent", "near", {}, lambda vc: not rule(vc, "near", C0)),
    (CLUSTER, "vmware_cluster.group_absent", "rack", {}, lambda vc: not group(vc, "rack", C0)),
    (
        VCENTER,
        "vmware_tag.present_category",
        "tier",
        {"cardinality": "MULTIPLE", "associable_types": ["VirtualMachine"]},
        lambda vc: has(vc, "category", "tier", cardinality="MULTIPLE", associable_types=["VirtualMachine"]),
    ),
    (VCENTER, "vmware_tag.present", "gold", {"category": "tier"}, lambda vc: has(vc, "tag", "gold")),
    (
        VCENTER,
        "vmware_tag.present",
        "gold",
        {"description": "Fast"},
        lambda vc: has(vc, "tag", "gold", description="Fast"),
    ),
    (
        VM,
        "vsphere.tag_attached",
        "gold",
        {"category": "tier"},
        lambda vc: tags_of(vc, vc.vm(VMS[0])) == ["gold"],
    ),
    (VM, "vsphere.tag_detached", "gold", {"category": "tier"}, lambda vc: not tags_of(vc, vc.vm(VMS[0]))),
    (VCENTER, "vmware_tag.absent", "gold", {}, lambda vc: not has(vc, "tag", "gold")),
    (VCENTER, "vmware_tag.absent_category", "tier", {}, lambda vc: not has(vc, "category", "tier")),
    (
        VM,
        "vmware_vm.options_configured",
        "it",
        {"logging": False, "secure_boot": True},
        lambda vc: options(vc) == (False, True),
    ),
    (
        VM,
        "vmware_vm.extra_config_present",
        "log.keepOld",
        {"value": 10},
        lambda vc: ("log.keepOld", "10") in [(it.key, it.value) for it in vc.vm(VMS[0]).config.extraConfig],
    ),
]
