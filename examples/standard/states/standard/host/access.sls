# Who may log in. `yaml_dquote` keeps a secret as text, whatever is in it.
{% set site = salt['pillar.get'] %}

# A password cannot be read back. It is written when it differs from the one that the engine last wrote to this host.
root:
  vmware_esxi.password_present:
    - password: {{ site('secrets:root_password') | yaml_dquote }}

monitor:
  vmware_esxi.user_present:
    - password: {{ site('secrets:monitor_password') | yaml_dquote }}
    - description: Monitoring
    - role: read_only
    - shell_access: false

there is no other account:
  vsphere.only:
    - name: accounts
    - allowed: [root, dcui, vpxuser, monitor]

# Joining makes this group administrators of the host, so it is changed first.
Config.HostAgent.plugins.hostsvc.esxAdminsGroup:
  vmware_esxi.advanced_config_present:
    - value: Host Administrators

the host is in the directory:
  vmware_esxi.domain_joined:
    - name: {{ site('standard:directory') | json }}
    - user: {{ site('secrets:join_user') | yaml_dquote }}
    - password: {{ site('secrets:join_password') | yaml_dquote }}
    - require: [Config.HostAgent.plugins.hostsvc.esxAdminsGroup]

a silent SSH client is dropped:
  vmware_esxi.sshd_config_present:
    - name: clientaliveinterval
    - value: 120

# The account must exist before it can be an exception.
the host is managed through vCenter alone:
  vmware_esxi.lockdown_mode:
    - mode: normal
    - exception_users: [monitor]
    - require: [monitor]
