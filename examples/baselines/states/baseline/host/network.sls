# A host's firewall and standard switches.
# Control ids, settings and passing values are facts read from vmware/dod-compliance-and-automation.

the firewall blocks what comes in unless allowed:
  vsphere.property_matches:
    - name: config.firewall.defaultPolicy.incomingBlocked
    - accept: {one_of: [true]}
    - control: ESXI-80-000214

the firewall blocks what goes out unless allowed:
  vsphere.property_matches:
    - name: config.firewall.defaultPolicy.outgoingBlocked
    - accept: {one_of: [true]}
    - control: ESXI-80-000214

no ruleset is open to every address:
  vsphere.property_matches:
    - name: "config.firewall.ruleset[enabled=true, ipListUserConfigurable!=false, allowedHosts.allIp!=false].key"
    - accept: {absent: true}
    - control: ESXI-80-000239

standard switches reject forged source addresses:
  vmware_esxi.network_security:
    - name: "*"
    - forged_transmits: false
    - control: ESXI-80-000216

standard switches reject changed MAC addresses:
  vmware_esxi.network_security:
    - name: "*"
    - mac_changes: false
    - control: ESXI-80-000217

standard switches reject promiscuous mode:
  vmware_esxi.network_security:
    - name: "*"
    - promiscuous: false
    - control: ESXI-80-000218

no port group passes every VLAN to its guests:
  vsphere.property_matches:
    - name: "config.network.portgroup[*].spec.vlanId"
    - accept: {not: 4095, absent: true}
    - control: ESXI-80-000220

guests cannot send spanning tree frames:
  vmware_esxi.advanced_config_present:
    - name: Net.BlockGuestBPDU
    - value: 1
    - control: ESXI-80-000215

no appliance is bound to dvFilter:
  vmware_esxi.advanced_config_present:
    - name: Net.DVFilterBindIpAddress
    - value: ""
    - control: ESXI-80-000219

the management controller has no network into the host:
  vmware_esxi.advanced_config_present:
    - name: Net.BMCNetworkEnable
    - value: 0
    - control: ESXI-80-000250
