base: {esx0003.lab.test: [waiver]}
