#!yaml
# The VM vm.vc1.vm0001, without what is its alone, such as names, addresses and paths.

extra config isolation.tools.copy.disable:
  vmware_vm.extra_config_present:
    - name: isolation.tools.copy.disable
    - value: "TRUE"

extra config tools.guest.desktop.autolock:
  vmware_vm.extra_config_present:
    - name: tools.guest.desktop.autolock
    - value: "FALSE"
