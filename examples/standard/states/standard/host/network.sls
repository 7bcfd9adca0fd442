# Management stays on vSwitch0. A change there could cut vCenter off, and would need `force: true`.
{% set site = salt['pillar.get'] %}

vSwitch1:
  vmware_esxi.vswitch_present:
    - uplinks: [vmnic2, vmnic3]
    - mtu: 9000

vMotion:
  vmware_esxi.portgroup_present:
    - vswitch: vSwitch1
    - vlan: 20
    # A VLAN is disruptive, so without this its drift would wait for a person.
    - mend: true
    - require: [vSwitch1]

# iSCSI binds only an adapter with one active uplink and no standby.
Storage:
  vmware_esxi.portgroup_present:
    - vswitch: vSwitch1
    - vlan: 30
    - active: [vmnic3]
    - standby: []
    - require: [vSwitch1]

# `present` leaves other port groups alone. This audit finds them.
there is no other port group:
  vsphere.only:
    - name: portgroups
    - allowed: [Management Network, VM Network, vMotion, Storage]

every switch and port group rejects spoofing:
  vmware_esxi.network_security:
    - name: "*"
    - promiscuous: false
    - mac_changes: false
    - forged_transmits: false

# A host gives a new adapter the lowest free number, so vmk1 must come first.
vmk1:
  vmware_esxi.vmkernel_adapter_present:
    - port_group_name: vMotion
    - network_type: static
    - network_ip_address: {{ site('addresses:vmotion') | json }}
    - network_subnet_mask: 255.255.255.0
    - mtu: 9000
    - require: [vMotion]

vmk2:
  vmware_esxi.vmkernel_adapter_present:
    - port_group_name: Storage
    - network_type: static
    - network_ip_address: {{ site('addresses:storage') | json }}
    - network_subnet_mask: 255.255.255.0
    - mtu: 9000
    - require: [Storage, vmk1]

vMotion uses vmk1:
  vmware_esxi.vmotion_configured:
    - enabled: true
    - device: vmk1
    - require: [vmk1]

nothing else shares that adapter:
  vmware_esxi.traffic_isolated:
    - name: vmotion
    - vlan: 20

# On a host that has another gateway, this fails and asks for `force`.
the default gateway:
  vmware_esxi.gateway_configured:
    - gateway: {{ site('standard:gateway') | json }}

the other site's vMotion network is reached through vmk1:
  vmware_esxi.route_present:
    - name: 10.20.0.0/24
    - gateway: 198.51.100.1
    - require: [vmk1]

names are looked up in the site's DNS:
  vmware_esxi.dns_config:
    - servers: {{ site('standard:dns_servers') | json }}
    - domain_name: {{ site('standard:dns_domain') | json }}

SSH is open to administrators alone:
  vmware_esxi.firewall_configs:
    - config:
      - name: sshServer
        allowed_hosts:
          ip_network: {{ site('standard:admin_networks') | json }}
