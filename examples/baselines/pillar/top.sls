base:
  # VMs need no site value.
  'G@vsphere:kind:esxi or G@vsphere:kind:vcenter':
    - match: compound
    - baseline
    - attestations
