#!yaml
# The vCenter vcenter.vc1, without what is its alone, such as names, addresses and paths.
