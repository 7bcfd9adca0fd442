#!yaml
# The host esx0001.lab.test, without what is its alone, such as names, addresses and paths.

dns:
  vmware_esxi.dns_config:
    - servers: ["192.0.2.53"]
    - search_domains: [lab.test]
    - domain_name: lab.test

time servers:
  vmware_esxi.ntp_config:
    - ntp_servers: []
    - service_restart: true

service DCUI:
  vmware_esxi.service_running:
    - name: DCUI
    - policy: "on"

service TSM-SSH:
  vmware_esxi.service_dead:
    - name: TSM-SSH
    - policy: "off"

service TSM:
  vmware_esxi.service_dead:
    - name: TSM
    - policy: "off"

service lbtd:
  vmware_esxi.service_running:
    - name: lbtd
    - policy: "on"

service lwsmd:
  vmware_esxi.service_dead:
    - name: lwsmd
    - policy: "off"

service ntpd:
  vmware_esxi.service_dead:
    - name: ntpd
    - policy: "off"

service pcscd:
  vmware_esxi.service_dead:
    - name: pcscd
    - policy: "off"

service sfcbd-watchdog:
  vmware_esxi.service_dead:
    - name: sfcbd-watchdog
    - policy: "off"

service slpd:
  vmware_esxi.service_dead:
    - name: slpd
    - policy: "off"

service snmpd:
  vmware_esxi.service_dead:
    - name: snmpd
    - policy: "off"

service vmsyslogd:
  vmware_esxi.service_running:
    - name: vmsyslogd
    - policy: "on"

service vpxa:
  vmware_esxi.service_running:
    - name: vpxa
    - policy: "on"

firewall:
  vmware_esxi.firewall_configs:
    - config:
        - {name: CIMHttpsServer, enabled: true, allowed_hosts: {all_ip: true}}
        - {name: CIMSLP, enabled: false, allowed_hosts: {all_ip: true}}
        - {name: NFC, enabled: true, allowed_hosts: {all_ip: true}}
        - {name: dhcp, enabled: true, allowed_hosts: {all_ip: true}}
        - {name: dns, enabled: true, allowed_hosts: {all_ip: true}}
        - {name: httpClient, enabled: false, allowed_hosts: {all_ip: true}}
        - {name: nfsClient, enabled: false, allowed_hosts: {all_ip: true}}
        - {name: ntpClient, enabled: false, allowed_hosts: {all_ip: true}}
        - {name: snmp, enabled: true, allowed_hosts: {all_ip: true}}
        - {name: sshClient, enabled: false, allowed_hosts: {all_ip: true}}
        - {name: sshServer, enabled: true, allowed_hosts: {all_ip: true}}
        - {name: syslog, enabled: false, allowed_hosts: {all_ip: true}}
        - {name: vMotion, enabled: true, allowed_hosts: {all_ip: true}}
        - {name: vSphereClient, enabled: true, allowed_hosts: {all_ip: true}}
        - {name: vpxHeartbeats, enabled: true, allowed_hosts: {all_ip: true}}
        - {name: webAccess, enabled: true, allowed_hosts: {all_ip: true}}

switch vSwitch0:
  vmware_esxi.network_security:
    - name: vSwitch0
    - promiscuous: false
    - mac_changes: true
    - forged_transmits: true

port group Management Network:
  vmware_esxi.network_security:
    - name: Management Network
    - promiscuous: false
    - mac_changes: true
    - forged_transmits: true

port group VM Network:
  vmware_esxi.network_security:
    - name: VM Network
    - promiscuous: false
    - mac_changes: true
    - forged_transmits: true

acceptance level:
  vmware_esxi.acceptance_level:
    - acceptance_level: partner

lockdown exceptions:
  vmware_esxi.lockdown_mode:
    - exception_users: []

lockdown mode:
  vmware_esxi.lockdown_mode:
    - mode: disabled
