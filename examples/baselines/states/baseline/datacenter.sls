# Distributed port groups. These controls also cover each switch's own default, which no state reads.
# Control ids, settings and passing values are facts read from vmware/dod-compliance-and-automation.

distributed port groups reject forged source addresses:
  vmware_datacenter.portgroup_security:
    - name: "*"
    - forged_transmits: false
    - control: VCSA-80-000268

distributed port groups reject changed MAC addresses:
  vmware_datacenter.portgroup_security:
    - name: "*"
    - mac_changes: false
    - control: VCSA-80-000269

distributed port groups reject promiscuous mode:
  vmware_datacenter.portgroup_security:
    - name: "*"
    - promiscuous: false
    - control: VCSA-80-000270
