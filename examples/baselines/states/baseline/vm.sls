# Virtual machines. `absent: true` marks a key whose default already passes.
# This file has no Jinja, so all VMs share one reading of it.
# Control ids, settings and passing values are facts read from vmware/dod-compliance-and-automation.

nothing is copied out of the console:
  vmware_vm.extra_config_present:
    - name: isolation.tools.copy.disable
    - value: true
    - accept: {absent: true}
    - control: VMCH-80-000189
    - severity: low

nothing is dragged onto the console:
  vmware_vm.extra_config_present:
    - name: isolation.tools.dnd.disable
    - value: true
    - accept: {absent: true}
    - control: VMCH-80-000191
    - severity: low

nothing is pasted into the console:
  vmware_vm.extra_config_present:
    - name: isolation.tools.paste.disable
    - value: true
    - accept: {absent: true}
    - control: VMCH-80-000192
    - severity: low

the guest cannot shrink its disks:
  vmware_vm.extra_config_present:
    - name: isolation.tools.diskShrink.disable
    - value: true
    - accept: {absent: true}
    - control: VMCH-80-000193
    - severity: medium

the guest cannot wipe its disks:
  vmware_vm.extra_config_present:
    - name: isolation.tools.diskWiper.disable
    - value: true
    - accept: {absent: true}
    - control: VMCH-80-000194
    - severity: medium

the console has one viewer:
  vmware_vm.extra_config_present:
    - name: RemoteDisplay.maxConnections
    - value: 1
    - control: VMCH-80-000195
    - severity: medium

what the guest reports is limited in size:
  vmware_vm.extra_config_present:
    - name: tools.setinfo.sizeLimit
    - value: 1048576
    - accept: {absent: true}
    - control: VMCH-80-000196
    - severity: low

the guest cannot connect devices:
  vmware_vm.extra_config_present:
    - name: isolation.device.connectable.disable
    - value: true
    - accept: {absent: true}
    - control: VMCH-80-000197
    - severity: medium

the guest learns nothing of its host:
  vmware_vm.extra_config_present:
    - name: tools.guestlib.enableHostInfo
    - value: false
    - accept: {absent: true}
    - control: VMCH-80-000198
    - severity: medium

no salt lets it share memory pages:
  vmware_vm.extra_config_absent:
    - name: sched.mem.pshare.salt
    - control: VMCH-80-000199
    - severity: low

no filter sees its traffic:
  vmware_vm.extra_config_absent:
    - name: "ethernet*.filter*"
    - control: VMCH-80-000200
    - severity: low

the desktop locks when the console closes:
  vmware_vm.extra_config_present:
    - name: tools.guest.desktop.autolock
    - value: true
    - accept: {absent: true}
    - control: VMCH-80-000201
    - severity: medium

3D graphics are off:
  vmware_vm.extra_config_present:
    - name: mks.enable3d
    - value: false
    - accept: {absent: true}
    - control: VMCH-80-000202
    - severity: low

vMotion is encrypted:
  vmware_vm.options_configured:
    - vmotion_encryption: opportunistic
    - accept:
        vmotion_encryption: {one_of: [opportunistic, required]}
    - control: VMCH-80-000203
    - severity: medium

Fault Tolerance is encrypted:
  vmware_vm.options_configured:
    - ft_encryption: opportunistic
    - accept:
        ft_encryption: {one_of: [opportunistic, required]}
    - control: VMCH-80-000204
    - severity: medium

its log rotates at 2 MB:
  vmware_vm.extra_config_present:
    - name: log.rotateSize
    - value: 2048000
    - accept: {absent: true}
    - control: VMCH-80-000205
    - severity: medium

ten old logs are kept:
  vmware_vm.extra_config_present:
    - name: log.keepOld
    - value: 10
    - accept: {absent: true}
    - control: VMCH-80-000206
    - severity: medium

it keeps a log:
  vmware_vm.options_configured:
    - logging: true
    - control: VMCH-80-000207
    - severity: medium

no disk forgets its writes:
  vsphere.property_matches:
    - name: "config.hardware.device[VirtualDisk].backing.diskMode"
    - accept: {not: independent_nonpersistent, absent: true}
    - control: VMCH-80-000208
    - severity: medium

it has no floppy drive:
  vsphere.property_matches:
    - name: "config.hardware.device[VirtualFloppy].key"
    - accept: {absent: true}
    - control: VMCH-80-000209
    - severity: medium

no CD drive is connected:
  vsphere.property_matches:
    - name: "config.hardware.device[VirtualCdrom, connectable.connected=true].key"
    - accept: {absent: true}
    - control: VMCH-80-000210
    - severity: low

it has no parallel port:
  vsphere.property_matches:
    - name: "config.hardware.device[VirtualParallelPort].key"
    - accept: {absent: true}
    - control: VMCH-80-000211
    - severity: medium

it has no serial port:
  vsphere.property_matches:
    - name: "config.hardware.device[VirtualSerialPort].key"
    - accept: {absent: true}
    - control: VMCH-80-000212
    - severity: medium

it has no USB controller or device:
  vsphere.property_matches:
    - name: "config.hardware.device[VirtualUSB*].key"
    - accept: {absent: true}
    - control: VMCH-80-000213
    - severity: medium

no PCI device is passed through:
  vsphere.property_matches:
    - name: "config.hardware.device[VirtualPCIPassthrough].key"
    - accept: {absent: true}
    - control: VMCH-80-000214
    - severity: medium
