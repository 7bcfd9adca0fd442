# A host's firewall, standard switches and VMkernel adapters.
# Control ids, settings and passing values are facts read from vmware/dod-compliance-and-automation.
{% import 'baseline/site.jinja' as site %}

# vSphere's own API shows the default policy, but not whether the firewall is on.
the firewall is enabled:
  vmware_esxi.esxcli_matches:
    - name: network firewall get
    - field: Enabled
    - accept: {one_of: [true]}
    - control: ESXI-80-000214
    - severity: medium

the firewall blocks what comes in unless allowed:
  vsphere.property_matches:
    - name: config.firewall.defaultPolicy.incomingBlocked
    - accept: {one_of: [true]}
    - control: ESXI-80-000214
    - severity: medium

the firewall blocks what goes out unless allowed:
  vsphere.property_matches:
    - name: config.firewall.defaultPolicy.outgoingBlocked
    - accept: {one_of: [true]}
    - control: ESXI-80-000214
    - severity: medium

no ruleset is open to every address:
  vsphere.property_matches:
    - name: "config.firewall.ruleset[enabled=true, ipListUserConfigurable!=false, allowedHosts.allIp!=false].key"
    - accept: {absent: true}
    - control: ESXI-80-000239
    - severity: medium

standard switches reject forged source addresses:
  vmware_esxi.network_security:
    - name: "*"
    - forged_transmits: false
    - control: ESXI-80-000216
    - severity: medium

standard switches reject changed MAC addresses:
  vmware_esxi.network_security:
    - name: "*"
    - mac_changes: false
    - control: ESXI-80-000217
    - severity: high

standard switches reject promiscuous mode:
  vmware_esxi.network_security:
    - name: "*"
    - promiscuous: false
    - control: ESXI-80-000218
    - severity: medium

no port group passes every VLAN to its guests:
  vsphere.property_matches:
    - name: "config.network.portgroup[*].spec.vlanId"
    - accept: {not: 4095, absent: true}
    - control: ESXI-80-000220
    - severity: medium

guests cannot send spanning tree frames:
  vmware_esxi.advanced_config_present:
    - name: Net.BlockGuestBPDU
    - value: 1
    - control: ESXI-80-000215
    - severity: medium

no appliance is bound to dvFilter:
  vmware_esxi.advanced_config_present:
    - name: Net.DVFilterBindIpAddress
    - value: ""
    - control: ESXI-80-000219
    - severity: medium

the management controller has no network into the host:
  vmware_esxi.advanced_config_present:
    - name: Net.BMCNetworkEnable
    - value: 0
    - control: ESXI-80-000250
    - severity: medium

management has an adapter of its own:
  vmware_esxi.traffic_isolated:
    - name: management
    - review: Check that only management systems are on the management network, or can reach it
    - control: ESXI-80-000198
    - severity: medium

vMotion has an adapter and a VLAN of its own:
  vmware_esxi.traffic_isolated:
    - name: vmotion
    - vlan: {{ site.list('vmotion_vlans') }}
    - review: Check that the vMotion VLAN carries nothing else, and is routed only to other hosts
    - control: ESXI-80-000160
    - severity: medium

IP storage has adapters of its own:
  vmware_esxi.traffic_isolated:
    - name: storage
    - review: Check that the storage VLANs carry nothing else
    - control: ESXI-80-000199
    - severity: medium

iSCSI authenticates both ways:
  vmware_esxi.iscsi_configured:
    - adapter: "*"
    - accept:
        chap: {one_of: [required]}
        mutual_chap: {one_of: [required]}
    - review: Check that no two hosts share a CHAP secret
    - control: ESXI-80-000145
    - severity: medium
