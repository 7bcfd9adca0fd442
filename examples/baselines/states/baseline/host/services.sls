# Ways into a host that stay shut.
# Control ids, settings and passing values are facts read from vmware/dod-compliance-and-automation.
{% import 'baseline/site.jinja' as site %}

SSH is off:
  vmware_esxi.service_dead:
    - name: TSM-SSH
    - policy: "off"
    - control: ESXI-80-000193
    - severity: medium

the local shell is off:
  vmware_esxi.service_dead:
    - name: TSM
    - policy: "off"
    - control: ESXI-80-000194
    - severity: medium

the CIM server is off:
  vmware_esxi.service_dead:
    - name: sfcbd-watchdog
    - policy: "off"
    - control: ESXI-80-000228
    - severity: medium

service discovery is off:
  vmware_esxi.service_dead:
    - name: slpd
    - policy: "off"
    - control: ESXI-80-000231
    - severity: medium

a shell that was switched on goes off again:
  vmware_esxi.advanced_config_present:
    - name: UserVars.ESXiShellTimeOut
    - value: 600
    - accept: {max: 600, not: 0}
    - control: ESXI-80-000195
    - severity: medium

an open shell raises a warning:
  vmware_esxi.advanced_config_present:
    - name: UserVars.SuppressShellWarning
    - value: 0
    - control: ESXI-80-000222
    - severity: medium

the object browser is off:
  vmware_esxi.advanced_config_present:
    - name: Config.HostAgent.plugins.solo.enableMob
    - value: false
    - control: ESXI-80-000047
    - severity: medium

{% if site.flag('snmp_v3') == 'true' %}
SNMP has no community or target of version 1 or 2c:
  vmware_esxi.snmp_configured:
    - communities: ""
    - targets: []
    - control: ESXI-80-000212
    - severity: medium

SNMP version 3 authenticates:
  vsphere.attested:
    - review: In the output of esxcli system snmp get, check that every user and v3 target authenticates
    - control: ESXI-80-000212
    - severity: medium
{% else %}
SNMP is off:
  vmware_esxi.snmp_configured:
    - enabled: {{ site.flag('snmp_v3') }}
    - control: ESXI-80-000212
    - severity: medium
{% endif %}
