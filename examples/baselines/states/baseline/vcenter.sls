# vCenter's own settings.
# Control ids, settings and passing values are facts read from vmware/dod-compliance-and-automation.

vCenter logs at info:
  vmware_vcenter.setting_present:
    - name: config.log.level
    - value: info
    - control: VCSA-80-000034

events go to syslog:
  vmware_vcenter.setting_present:
    - name: vpxd.event.syslog.enabled
    - value: true
    - control: VCSA-80-000280

events are kept for 30 days:
  vmware_vcenter.setting_present:
    - name: event.maxAge
    - value: 30
    - accept: {min: 30}
    - control: VCSA-80-000293

tasks are kept for 30 days:
  vmware_vcenter.setting_present:
    - name: task.maxAge
    - value: 30
    - accept: {min: 30}
    - control: VCSA-80-000293

its password on each host changes every 30 days:
  vmware_vcenter.setting_present:
    - name: VirtualCenter.VimPasswordExpirationInDays
    - value: 30
    - control: VCSA-80-000275

that password has 32 characters:
  vmware_vcenter.setting_present:
    - name: config.vpxd.hostPasswordLength
    - value: 32
    - accept: {absent: true}
    - control: VCSA-80-000276

SNMP receiver 1 is off:
  vmware_vcenter.setting_present:
    - name: snmp.receiver.1.enabled
    - value: false
    - control: VCSA-80-000265

SNMP receiver 2 is off:
  vmware_vcenter.setting_present:
    - name: snmp.receiver.2.enabled
    - value: false
    - control: VCSA-80-000265

SNMP receiver 3 is off:
  vmware_vcenter.setting_present:
    - name: snmp.receiver.3.enabled
    - value: false
    - control: VCSA-80-000265

SNMP receiver 4 is off:
  vmware_vcenter.setting_present:
    - name: snmp.receiver.4.enabled
    - value: false
    - control: VCSA-80-000265
