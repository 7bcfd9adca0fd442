"""One row for each state: what it is asked, what that changes, and how an administrator undoes it."""

from support.state_table import basics, clusters, host_security, networks, storage, vcenter
from support.state_table.basics import ruleset, service
from support.state_table.getters import GETTERS

__all__ = ["GETTERS", "ROWS", "ruleset", "service"]

ROWS = [row for area in (basics, networks, storage, host_security, clusters, vcenter) for row in area.ROWS]
