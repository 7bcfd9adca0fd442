base:
  'G@vsphere:kind:esxi or G@vsphere:kind:vcenter or G@vsphere:kind:vm':
    - match: compound
    - health
