include:
  - baseline.host.accounts
  - baseline.host.logging
  - baseline.host.services
  - baseline.host.ssh
  - baseline.host.network
  - baseline.host.platform
  - baseline.host.lockdown
