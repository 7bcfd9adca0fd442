"""One row for each state: what it is asked, what that changes, and how an administrator undoes it."""

from support.state_table import any_kind, basics, clusters, host_security, networks, storage, vcenter
from support.state_table.basics import ruleset, service
from support.state_table.getters import GETTERS

__all__ = ["GETTERS", "ROWS", "ruleset", "service"]

AREAS = basics, any_kind, networks, storage, host_security, clusters, vcenter
ROWS = [row for area in AREAS for row in area.ROWS]
