base:
  'vsphere:kind:esxi':
    - match: grain
    - health.host
  'vsphere:kind:vcenter':
    - match: grain
    - health.vcenter
  # vSphere manages its own VMs, and a template does not run.
  'G@vsphere:kind:vm and not G@vsphere:system_vm:true and not G@vsphere:template:true':
    - match: compound
    - health.vm
