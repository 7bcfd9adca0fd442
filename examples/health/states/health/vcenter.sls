include:
  - health.expiry

# Aimed from the vCenter, so `kinds` need not have `datastore`.
datastores are reachable and have room:
  vmware_datastore.healthy:
    - datastore_name: "*"
    - min_free_percent: {{ salt['pillar.get']('health:datastore_min_free_percent') | json }}
    - applies_if: {reason: there is no datastore}
    - control: HEALTH-DATASTORES
    - severity: high
