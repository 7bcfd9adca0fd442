#!yaml
# The cluster cluster.vc1.cluster01, without what is its alone, such as names, addresses and paths.

drs:
  vmware_cluster.drs_configured:
    - enabled: false
    - default_vm_behavior: fullyAutomated
    - vmotion_rate: 3

ha:
  vmware_cluster.ha_configured:
    - admission_control_enabled: true
    - enabled: false
    - host_monitoring: enabled
    - isolation_response: none
    - restart_priority: medium
    - vm_monitoring: vmMonitoringDisabled
