#!yaml
# Your site's values. A state whose value is missing or still CHANGE_ME is unknown, and writes nothing.
# The first line keeps Jinja out of this file, so that a banner may hold any text.
baseline:
  # Shown before login, on the console and over SSH. The STIG wants the DoD's notice, word for word.
  banner: |
    CHANGE_ME
  # Where hosts send their logs, such as ssl://logs.example.com:1514.
  log_host: CHANGE_ME
  # Where vCenter sends its logs, such as tls://logs.example.com:6514. Three at most.
  vcenter_log_hosts: [CHANGE_ME]
  # For hosts and vCenter. One that has only servers from this list is left alone.
  ntp_servers: [CHANGE_ME]
  # The ESXi builds that you have approved, such as 24280767.
  builds: [CHANGE_ME]
  # The Active Directory group that administers hosts. Without a directory, any name but ESX Admins.
  admins_group: CHANGE_ME
  # The VLANs that are for vMotion alone.
  vmotion_vlans: [CHANGE_ME]

  # The rest start at what the STIG expects of a site with no exceptions.

  # A folder for logs, such as "[datastore1] logs", for hosts whose own are lost at a reboot. "" leaves each host's alone.
  log_dir: ""
  # The accounts that keep their access in lockdown.
  lockdown_exceptions: []
  # Whether hosts are members of Active Directory.
  active_directory: false
  # Whether hosts are monitored by SNMP version 3. If not, their agent is switched off.
  snmp_v3: false
  # The organisations that may issue the certificates of hosts and vCenter.
  certificate_issuers: [U.S. Government]
  # Whether another product backs vCenter up, in place of its own schedule.
  third_party_backup: false
  # Who may hold a stock role with cryptographic privileges, such as Administrator.
  crypto_admins: ['vsphere.local\Administrator', 'vsphere.local\Administrators', 'vsphere.local\vCLSAdmin']
  # The roles that may have such privileges.
  crypto_roles: [Admin, NoTrustedAdmin, vCLSAdmin, vSphereKubernetesManager, VMOperatorController]
  # The addresses that may collect NetFlow. Any other is taken off its switch.
  netflow_collectors: []
  # The names of the port mirroring sessions that you have approved.
  mirror_sessions: []
  # The native VLANs of your physical switches, and those that they reserve.
  native_vlans: [1]
  reserved_vlans: [1001, 1024, 3968, 4047, 4094]
