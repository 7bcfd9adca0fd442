"""A simulated vCenter whose hosts and VMs hold the workload's states, but for a tenth of them."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from pyVmomi import VmomiSupport, vim

import workload
from jobs import TIMEOUT, WrongAnswerError
from saltext.halosphere import binary
from saltext.halosphere.demo.lab import Master
from support import stig
from support.vsphere import Simulator

#: Dealt round the hosts. The first host of each is the model for the others.
VERSIONS = ["8.0.3", "6.7"]
HOSTS_PER_CLUSTER = 32
MODEL_VM = "vm0001"
KINDS = ["vcenter", "datacenter", "cluster", "esxi", "vm"]
#: The states that a drifted host breaks.
DRIFTED = {"accounts lock after three failed logins", "idle console sessions end", "the local shell is off"}


def is_drifted(number: int) -> bool:
    """A tenth of the hosts of each version, and of the VMs. None of them is a model."""
    return number % 20 in (3, 4)


@dataclass
class VCenter:
    name: str
    simulator: Simulator
    hosts: list[str]
    vms: list[str]

    def model_of(self, number: int) -> str:
        return self.hosts[(number - 1) % len(VERSIONS)]

    @property
    def models(self) -> list[str]:
        return self.hosts[: len(VERSIONS)]

    def vm_id(self, name: str) -> str:
        return f"vm.{self.name}.{name}"

    @cached_property
    def compliant(self) -> set[str]:
        """The ids of the hosts and VMs that hold every state. The older version lacks some of them."""
        hosts = [
            id_
            for number, id_ in enumerate(self.hosts, 1)
            if self.model_of(number) == self.hosts[0] and not is_drifted(number)
        ]
        return {*hosts, *(self.vm_id(vm) for number, vm in enumerate(self.vms, 1) if not is_drifted(number))}

    def managers(self, field: str) -> dict[str, Any]:
        """One of each host's managers, by the host's id. pyvmomi would read them one host at a time."""
        return self.simulator.all_of(vim.HostSystem, f"configManager.{field}")

    def calls(self) -> dict[str, int]:
        """By method, since `reset_stats`. The wait for changes goes on with or without work."""
        stats = self.simulator.stats()
        calls = {name: count for name, count in stats["calls"].items() if name != "WaitForUpdatesEx"}
        return calls | ({"REST": sum(stats["rest_calls"].values())} if stats["rest_calls"] else {})


def set_option(manager: Any, key: str, value: object) -> None:
    manager.UpdateOptions([vim.option.OptionValue(key=key, value=value)])


@contextmanager
def vcenters(
    hosts: int, vms: int = 0, domains: tuple[str, ...] = (workload.DOMAIN,)
) -> Iterator[list[VCenter]]:
    """One vCenter of that size for each domain."""
    shape = ["--hosts", hosts, "--clusters", -(-hosts // HOSTS_PER_CLUSTER), "--vms", vms]
    with ExitStack() as stack:
        made = []
        for number, domain in enumerate(domains, 1):
            flags = [*shape, "--domain", domain, "--esxi-version", ",".join(VERSIONS)]
            simulator = stack.enter_context(Simulator(binary.find(), *flags))
            names = [f"vm{number:04}" for number in range(1, vms + 1)]
            made.append(VCenter(f"vc{number}", simulator, workload.host_ids(hosts, domain), names))
        _set_up_models(made)
        for each in made:
            _copy_models(each)
            _drift(each)
        yield made


def _set_up_models(made: list[VCenter]) -> None:
    """An engine that sees only the models applies their states."""
    for each in made:
        each.simulator.control("hide", only=[*each.models, MODEL_VM])
    hosts = [host for each in made for host in each.models]
    master = Master({"vcenters": {each.name: each.simulator.config() for each in made}, "kinds": KINDS})
    workload.with_secrets(hosts).write(master)

    def apply(ids: list[str]) -> None:
        returns = master.client.cmd(ids, "state.apply", tgt_type="list", timeout=TIMEOUT)
        if not all(isinstance(returns.get(id_), dict) for id_ in ids):
            raise WrongAnswerError(f"the states could not be applied: {returns}")

    with master:
        master.wait_ready()
        # A vCenter's states make the tag that those of its VMs attach.
        apply([*hosts, *(f"vcenter.{each.name}" for each in made)])
        if vms := [each.vm_id(MODEL_VM) for each in made if each.vms]:
            apply(vms)
    for each in made:
        each.simulator.hide()
        for host in each.models:
            _meet_the_audits(each.simulator, host, is_new=host == each.hosts[0])


def _meet_the_audits(simulator: Simulator, host: str, is_new: bool) -> None:
    """Does what the baseline leaves to a person."""
    own = stig.Estate(simulator, host)
    simulator.control("certificate", host=host, issuer="U.S. Government")
    login = vim.host.InternetScsiHba.AuthenticationProperties(
        chapAuthEnabled=True,
        chapName=host,
        chapSecret=workload.SECRETS["chap_secret"],
        chapAuthenticationType="chapRequired",
        mutualChapName="array",
        mutualChapSecret="chap-secret-2",
        mutualChapAuthenticationType="chapRequired",
    )
    own.managers.storageSystem.UpdateInternetScsiAuthenticationProperties(stig.ISCSI, login)
    for ruleset in own.managers.firewallSystem.firewallInfo.ruleset:
        if ruleset.enabled and ruleset.allowedHosts.allIp and ruleset.ipListUserConfigurable is not False:
            own.allow(ruleset.key)
    if is_new:
        simulator.set_property(
            host, "runtime.stateEncryption", {"protectionMode": "tpm", "requireSecureBoot": True}
        )
        own.esxcli("system account set", {"id": "dcui", "shellaccess": False})
        own.esxcli("system tls server set", {"profile": "NIST_2024"})
    simulator.control("reboot", host=host)


def _copy_models(vcenter: VCenter) -> None:
    """A VM that is to be drifted stays as it was made."""
    numbered = list(enumerate(vcenter.hosts, 1))[len(VERSIONS) :]
    for model in vcenter.models:
        own = {
            id_: workload.addresses(number) for number, id_ in numbered if vcenter.model_of(number) == model
        }
        adapters = {id_: {"vmk1": its["vmotion"], "vmk2": its["storage"]} for id_, its in own.items()}
        vcenter.simulator.copy(model, list(own), adapters)
    if vcenter.vms:
        kept = [vm for number, vm in enumerate(vcenter.vms, 1) if not is_drifted(number)]
        vcenter.simulator.copy(MODEL_VM, kept[1:])


def _drift(vcenter: VCenter) -> None:
    options, services = vcenter.managers("advancedOption"), vcenter.managers("serviceSystem")
    for number, id_ in enumerate(vcenter.hosts, 1):
        if is_drifted(number):
            set_option(options[id_], "Security.AccountLockFailures", 10)
            set_option(options[id_], "UserVars.DcuiTimeOut", VmomiSupport.long(0))
            services[id_].Start("TSM")
