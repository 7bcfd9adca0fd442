"""Functions that a minion answers from their arguments alone, and whose own modules need a minion to load."""

import ipaddress
import posixpath
from typing import Any

import salt.modules.salt_version
import salt.utils.hashutils
import salt.utils.network
import salt.utils.versions
import salt.version

from .library import Function
from .scope import Scope


def _version_cmp(pkg1: object, pkg2: object, ignore_epoch: bool = False, **_: object) -> Any:
    return salt.utils.versions.version_cmp(pkg1, pkg2, ignore_epoch)


def _convert_cidr(cidr: str) -> dict[str, str]:
    network = ipaddress.ip_network(salt.utils.network.calc_net(cidr))
    parts = (network.network_address, network.netmask, network.broadcast_address)
    return dict(zip(("network", "netmask", "broadcast"), map(str, parts), strict=True))


_FUNCTIONS: dict[str, Function] = {
    "pkg.version_cmp": _version_cmp,
    # Given no address, Salt's function would look at the master's.
    "network.ip_in_subnet": lambda ip_addr, cidr: salt.utils.network.in_subnet(cidr, ip_addr or []),
    "network.calc_net": lambda ip_addr, netmask=None: salt.utils.network.calc_net(ip_addr, netmask),
    "network.convert_cidr": _convert_cidr,
    "network.is_private": lambda ip_addr: ipaddress.ip_address(ip_addr).is_private,
    "network.is_loopback": lambda ip_addr: ipaddress.ip_address(ip_addr).is_loopback,
    "network.reverse_ip": lambda ip_addr: ipaddress.ip_address(ip_addr).reverse_pointer,
    "file.basename": lambda path: posixpath.basename(path),
    "file.dirname": lambda path: posixpath.dirname(path),
    "file.join": lambda *args: posixpath.join(*args),
    "file.normpath": lambda path: posixpath.normpath(path),
    "hashutil.hmac_compute": salt.utils.hashutils.hmac_compute,
    "hashutil.hmac_signature": salt.utils.hashutils.hmac_signature,
    "test.version": lambda: salt.version.__version__,
    **{
        f"salt_version.{name}": getattr(salt.modules.salt_version, name)
        for name in ("equal", "greater_than", "less_than", "get_release_number")
    },
}


def pure_functions(scope: Scope) -> dict[str, Function]:
    return {
        **_FUNCTIONS,
        "network.in_subnet": lambda cidr: salt.utils.network.in_subnet(cidr, scope.grains.get("ipv4") or []),
    }
