# vCenter's own settings and roles, and all else that its checklist asks for.
# Control ids, settings and passing values are facts read from vmware/dod-compliance-and-automation.
{% import 'baseline/site.jinja' as site %}

include:
  - baseline.appliance
  - baseline.switches
  - baseline.attested

vCenter logs at info:
  vmware_vcenter.setting_present:
    - name: config.log.level
    - value: info
    - control: VCSA-80-000034
    - severity: medium

events go to syslog:
  vmware_vcenter.setting_present:
    - name: vpxd.event.syslog.enabled
    - value: true
    - control: VCSA-80-000280
    - severity: medium

events are kept for 30 days:
  vmware_vcenter.setting_present:
    - name: event.maxAge
    - value: 30
    - accept: {min: 30}
    - control: VCSA-80-000293
    - severity: medium

tasks are kept for 30 days:
  vmware_vcenter.setting_present:
    - name: task.maxAge
    - value: 30
    - accept: {min: 30}
    - control: VCSA-80-000293
    - severity: medium

its password on each host changes every 30 days:
  vmware_vcenter.setting_present:
    - name: VirtualCenter.VimPasswordExpirationInDays
    - value: 30
    - control: VCSA-80-000275
    - severity: medium

that password has 32 characters:
  vmware_vcenter.setting_present:
    - name: config.vpxd.hostPasswordLength
    - value: 32
    - accept: {absent: true}
    - control: VCSA-80-000276
    - severity: medium

SNMP receiver 1 is off:
  vmware_vcenter.setting_present:
    - name: snmp.receiver.1.enabled
    - value: false
    - control: VCSA-80-000265
    - severity: medium

SNMP receiver 2 is off:
  vmware_vcenter.setting_present:
    - name: snmp.receiver.2.enabled
    - value: false
    - control: VCSA-80-000265
    - severity: medium

SNMP receiver 3 is off:
  vmware_vcenter.setting_present:
    - name: snmp.receiver.3.enabled
    - value: false
    - control: VCSA-80-000265
    - severity: medium

SNMP receiver 4 is off:
  vmware_vcenter.setting_present:
    - name: snmp.receiver.4.enabled
    - value: false
    - control: VCSA-80-000265
    - severity: medium

a change to a single sign-on account raises an alarm:
  vmware_vcenter.alarm_present:
    - name: Single sign-on account changed
    - event: com.vmware.sso.PrincipalManagement
    - enabled: true
    - review: Check that the alarm has an action that tells the administrators
    - control: VCSA-80-000123
    - severity: medium

only approved accounts hold a stock role with cryptographic privileges:
  vsphere.only:
    - name: role_holders
    - where:
        roles: [Admin, NoTrustedAdmin, vCLSAdmin, vSphereKubernetesManager]
    # vCenter's own services log in as vpxd-<id>.
    - allowed: {{ site.list('crypto_admins', also='vsphere.local\\vpxd-*') }}
    - control: VCSA-80-000284
    - severity: medium

only approved roles have cryptographic privileges:
  vsphere.only:
    - name: roles
    - where:
        privilege_ids: ["Cryptographer.*", Global.Diagnostics, "Host.Inventory.Add*", Host.Local.ManageUserGroups]
    - allowed: {{ site.list('crypto_roles') }}
    - control: VCSA-80-000285
    - severity: medium

no vSAN datastore has the stock name:
  vsphere.property_matches:
    - name: summary.name
    - datastore_name: "*"
    - accept: {not: vsanDatastore}
    - applies_if: {path: summary.type, accept: {one_of: [vsan]}, reason: there is no vSAN datastore}
    - control: VCSA-80-000282
    - severity: medium

a published library needs a login:
  vmware_vcenter.rest_matches:
    - name: /api/content/library/*
    - where: {publish_info.published: true}
    - field: publish_info.authentication_method
    - accept: {one_of: [BASIC]}
    - if_none: no content library is published
    - control: VCSA-80-000295
    - severity: medium

every library has an OVF security policy:
  vmware_vcenter.rest_matches:
    - name: /api/content/library/*
    - field: security_policy_id
    - accept: {not: ""}
    - if_none: there is no content library
    - control: VCSA-80-000296
    - severity: medium
