# Aimed from the vCenter with `switch_name` and `datastore_name`, so `kinds` need not have `switch` or `datastore`.
{% set site = salt['pillar.get'] %}

the distributed switch is set up:
  vmware_dvswitch.configured:
    - switch_name: dvs1
    - mtu: 9000
    - discovery_protocol: lldp
    - discovery_operation: both
    - network_io_control: true
    - netflow_collector: {{ site('standard:netflow_collector') | json }}
    - netflow_port: 2055
    # Mirroring can only be audited.
    - accept:
        mirror_sessions: {subset_of: []}

Production:
  vmware_dvswitch.portgroup_present:
    - switch_name: dvs1
    - vlan: 100
    - load_balancing: loadbalance_loadbased

Appliances:
  vmware_dvswitch.portgroup_present:
    - switch_name: dvs1
    - vlan: 200-209,300

# A glob covers the port groups that others make, too.
no port group of any switch shows a VM the traffic of others:
  vmware_dvswitch.portgroups_configured:
    - name: "*"
    - switch_name: "*"
    - promiscuous: false

every datastore has room:
  vmware_datastore.healthy:
    - datastore_name: "*"
    - min_free_percent: 15
