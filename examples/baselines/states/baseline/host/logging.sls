# What a host records, where it sends it, and its clock.
# Control ids, settings and passing values are facts read from vmware/dod-compliance-and-automation.
{% import 'baseline/site.jinja' as site %}

the host agent logs at info:
  vmware_esxi.advanced_config_present:
    - name: Config.HostAgent.log.level
    - value: info
    - control: ESXI-80-000015
    - severity: medium

syslog logs at info:
  vmware_esxi.advanced_config_present:
    - name: Syslog.global.logLevel
    - value: info
    - control: ESXI-80-000235
    - severity: medium

logs go to the site collector:
  vmware_esxi.advanced_config_present:
    - name: Syslog.global.logHost
    - value: {{ site.list('log_host') }}
    - control: ESXI-80-000114
    - severity: medium

the certificate of the collector is checked:
  vmware_esxi.advanced_config_present:
    - name: Syslog.global.certificate.checkSSLCerts
    - value: true
    - control: ESXI-80-000224
    - severity: medium

that check is strict:
  vmware_esxi.advanced_config_present:
    - name: Syslog.global.certificate.strictX509Compliance
    - value: true
    - control: ESXI-80-000234
    - severity: medium

nothing is filtered out of the logs:
  vmware_esxi.hardening_configured:
    - log_filtering: false
    - control: ESXI-80-000246
    - severity: medium

{% if site.values.get('log_dir') %}
logs are kept in the site's folder:
  esxi.syslog_configured:
    - syslog_configs:
        logdir: {{ site.text('log_dir') }}
        logdir-unique: true
    - control: ESXI-80-000243
    - severity: medium
{% endif %}

logs survive a reboot:
  vmware_esxi.esxcli_matches:
    - name: system syslog config get
    - field: LocalLogOutputIsPersistent
    - accept: {one_of: [true]}
    - control: ESXI-80-000243
    - severity: medium

audit records have room:
  vmware_esxi.advanced_config_present:
    - name: Syslog.global.auditRecord.storageCapacity
    - value: 100
    - control: ESXI-80-000113
    - severity: medium

# This fails on a host whose log folder is not persistent, where the records could fill the ramdisk.
audit records are kept on the host:
  vmware_esxi.advanced_config_present:
    - name: Syslog.global.auditRecord.storageEnable
    - value: true
    - control: ESXI-80-000232
    - severity: medium

audit records go to the collector:
  vmware_esxi.advanced_config_present:
    - name: Syslog.global.auditRecord.remoteEnable
    - value: true
    - control: ESXI-80-000233
    - severity: medium

time comes from site servers alone:
  vmware_esxi.ntp_config:
    - ntp_servers: {{ site.list('ntp_servers') }}
    - accept:
        ntp_servers: {min_length: 1, subset_of: {{ site.list('ntp_servers') }} }
    - service_restart: true
    - control: ESXI-80-000124
    - severity: medium

the clock is kept in step:
  vmware_esxi.service_running:
    - name: ntpd
    - policy: "on"
    - control: ESXI-80-000124
    - severity: medium
