#!yaml
# The datacenter datacenter.vc1.dc1, without what is its alone, such as names, addresses and paths.

port group dvpg1:
  vmware_datacenter.portgroup_security:
    - name: dvpg1
    - promiscuous: false
    - mac_changes: false
    - forged_transmits: false

port group dvpg2:
  vmware_datacenter.portgroup_security:
    - name: dvpg2
    - promiscuous: false
    - mac_changes: false
    - forged_transmits: false
