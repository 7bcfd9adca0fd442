# What a host records, where it sends it, and its clock.
# Control ids, settings and passing values are facts read from vmware/dod-compliance-and-automation.
{% set site = pillar['baseline'] %}

the host agent logs at info:
  vmware_esxi.advanced_config_present:
    - name: Config.HostAgent.log.level
    - value: info
    - control: ESXI-80-000015

syslog logs at info:
  vmware_esxi.advanced_config_present:
    - name: Syslog.global.logLevel
    - value: info
    - control: ESXI-80-000235

logs go to the site collector:
  vmware_esxi.advanced_config_present:
    - name: Syslog.global.logHost
    - value: {{ site['log_host'] | json }}
    - control: ESXI-80-000114

the certificate of the collector is checked:
  vmware_esxi.advanced_config_present:
    - name: Syslog.global.certificate.checkSSLCerts
    - value: true
    - control: ESXI-80-000224

that check is strict:
  vmware_esxi.advanced_config_present:
    - name: Syslog.global.certificate.strictX509Compliance
    - value: true
    - control: ESXI-80-000234

audit records have room:
  vmware_esxi.advanced_config_present:
    - name: Syslog.global.auditRecord.storageCapacity
    - value: 100
    - control: ESXI-80-000113

# This fails on a host whose log folder is not persistent, where the records could fill the ramdisk.
audit records are kept on the host:
  vmware_esxi.advanced_config_present:
    - name: Syslog.global.auditRecord.storageEnable
    - value: true
    - control: ESXI-80-000232

audit records go to the collector:
  vmware_esxi.advanced_config_present:
    - name: Syslog.global.auditRecord.remoteEnable
    - value: true
    - control: ESXI-80-000233

time comes from site servers alone:
  vsphere.property_matches:
    - name: config.dateTimeInfo.ntpConfig.server
    - accept: {subset_of: {{ site['ntp_servers'] | json }} }
    - control: ESXI-80-000124

the clock is kept in step:
  vmware_esxi.service_running:
    - name: ntpd
    - policy: "on"
    - control: ESXI-80-000124
