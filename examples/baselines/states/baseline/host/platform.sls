# What a host boots and runs, and how it treats memory.
# Control ids, settings and passing values are facts read from vmware/dod-compliance-and-automation.
{% set site = pillar['baseline'] %}

the host boots securely:
  vsphere.property_matches:
    - name: capability.uefiSecureBoot
    - accept: {one_of: [true]}
    - control: ESXI-80-000094

the build is an approved one:
  vsphere.property_matches:
    - name: config.product.build
    - accept: {one_of: {{ site['builds'] | json }} }
    - control: ESXI-80-000221

only signed packages are accepted:
  vmware_esxi.acceptance_level:
    - acceptance_level: partner
    - accept: {one_of: [partner, vmware_accepted, vmware_certified]}
    - control: ESXI-80-000133

only installed programs run:
  vmware_esxi.advanced_config_present:
    - name: VMkernel.Boot.execInstalledOnly
    - value: true
    - control: ESXI-80-000244

VMs share no memory pages with each other:
  vmware_esxi.advanced_config_present:
    - name: Mem.ShareForceSalting
    - value: 2
    - control: ESXI-80-000213

freed memory is wiped:
  vmware_esxi.advanced_config_present:
    - name: Mem.MemEagerZero
    - value: 1
    - control: ESXI-80-000225

a hyperthreading risk raises a warning:
  vmware_esxi.advanced_config_present:
    - name: UserVars.SuppressHyperthreadWarning
    - value: 0
    - control: ESXI-80-000223
