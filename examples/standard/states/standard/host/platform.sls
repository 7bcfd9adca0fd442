# The kernel, and what is installed.
{% set site = salt['pillar.get'] %}

power is not saved at the cost of speed:
  vmware_esxi.power_policy:
    - policy: high_performance

# These two take effect at the next reboot, and say so until then. The engine never reboots a host.
only installed programs may run:
  vmware_esxi.kernel_setting_present:
    - name: execInstalledOnly
    - value: true

the Fibre Channel driver has the array's queue depth:
  vmware_esxi.module_options:
    - name: lpfc
    - options: lpfc_lun_queue_depth=64

logs are kept whole:
  vmware_esxi.hardening_configured:
    - log_filtering: false

packages are signed:
  vmware_esxi.acceptance_level:
    - acceptance_level: partner
    - accept: {not: community}

# The rest only audit: the engine does not patch, or install certificates and licences.
the host is patched:
  vmware_esxi.build_at_least:
    - version: {{ site('standard:least_build') | json }}

esx-base:
  vmware_esxi.package_installed:
    - accept:
        version: {min: "8.0.3"}

the old backup agent is gone:
  vmware_esxi.package_absent:
    - name: legacy-backup-agent

the host's certificate has a month left:
  vsphere.certificate_valid:
    - days: 30

so has its licence:
  vsphere.license_valid:
    - days: 30

# What has no state of its own can still be audited, through esxcli or by a path in vSphere's API.
the firewall is on:
  vmware_esxi.esxcli_matches:
    - name: network firewall get
    - field: Enabled
    - accept: {one_of: [true]}

every datastore is reachable from the host:
  vsphere.property_matches:
    - name: "datastore[*].summary.accessible"
    - accept: {one_of: [true]}
