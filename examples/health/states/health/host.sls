include:
  - health.expiry

no path to shared storage is dead:
  vmware_esxi.multipath_policy:
    - name: "*"
    - accept:
        dead_paths: {max: 0}
    - control: HEALTH-PATHS
    - severity: high
