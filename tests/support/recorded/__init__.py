"""What each reader must make of a recording, worked out from what pyvmomi reads in it."""

from support.recorded import hosts, others

READERS = [*hosts.READERS, *others.READERS]
