base:
  'vsphere:kind:esxi':
    - match: grain
    - baseline.host
  'vsphere:kind:vcenter':
    - match: grain
    - baseline.vcenter
  # vSphere manages its own VMs, and a template cannot be changed.
  'G@vsphere:kind:vm and not G@vsphere:system_vm:true and not G@vsphere:template:true':
    - match: compound
    - baseline.vm
