unlock: {vmware_esxi.advanced_config_present: [name: Security.AccountUnlockTime, value: 77, control: AC-8]}
