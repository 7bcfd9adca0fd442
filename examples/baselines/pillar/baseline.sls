# Your site's values. Every one here is a placeholder.
baseline:
  # Shown before login, on the console and over SSH.
  banner: |
    This system is for authorised use only. Activity on it is recorded.
  # The value of Syslog.global.logHost.
  log_host: ssl://logs.example.com:1514
  # A host passes if it has time servers, and all of them are among these.
  ntp_servers:
    - ntp1.example.com
    - ntp2.example.com
  # The ESXi builds that you have approved.
  builds:
    - "24280767"
  # The Active Directory group that administers hosts.
  admins_group: Host Administrators
  # The accounts that keep their access in lockdown.
  lockdown_exceptions: []
