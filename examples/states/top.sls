base:
  'os:ESXi':
    - match: grain
    - esxi.lockout
