snapshots are few and recent:
  vmware_vm.snapshots_limited:
    - max_age: {{ salt['pillar.get']('health:snapshot_max_age') | json }}
    - max_count: {{ salt['pillar.get']('health:snapshot_max_count') | json }}
    - control: HEALTH-SNAPSHOTS
    - severity: medium

# A connected drive can stop a VM from moving. To disconnect them too, use vmware_vm.devices_disconnected.
no CD is attached:
  vsphere.property_matches:
    - name: "config.hardware.device[VirtualCdrom, connectable.connected=true].key"
    - accept: {absent: true}
    - control: HEALTH-MEDIA
    - severity: low

no floppy is attached:
  vsphere.property_matches:
    - name: "config.hardware.device[VirtualFloppy, connectable.connected=true].key"
    - accept: {absent: true}
    - control: HEALTH-MEDIA
    - severity: low
