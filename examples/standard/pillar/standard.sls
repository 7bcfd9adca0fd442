#!yaml
# What differs from one site to the next. A state whose value is missing is refused, and the others run.
standard:
  dns_servers: [192.0.2.53, 192.0.2.54]
  dns_domain: lab.test
  ntp_servers: [ntp1.example.com, ntp2.example.com]
  log_host: ssl://logs.example.com:1514
  vcenter_log_host: tls://logs.example.com:6514
  dump_collector: 192.0.2.60
  snmp_targets: [monitor.example.com@162]
  netflow_collector: 192.0.2.61
  admin_networks: [192.0.2.0/24]
  gateway: 198.18.0.1
  directory: corp.example.com
  operators_group: CORP\vm-operators
  nfs_server: 203.0.113.10
  iscsi_targets: [203.0.113.20]
  least_build: 8.0.3-24022510
