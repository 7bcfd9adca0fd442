# Who may log in to a host, and for how long.
# Control ids, settings and passing values are facts read from vmware/dod-compliance-and-automation.
{% set site = pillar['baseline'] %}

accounts lock after three failed logins:
  vmware_esxi.advanced_config_present:
    - name: Security.AccountLockFailures
    - value: 3
    - control: ESXI-80-000005

a locked account opens within 15 minutes:
  vmware_esxi.advanced_config_present:
    - name: Security.AccountUnlockTime
    - value: 900
    - accept: {max: 900, not: 0}
    - control: ESXI-80-000111

passwords are long and mixed:
  vmware_esxi.advanced_config_present:
    - name: Security.PasswordQualityControl
    - value: "similar=deny retry=3 min=disabled,disabled,disabled,disabled,15"
    - control: ESXI-80-000035

the last five passwords cannot return:
  vmware_esxi.advanced_config_present:
    - name: Security.PasswordHistory
    - value: 5
    - control: ESXI-80-000043

passwords last 90 days:
  vmware_esxi.advanced_config_present:
    - name: Security.PasswordMaxDays
    - value: 90
    - control: ESXI-80-000227

only root has the console in lockdown:
  vmware_esxi.advanced_config_present:
    - name: DCUI.Access
    - value: root
    - control: ESXI-80-000189

the administrators group is not the stock one:
  vmware_esxi.advanced_config_present:
    - name: Config.HostAgent.plugins.hostsvc.esxAdminsGroup
    - value: {{ site['admins_group'] | json }}
    - accept: {not: ESX Admins}
    - control: ESXI-80-000241

the console shows the site banner:
  vmware_esxi.advanced_config_present:
    - name: Annotations.WelcomeMessage
    - value: {{ site['banner'] | json }}
    - control: ESXI-80-000006

SSH shows the site banner:
  vmware_esxi.advanced_config_present:
    - name: Config.Etc.issue
    - value: {{ site['banner'] | json }}
    - control: ESXI-80-000191

idle web sessions end:
  vmware_esxi.advanced_config_present:
    - name: UserVars.HostClientSessionTimeout
    - value: 900
    - accept: {max: 900}
    - control: ESXI-80-000010

idle shells end:
  vmware_esxi.advanced_config_present:
    - name: UserVars.ESXiShellInteractiveTimeOut
    - value: 900
    - accept: {max: 900, not: 0}
    - control: ESXI-80-000068

idle console sessions end:
  vmware_esxi.advanced_config_present:
    - name: UserVars.DcuiTimeOut
    - value: 600
    - accept: {max: 600, not: 0}
    - control: ESXI-80-000196

idle API sessions end:
  vmware_esxi.advanced_config_present:
    - name: Config.HostAgent.vmacore.soap.sessionTimeout
    - value: 30
    - control: ESXI-80-000226
