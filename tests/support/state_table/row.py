"""What a row is made of, and the objects of the table's second vCenter, which has ESXi 8.0.3."""

import dataclasses
import re
from collections.abc import Callable

from support.baseline import change

SITE, DOMAIN = "vc8", "site.test"
VCENTER, DATACENTER = f"vcenter.{SITE}", f"datacenter.{SITE}.dc1"
SOAP, ESXCLI, REST = frozenset({"soap"}), frozenset({"esxcli"}), frozenset({"rest"})
AUDIT = frozenset()
MASK = "*" * 8


def host(number):
    return f"esx{number:04}.{DOMAIN}"


def of(kind, name):
    return f"{kind}.{SITE}.{name}"


@dataclasses.dataclass
class Row:
    """`holds` asks pyvmomi, esxcli or REST whether the state took effect.

    After `disturb`, `drift` is (expected, actual) and the journal has `path`. A row with no `disturb` cannot
    drift. `prepare` runs before the engine starts. `via` has the APIs that the state writes through.
    """

    fun: str
    target: str
    args: dict
    changes: dict
    holds: Callable
    disturb: Callable | None = None
    drift: tuple | None = None
    path: str | None = None
    via: frozenset = SOAP
    prepare: Callable | None = None

    @property
    def id(self):
        return re.sub(r"\W+", "-", f"{self.fun} {self.target} {self.args.get('name', '')}").strip("-")

    @property
    def vcenter(self):
        return SITE if {SITE, "site"} & set(self.target.split(".")) else "vc1"


def made(**fields):
    """The changes of an item that is created."""
    return {field: change(None, value) for field, value in ({"present": True} | fields).items()}


def moved(**fields):
    """The changes, from `field=(old, new)`."""
    return {field: change(*values) for field, values in fields.items()}


def drifts(field, expected, actual):
    return {field: expected}, {field: actual}


def absent(fun, target, name, family, add, exists, args=None, **more):
    """A row that removes what `add` makes."""
    more = {"path": f"{family}.{name}.present", "prepare": add} | more
    gone, drift = moved(present=(True, None)), drifts("present", None, True)
    return Row(
        fun, target, {"name": name} | (args or {}), gone, lambda vc: not exists(vc), add, drift, **more
    )


def audit(fun, target, args, holds, disturb, drift, path=None, prepare=None):
    return Row(fun, target, args, {}, holds, disturb, drift, path, AUDIT, prepare)
