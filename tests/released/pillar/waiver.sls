halosphere: {waivers: [{control: AC-8, reason: agreed, expires: 2200-01-01}]}
