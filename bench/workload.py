"""The states that every side of the benchmark runs."""

from saltext.halosphere.demo.lab import Master

#: Each holds on a simulated host.
OPTIONS: dict[str, object] = {
    "DCUI.Access": "root",
    "Mem.ShareForceSalting": 2,
    "Mem.ShareScanGHz": 4,
    "Mem.ShareScanTime": 60,
    "Net.GuestIPHack": 0,
    "Power.PerfBias": 17,
    "Security.AccountLockFailures": 5,
    "Security.AccountUnlockTime": 900,
    "Security.PasswordMaxDays": 99999,
    "Security.SshSessionLimit": 50,
    "Syslog.global.logCheckSSLCerts": True,
    "Syslog.global.logDirUnique": False,
    "UserVars.DcuiTimeOut": 600,
    "UserVars.ESXiShellInteractiveTimeOut": 0,
    "UserVars.ESXiShellTimeOut": 0,
    "UserVars.ESXiVPsDisabledProtocols": "sslv3,tlsv1,tlsv1.1",
    "UserVars.HostClientCEIPOptIn": 0,
    "UserVars.HostClientSessionTimeout": 900,
    "UserVars.SuppressShellWarning": 0,
}
#: The twentieth state holds too. Its id names its host, so that no two hosts render the same text.
OWN = "UserVars.SuppressCoredumpWarning"
STATES = len(OPTIONS) + 1

ESXI = "vmware_esxi.advanced_config_present"
#: For a `dummy` back end, which has no options.
DUMMY = "test.succeed_without_changes"

_HOST = """\
{%% for key, value in pillar['options'].items() %%}
{{ key }}:
  %(function)s:
    - value: {{ value | json }}
{%% endfor %%}
edition %(edition)d of {{ grains['id'] }}:
  %(function)s:
    - name: %(own)s
    - value: 0
"""
_VM = """\
{%% for number in range(%d) %%}
isolation.setting{{ number }}.disable:
  vmware_vm.extra_config_present:
    - value: true
    - accept: {absent: true}
{%% endfor %%}
"""


class Workload:
    def __init__(self, master: Master, function: str = ESXI) -> None:
        self._master, self._function, self.edition = master, function, 0
        master.write_state("top.sls", "base: {'esx*': [host], 'vm.*': [vm]}")
        master.write_state("vm.sls", _VM % STATES)
        master.write_pillar("top.sls", "base: {'*': [options]}")
        master.write_pillar("options.sls", f"options: {OPTIONS}")
        self.edit()

    def edit(self) -> None:
        """Changes the text that every host renders."""
        self.edition += 1
        text = _HOST % {"function": self._function, "own": OWN, "edition": self.edition}
        self._master.write_state("host.sls", text)

    def own_state(self, id_: str) -> str:
        return f"edition {self.edition} of {id_}"


def host_ids(count: int) -> list[str]:
    return [f"esx{number:04}.lab.test" for number in range(1, count + 1)]
