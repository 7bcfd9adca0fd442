# With no Jinja in it, this file is read once for all VMs.

logs are kept and migrations are encrypted:
  vmware_vm.options_configured:
    - logging: true
    - vmotion_encryption: required

isolation.tools.copy.disable:
  vmware_vm.extra_config_present:
    - value: true

# Disruptive, so a reactor leaves its drift for a person: someone may be installing from that CD.
no media is attached:
  vmware_vm.devices_disconnected:
    - types: [cdrom, floppy]

snapshots do not linger:
  vmware_vm.snapshots_limited:
    - max_age: 3d
    - max_count: 2

# Tags are grains, so a top file can match on this one.
it is backed up every night:
  vsphere.tag_attached:
    - name: Nightly
    - category: Backup

Managed by:
  vsphere.attribute_present:
    - value: Salt
