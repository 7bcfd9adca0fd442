# Who may log in to a host, and for how long.
# Control ids, settings and passing values are facts read from vmware/dod-compliance-and-automation.
{% import 'baseline/site.jinja' as site %}

accounts lock after three failed logins:
  vmware_esxi.advanced_config_present:
    - name: Security.AccountLockFailures
    - value: 3
    - control: ESXI-80-000005
    - severity: medium

a locked account opens within 15 minutes:
  vmware_esxi.advanced_config_present:
    - name: Security.AccountUnlockTime
    - value: 900
    - accept: {max: 900, not: 0}
    - control: ESXI-80-000111
    - severity: medium

passwords are long and mixed:
  vmware_esxi.advanced_config_present:
    - name: Security.PasswordQualityControl
    - value: "similar=deny retry=3 min=disabled,disabled,disabled,disabled,15"
    - control: ESXI-80-000035
    - severity: medium

the last five passwords cannot return:
  vmware_esxi.advanced_config_present:
    - name: Security.PasswordHistory
    - value: 5
    - control: ESXI-80-000043
    - severity: medium

passwords last 90 days:
  vmware_esxi.advanced_config_present:
    - name: Security.PasswordMaxDays
    - value: 90
    - control: ESXI-80-000227
    - severity: medium

only root has the console in lockdown:
  vmware_esxi.advanced_config_present:
    - name: DCUI.Access
    - value: root
    - control: ESXI-80-000189
    - severity: medium

the administrators group is not the stock one:
  vmware_esxi.advanced_config_present:
    - name: Config.HostAgent.plugins.hostsvc.esxAdminsGroup
    - value: {{ site.text('admins_group') }}
    - accept: {not: ESX Admins}
    - control: ESXI-80-000241
    - severity: medium

the console shows the site banner:
  vmware_esxi.advanced_config_present:
    - name: Annotations.WelcomeMessage
    - value: {{ site.text('banner') }}
    - review: Check that the site's banner is the notice that the DoD prescribes
    - control: ESXI-80-000006
    - severity: medium

SSH shows the site banner:
  vmware_esxi.advanced_config_present:
    - name: Config.Etc.issue
    - value: {{ site.text('banner') }}
    - review: Check that the site's banner is the notice that the DoD prescribes
    - control: ESXI-80-000191
    - severity: medium

idle web sessions end:
  vmware_esxi.advanced_config_present:
    - name: UserVars.HostClientSessionTimeout
    - value: 900
    - accept: {max: 900}
    - control: ESXI-80-000010
    - severity: medium

idle shells end:
  vmware_esxi.advanced_config_present:
    - name: UserVars.ESXiShellInteractiveTimeOut
    - value: 900
    - accept: {max: 900, not: 0}
    - control: ESXI-80-000068
    - severity: medium

idle console sessions end:
  vmware_esxi.advanced_config_present:
    - name: UserVars.DcuiTimeOut
    - value: 600
    - accept: {max: 600, not: 0}
    - control: ESXI-80-000196
    - severity: medium

idle API sessions end:
  vmware_esxi.advanced_config_present:
    - name: Config.HostAgent.vmacore.soap.sessionTimeout
    - value: 30
    - control: ESXI-80-000226
    - severity: medium

the dcui account has no shell:
  vmware_esxi.esxcli_matches:
    - name: system account list
    - where: {UserID: dcui}
    - field: Shellaccess
    - accept: {one_of: [false]}
    - control: ESXI-80-000249
    - severity: medium

{% set directory = site.flag('active_directory') %}
the host is in a directory only if the site uses one, and is trusted there:
  vsphere.property_matches:
    - name: "config.authenticationManagerInfo.authConfig[HostActiveDirectoryInfo].domainMembershipStatus"
    - accept: {{ {'true': '{one_of: [ok]}', 'false': '{absent: true}'}.get(directory, directory) }}
    - review: Check that no person logs in with a local account
    - control: ESXI-80-000049
    - severity: low

its profile holds no password for the directory:
  vsphere.setting_matches:
    - name: host_profile.join_method
    - accept: {one_of: [proxy]}
    - if_none: the host has no profile that joins Active Directory
    - control: ESXI-80-000240
    - severity: medium
