# The groups and rules name hosts and VMs, so give each cluster a file of its own.

DRS moves VMs by itself:
  vmware_cluster.drs_configured:
    - enabled: true
    - default_vm_behavior: fullyAutomated
    - vmotion_rate: 3

HA keeps room for a failed host:
  vmware_cluster.ha_configured:
    - enabled: true
    - admission_control_enabled: true
    - admission_policy: percentage
    - cpu_percent: 50
    - memory_percent: 50
    - heartbeat_policy: allFeasibleDsWithUserPreference
    - heartbeat_datastores: [datastore1]
    - advanced_settings:
        das.iostatsinterval: 60

VMs can move between generations of CPU:
  vmware_cluster.evc_configured:
    - mode: intel-broadwell

the two directory servers run apart:
  vmware_cluster.rule_present:
    - type: anti_affinity
    - vms: [vm0001, vm0002]
    - enabled: true

licensed hosts:
  vmware_cluster.group_present:
    - hosts: [esx0001.lab.test]

database VMs:
  vmware_cluster.group_present:
    - vms: [vm0001]

# A mandatory rule would also stop HA from restarting them elsewhere.
databases prefer the licensed hosts:
  vmware_cluster.rule_present:
    - type: host_affinity
    - vm_group: database VMs
    - host_group: licensed hosts
    - mandatory: false
    - require: [licensed hosts, database VMs]

# This finds a host that differs in a setting that no state names.
the hosts are alike:
  vmware_cluster.hosts_consistent:
    - settings: [options, services, ntp, firewall, vswitches, portgroups]
