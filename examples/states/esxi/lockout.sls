lock an account after failed logins:
  vmware_esxi.advanced_config_present:
    - name: Security.AccountLockFailures
    - value: {{ pillar['failed_logins'] }}
