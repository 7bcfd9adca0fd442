# Time, logs and monitoring.
{% set site = salt['pillar.get'] %}

the clock follows the site's servers:
  vmware_esxi.ntp_config:
    - ntp_servers: {{ site('standard:ntp_servers') | json }}
    - service_running: true
    - service_policy: "on"
    - service_restart: true

logs reach the collector:
  esxi.syslog_configured:
    - syslog_configs:
        loghost: {{ site('standard:log_host') | json }}
    - firewall: true

a crash is dumped over the network:
  esxi.coredump_configured:
    - enabled: true
    - dump_ip: {{ site('standard:dump_collector') | json }}
    - host_vnic: vmk0
    - dump_port: 6500

# The STIG forbids this version of SNMP, so leave the state out where you apply that too.
the monitoring system gets traps:
  vmware_esxi.snmp_configured:
    - enabled: true
    - communities: [{{ site('secrets:snmp_community') | yaml_dquote }}]
    - targets: {{ site('standard:snmp_targets') | json }}

SSH stays off:
  vmware_esxi.service_dead:
    - name: TSM-SSH
    - policy: "off"

# `accept` leaves any value from 1 to 600 alone. `control` and `severity` show in events and reports.
UserVars.ESXiShellTimeOut:
  vmware_esxi.advanced_config_present:
    - value: 600
    - accept: {min: 1, max: 600}
    - control: SITE-12
    - severity: medium
