# Ways into a host that stay shut.
# Control ids, settings and passing values are facts read from vmware/dod-compliance-and-automation.

SSH is off:
  vmware_esxi.service_dead:
    - name: TSM-SSH
    - policy: "off"
    - control: ESXI-80-000193

the local shell is off:
  vmware_esxi.service_dead:
    - name: TSM
    - policy: "off"
    - control: ESXI-80-000194

the CIM server is off:
  vmware_esxi.service_dead:
    - name: sfcbd-watchdog
    - policy: "off"
    - control: ESXI-80-000228

service discovery is off:
  vmware_esxi.service_dead:
    - name: slpd
    - policy: "off"
    - control: ESXI-80-000231

a shell that was switched on goes off again:
  vmware_esxi.advanced_config_present:
    - name: UserVars.ESXiShellTimeOut
    - value: 600
    - accept: {max: 600, not: 0}
    - control: ESXI-80-000195

an open shell raises a warning:
  vmware_esxi.advanced_config_present:
    - name: UserVars.SuppressShellWarning
    - value: 0
    - control: ESXI-80-000222

the object browser is off:
  vmware_esxi.advanced_config_present:
    - name: Config.HostAgent.plugins.solo.enableMob
    - value: false
    - control: ESXI-80-000047
