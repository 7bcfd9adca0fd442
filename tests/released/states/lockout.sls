lockout: {vmware_esxi.advanced_config_present: [name: Security.AccountLockFailures, value: 5, control: AC-7]}
