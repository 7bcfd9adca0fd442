# vCenter's settings, its appliance, and who may do what.
{% set site = salt['pillar.get'] %}

event.maxAge:
  vmware_vcenter.setting_present:
    - value: 90
    - accept: {min: 90}

the appliance keeps time, sends its logs and has no shell:
  vmware_vcenter.appliance_configured:
    - ntp_servers: {{ site('standard:ntp_servers') | json }}
    - time_sync: NTP
    - syslog: [{{ site('standard:vcenter_log_host') | json }}]
    - ssh: false
    - shell: false

# Anything else under /api can be audited.
the appliance's console is there for emergencies:
  vmware_vcenter.rest_matches:
    - name: /api/appliance/access/dcui
    - accept: {one_of: [true]}

VM operator:
  vmware_vcenter.role_present:
    - privilege_ids:
      - VirtualMachine.Interact.PowerOn
      - VirtualMachine.Interact.PowerOff
      - VirtualMachine.Interact.ConsoleInteract

# A permission is on the object that has the state: here, the root of the inventory.
operators can run every VM:
  vsphere.permission_present:
    - name: {{ site('standard:operators_group') | json }}
    - role: VM operator
    - group: true
    - propagate: true
    - require: [VM operator]

Host left lockdown:
  vmware_vcenter.alarm_present:
    - event: esx.audit.lockdownmode.disabled
    - enabled: true

# Apply this file before the VMs' own, which attach the tag.
Backup:
  vmware_tag.present_category:
    - cardinality: SINGLE
    - associable_types: [VirtualMachine]
    - description: How often a VM is backed up

Nightly:
  vmware_tag.present:
    - category: Backup
    - require: [Backup]

# What no API shows is not reviewed until a person attests it in pillar, under halosphere:attestations:SITE-40.
a restore of vCenter has been tried:
  vsphere.attested:
    - control: SITE-40
    - review: Check that vCenter was restored from its backup within the last year
