# One host's turn in rolling.sls. If the work fails, the host stays in maintenance mode.
# A host that was in it beforehand is taken out too.

include:
  - {{ pillar['work'] | tojson }}

enter maintenance mode:
  vmware_esxi.maintenance_mode:
    - enter_maintenance_mode: true
    - timeout: 1800
    - order: first
    - failhard: true

leave maintenance mode:
  vmware_esxi.maintenance_mode:
    - enter_maintenance_mode: false
    - require:
      - vmware_esxi: enter maintenance mode
      - sls: {{ pillar['work'] | tojson }}
