# For a top file that gives datacenters their own verdict on distributed port groups. `baseline.vcenter` judges these controls too.
# Control ids, settings and passing values are facts read from vmware/dod-compliance-and-automation.

distributed port groups reject forged source addresses:
  vmware_datacenter.portgroup_security:
    - name: "*"
    - forged_transmits: false
    - control: VCSA-80-000268
    - severity: medium

distributed port groups reject changed MAC addresses:
  vmware_datacenter.portgroup_security:
    - name: "*"
    - mac_changes: false
    - control: VCSA-80-000269
    - severity: medium

distributed port groups reject promiscuous mode:
  vmware_datacenter.portgroup_security:
    - name: "*"
    - promiscuous: false
    - control: VCSA-80-000270
    - severity: medium
