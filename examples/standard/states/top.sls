# The names and addresses in this standard are made up, so both top files match only a vCenter that the engine's `vcenters` calls `example`.
base:
  'G@vsphere:vcenter:example and G@vsphere:kind:vcenter':
    - match: compound
    - standard.vcenter
    - standard.switch
  'G@vsphere:vcenter:example and G@vsphere:kind:cluster':
    - match: compound
    - standard.cluster
  'G@vsphere:vcenter:example and G@vsphere:kind:esxi':
    - match: compound
    - standard.host
  # vSphere manages its own VMs, and a template cannot be changed.
  'G@vsphere:vcenter:example and G@vsphere:kind:vm and not G@vsphere:system_vm:true and not G@vsphere:template:true':
    - match: compound
    - standard.vm
