# How the SSH server behaves whenever someone starts it.
# Control ids, settings and passing values are facts read from vmware/dod-compliance-and-automation.

SSH runs in FIPS mode:
  vmware_esxi.hardening_configured:
    - ssh_fips: true
    - control: ESXI-80-000014
    - severity: high

SSH offers only approved ciphers:
  vmware_esxi.sshd_config_present:
    - name: ciphers
    - value: "aes256-gcm@openssh.com,aes128-gcm@openssh.com,aes256-ctr,aes192-ctr,aes128-ctr"
    - control: ESXI-80-000187
    - severity: medium

SSH shows the banner file:
  vmware_esxi.sshd_config_present:
    - name: banner
    - value: /etc/issue
    - control: ESXI-80-000192
    - severity: medium

SSH ignores rhosts files:
  vmware_esxi.sshd_config_present:
    - name: ignorerhosts
    - value: "yes"
    - control: ESXI-80-000052
    - severity: medium

SSH trusts no other host to vouch for a user:
  vmware_esxi.sshd_config_present:
    - name: hostbasedauthentication
    - value: "no"
    - control: ESXI-80-000202
    - severity: medium

SSH ignores a user's environment file:
  vmware_esxi.sshd_config_present:
    - name: permituserenvironment
    - value: "no"
    - control: ESXI-80-000204
    - severity: medium

SSH opens no port to other machines:
  vmware_esxi.sshd_config_present:
    - name: gatewayports
    - value: "no"
    - control: ESXI-80-000207
    - severity: low

SSH makes no tunnels:
  vmware_esxi.sshd_config_present:
    - name: permittunnel
    - value: "no"
    - control: ESXI-80-000209
    - severity: medium

SSH forwards no ports:
  vmware_esxi.sshd_config_present:
    - name: allowtcpforwarding
    - value: "no"
    - control: ESXI-80-000230
    - severity: medium

SSH probes a silent client every 200 seconds:
  vmware_esxi.sshd_config_present:
    - name: clientaliveinterval
    - value: 200
    - control: ESXI-80-000211
    - severity: low

SSH gives up after three probes:
  vmware_esxi.sshd_config_present:
    - name: clientalivecountmax
    - value: 3
    - control: ESXI-80-000210
    - severity: low
