"""The files that the benchmark runs: the shipped STIG baseline and site standard, filled in for a site."""

import json
import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from saltext.halosphere.demo.lab import Master
from support.shipped import files_in

EXAMPLES = Path(__file__).parents[1] / "examples"
DOMAIN = "lab.test"

#: For `pillar/baseline.sls`. Each value that the standard also sets agrees with it.
SITE: dict[str, Any] = {
    "banner": "This system is for authorised use only. Activity on it is recorded.\n",
    "log_host": "ssl://logs.example.com:1514",
    "vcenter_log_hosts": ["tls://logs.example.com:6514"],
    "ntp_servers": ["ntp1.example.com", "ntp2.example.com"],
    "builds": ["24280767", "17167734"],
    "admins_group": "Host Administrators",
    "vmotion_vlans": [20],
    "log_dir": "[datastore1] logs",
    "lockdown_exceptions": ["monitor"],
    "active_directory": True,
}
SECRETS = {
    "root_password": "R00t-of-the-benchmark",
    "monitor_password": "M0nitor-of-the-benchmark",
    "join_user": "joiner",
    "join_password": "J0in-the-domain",
    "chap_secret": "chap-secret-1",
}

# Every change to the shipped files, as (file, pattern, replacement).
_CHANGES = [
    # The STIG forbids this version of SNMP, and wants another interval.
    ("states/standard/host/services.sls", r"the monitoring system gets traps:\n(  .*\n)+", ""),
    ("states/standard/host/access.sls", r"value: 120\n", "value: 200\n"),
    # The clusters' file names hosts and VMs. The switch's file wants what the STIG forbids.
    ("states/top.sls", r"  '.*kind:cluster':\n(    .*\n)+", ""),
    ("states/top.sls", r"    - standard.switch\n", ""),
    # The standard is for every vCenter.
    ("states/top.sls", r"G@vsphere:vcenter:example and ", "* and "),
    ("pillar/top.sls", r"G@vsphere:vcenter:example and ", "* and "),
]
# A secret cannot be read back, so its state holds only where the same engine has written it.
# The hosts get their secrets when they are set up, and the engines that are measured are new.
_WITHOUT_SECRETS = [
    ("states/standard/host/access.sls", r"root:\n(  .*\n)+", ""),
    ("states/standard/host/access.sls", r"    - password: .*monitor_password.*\n", ""),
    ("states/standard/host/storage.sls", r"    - chap_secret: .*\n", ""),
]


def host_ids(count: int, domain: str = DOMAIN) -> list[str]:
    return [f"esx{number:04}.{domain}" for number in range(1, count + 1)]


def addresses(number: int) -> dict[str, str]:
    """The standard has one /24 for each, so an address comes round again. No two hosts have the same pair."""
    turn, place = divmod(number, 200)
    return {"vmotion": f"198.51.100.{place + 50}", "storage": f"203.0.113.{(place + turn) % 200 + 50}"}


@dataclass(frozen=True)
class Workload:
    #: By path under a master's root.
    files: dict[str, str]
    #: A host's SLS that all hosts render alike, and one for what is a host's own.
    alike: str = "states/baseline/host/platform.sls"
    own: str = "states/standard/host/network.sls"

    def write(self, master: Master) -> None:
        for path, text in self.files.items():
            master.write(path, text)

    def changed(self, changes: list[tuple[str, str, str]]) -> "Workload":
        files = dict(self.files)
        for path, pattern, text in changes:
            files[path], count = re.subn(pattern, text, files[path])
            if not count:
                raise LookupError(f"{path} no longer has {pattern!r}")
        return replace(self, files=files)


def _filled(files: dict[str, str]) -> dict[str, str]:
    """The baseline's files with the site's values, which pillar merges over the placeholders."""
    top, count = re.subn(r"    - baseline\n", r"\g<0>    - site\n", files["pillar/top.sls"])
    assert count == 1, files["pillar/top.sls"]
    return files | {"pillar/top.sls": top, "pillar/site.sls": "#!yaml\n" + json.dumps({"baseline": SITE})}


def with_secrets(hosts: list[str]) -> Workload:
    """`hosts` are the ids of one vCenter's hosts in order, or of several vCenters'."""
    standard, stig = files_in(EXAMPLES / "standard"), _filled(files_in(EXAMPLES / "baselines"))
    # The standard comes first, since it makes the account and the adapters that the STIG then judges.
    tops = {
        top: standard[top] + stig[top].removeprefix("base:\n") for top in ("states/top.sls", "pillar/top.sls")
    }
    secrets = {"pillar/secrets.sls": "#!yaml\n" + json.dumps({"secrets": SECRETS})}
    table = "".join(f"  {id_!r}: {addresses(int(id_[3:].partition('.')[0]))},\n" for id_ in hosts)
    own = ("pillar/addresses.sls", r"(  'esx.*\n)+", table)
    return Workload(standard | stig | tops | secrets).changed([*_CHANGES, own])


def shipped(hosts: list[str]) -> Workload:
    return with_secrets(hosts).changed(_WITHOUT_SECRETS)


def released(checkout: Path) -> Workload:
    """An earlier release's own baseline, with the same site values. All hosts render it alike."""
    files = _filled(files_in(checkout / "examples/baselines"))
    return Workload(files, own="states/baseline/host/network.sls")


def for_dummies(hosts: list[str], pillar: dict[str, Any]) -> Workload:
    """The hosts' SLS for a `dummy` back end, where each state does nothing. `pillar` is added for all."""

    def harmless(text: str) -> str:
        text = re.sub(r"(?m)^  \w+\.\w+:$", "  test.succeed_without_changes:", text)
        return text.replace("- vmware_esxi: ", "- test: ")

    files = {
        path: harmless(text) if path.startswith("states/") else text
        for path, text in shipped(hosts).files.items()
    }
    return Workload(
        files
        | {
            "states/top.sls": "base: {'*': [standard.host, baseline.host]}",
            "pillar/top.sls": "base: {'*': [standard, addresses, secrets, baseline, site, peer]}",
            "pillar/peer.sls": json.dumps(pillar),
        }
    )
