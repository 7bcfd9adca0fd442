# Distributed switches and their port groups, without uplinks and NSX's segments. They are reached from the vCenter, so `kinds` need not have `switch`.
# Control ids, settings and passing values are facts read from vmware/dod-compliance-and-automation.
{% import 'baseline/site.jinja' as site %}

network I/O control is on:
  vmware_dvswitch.configured:
    - switch_name: "*"
    - network_io_control: true
    - applies_if: {reason: there is no distributed switch}
    - control: VCSA-80-000110
    - severity: medium

health checks are off:
  vmware_dvswitch.configured:
    - switch_name: "*"
    - health_check_vlan_mtu: false
    - health_check_teaming: false
    - applies_if: {reason: there is no distributed switch}
    - control: VCSA-80-000267
    - severity: medium

switches do not take part in CDP or LLDP:
  vmware_dvswitch.configured:
    - switch_name: "*"
    - discovery_operation: none
    - applies_if: {reason: there is no distributed switch}
    - control: VCSA-80-000299
    - severity: low

NetFlow goes only to an approved collector:
  vmware_dvswitch.configured:
    - switch_name: "*"
    - netflow_collector: ""
    - accept:
        netflow_collector: {one_of: {{ site.list('netflow_collectors', may_be_empty=true, also='') }} }
    - applies_if: {reason: there is no distributed switch}
    - control: VCSA-80-000271
    - severity: medium

only approved sessions mirror ports:
  vmware_dvswitch.configured:
    - switch_name: "*"
    - accept:
        mirror_sessions: {subset_of: {{ site.list('mirror_sessions', may_be_empty=true) }} }
    - applies_if: {reason: there is no distributed switch}
    - control: VCSA-80-000300
    - severity: medium

distributed switches reject forged source addresses:
  vmware_dvswitch.configured:
    - switch_name: "*"
    - forged_transmits: false
    - applies_if: {reason: there is no distributed switch}
    - control: VCSA-80-000268
    - severity: medium

their port groups reject forged source addresses:
  vmware_dvswitch.portgroups_configured:
    - name: "*"
    - switch_name: "*"
    - forged_transmits: false
    - applies_if: {reason: there is no distributed switch}
    - control: VCSA-80-000268
    - severity: medium

distributed switches reject changed MAC addresses:
  vmware_dvswitch.configured:
    - switch_name: "*"
    - mac_changes: false
    - applies_if: {reason: there is no distributed switch}
    - control: VCSA-80-000269
    - severity: medium

their port groups reject changed MAC addresses:
  vmware_dvswitch.portgroups_configured:
    - name: "*"
    - switch_name: "*"
    - mac_changes: false
    - applies_if: {reason: there is no distributed switch}
    - control: VCSA-80-000269
    - severity: medium

distributed switches reject promiscuous mode:
  vmware_dvswitch.configured:
    - switch_name: "*"
    - promiscuous: false
    - applies_if: {reason: there is no distributed switch}
    - control: VCSA-80-000270
    - severity: medium

their port groups reject promiscuous mode:
  vmware_dvswitch.portgroups_configured:
    - name: "*"
    - switch_name: "*"
    - promiscuous: false
    - applies_if: {reason: there is no distributed switch}
    - control: VCSA-80-000270
    - severity: medium

no port group is on a native VLAN:
  vmware_dvswitch.portgroups_configured:
    - name: "*"
    - switch_name: "*"
    - accept:
        vlan: {not: {{ site.list('native_vlans') }} }
    - applies_if: {reason: there is no distributed switch}
    - control: VCSA-80-000272
    - severity: medium

no trunk starts at VLAN 0 or ends at 4094:
  vmware_dvswitch.portgroups_configured:
    - name: "*"
    - switch_name: "*"
    - accept:
        vlan: {matches: '(?!.*\b(0-|-4094\b))'}
    - review: Check that each trunk has only the VLANs that its VMs need
    - applies_if: {reason: there is no distributed switch}
    - control: VCSA-80-000273
    - severity: medium

no port group is on a reserved VLAN:
  vmware_dvswitch.portgroups_configured:
    - name: "*"
    - switch_name: "*"
    - accept:
        vlan: {not: {{ site.list('reserved_vlans') }} }
    - review: Check that the site's list has every VLAN that its physical switches reserve
    - applies_if: {reason: there is no distributed switch}
    - control: VCSA-80-000274
    - severity: medium

a port can be blocked, and overrides nothing else:
  vmware_dvswitch.portgroups_configured:
    - name: "*"
    - switch_name: "*"
    - overrides: [block]
    - accept:
        overrides: {subset_of: [block]}
    - applies_if: {reason: there is no distributed switch}
    - control: VCSA-80-000301
    - severity: medium

a port forgets its settings at disconnect:
  vmware_dvswitch.portgroups_configured:
    - name: "*"
    - switch_name: "*"
    - reset_at_disconnect: true
    - applies_if: {reason: there is no distributed switch}
    - control: VCSA-80-000302
    - severity: medium
