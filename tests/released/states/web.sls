site: test.nop
