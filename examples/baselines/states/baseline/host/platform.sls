# What a host boots and runs, how it treats memory, and its cryptography.
# Control ids, settings and passing values are facts read from vmware/dod-compliance-and-automation.
{% import 'baseline/site.jinja' as site %}

the host boots securely:
  vsphere.property_matches:
    - name: capability.uefiSecureBoot
    - accept: {one_of: [true]}
    - control: ESXI-80-000094
    - severity: medium

it would not boot otherwise:
  vsphere.property_matches:
    - name: runtime.stateEncryption.requireSecureBoot
    - accept: {one_of: [true]}
    - control: ESXI-80-000085
    - severity: medium

the TPM seals its configuration:
  vsphere.property_matches:
    - name: runtime.stateEncryption.protectionMode
    - accept: {one_of: [tpm]}
    - control: ESXI-80-000238
    - severity: medium

the build is an approved one:
  vsphere.property_matches:
    - name: config.product.build
    - accept: {one_of: {{ site.list('builds') }} }
    - review: Check that the approved builds have every security patch
    - control: ESXI-80-000221
    - severity: high

only signed packages are accepted:
  vmware_esxi.acceptance_level:
    - acceptance_level: partner
    - accept: {one_of: [partner, vmware_accepted, vmware_certified]}
    - control: ESXI-80-000133
    - severity: high

only installed programs run:
  vmware_esxi.advanced_config_present:
    - name: VMkernel.Boot.execInstalledOnly
    - value: true
    - control: ESXI-80-000244
    - severity: medium

VMs share no memory pages with each other:
  vmware_esxi.advanced_config_present:
    - name: Mem.ShareForceSalting
    - value: 2
    - control: ESXI-80-000213
    - severity: low

freed memory is wiped:
  vmware_esxi.advanced_config_present:
    - name: Mem.MemEagerZero
    - value: 1
    - control: ESXI-80-000225
    - severity: medium

a hyperthreading risk raises a warning:
  vmware_esxi.advanced_config_present:
    - name: UserVars.SuppressHyperthreadWarning
    - value: 0
    - control: ESXI-80-000223
    - severity: medium

the hardware's random numbers are used:
  vmware_esxi.kernel_setting_present:
    - name: disableHwrng
    - value: false
    - control: ESXI-80-000245
    - severity: medium

every source of entropy is used:
  vmware_esxi.kernel_setting_present:
    - name: entropySources
    - value: 0
    - control: ESXI-80-000245
    - severity: medium

# Only audited: without its keys, a host that starts while the key server is away cannot run encrypted VMs.
encryption keys do not stay on the host:
  vmware_esxi.hardening_configured:
    - accept:
        key_persistence: {one_of: [false]}
    - control: ESXI-80-000248
    - severity: medium

the host's TLS profile is NIST's:
  vmware_esxi.esxcli_matches:
    - name: system tls server get
    - args: {showcurrentbootprofile: true}
    - field: Profile
    - accept: {one_of: [NIST_2024]}
    - control: ESXI-80-000247
    - severity: medium

the host's certificate is from an approved issuer:
  vsphere.certificate_valid:
    - issuer: {{ site.list('certificate_issuers') }}
    - days: 0
    - control: ESXI-80-000229
    - severity: medium

# No API shows these two files.
the host overrides no setting of its VMs:
  vsphere.attested:
    - review: In a shell on the host, check that /etc/vmware/settings is empty
    - control: ESXI-80-000236
    - severity: medium

the host overrides no logging of its VMs:
  vsphere.attested:
    - review: In a shell on the host, check that /etc/vmware/config has no vmx.log line
    - control: ESXI-80-000237
    - severity: medium
