base:
  'G@vsphere:vcenter:example and not G@vsphere:kind:vm':
    - match: compound
    - standard
  'G@vsphere:vcenter:example and G@vsphere:kind:esxi':
    - match: compound
    - addresses
    - secrets
