base:
  'os:ESXi':
    - match: grain
    - baseline
