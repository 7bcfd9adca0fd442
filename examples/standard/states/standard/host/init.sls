# States run in this order: a host needs its networks before its storage, and its names and clock before it joins a directory.
include:
  - standard.host.network
  - standard.host.storage
  - standard.host.services
  - standard.host.platform
  - standard.host.access
