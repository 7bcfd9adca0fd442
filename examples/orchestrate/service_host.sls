# One host's turn in rolling.sls. It enters maintenance mode only if a dry run of the work finds something to change.
# If that dry run fails, Salt names only the state: apply the work with test=True to see why.
# If the work itself fails, the host stays in maintenance mode, and so does one that was in it beforehand.

include:
  - {{ pillar['work'] | tojson }}

enter maintenance mode:
  vmware_esxi.maintenance_mode:
    - enter_maintenance_mode: true
    - timeout: 1800
    - failhard: true
    - prereq:
      - sls: {{ pillar['work'] | tojson }}

leave maintenance mode:
  vmware_esxi.maintenance_mode:
    - enter_maintenance_mode: false
    - onchanges:
      - vmware_esxi: enter maintenance mode
    - require:
      - sls: {{ pillar['work'] | tojson }}
