# What runs out, on a host and on a vCenter. Either can disconnect a host.

the certificate has time left:
  vsphere.certificate_valid:
    - days: {{ salt['pillar.get']('health:certificate_days') | json }}
    - control: HEALTH-CERTIFICATE
    - severity: high

the licence has time left:
  vsphere.license_valid:
    - days: {{ salt['pillar.get']('health:license_days') | json }}
    - control: HEALTH-LICENSE
    - severity: high
