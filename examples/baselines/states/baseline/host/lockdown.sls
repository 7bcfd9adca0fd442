# After this, a host is managed through vCenter alone.
# Control ids, settings and passing values are facts read from vmware/dod-compliance-and-automation.
{% import 'baseline/site.jinja' as site %}

only listed accounts are exempt from lockdown:
  vmware_esxi.lockdown_mode:
    - exception_users: {{ site.list('lockdown_exceptions', may_be_empty=true) }}
    # NSX, VMware Cloud Foundation and their agents put these there, and stop working without them.
    - keep_users: [nsx-user, mux_user, da-user, lldpVim-user, "svc-vcf-*"]
    - control: ESXI-80-000201
    - severity: medium

the host is in lockdown:
  vmware_esxi.lockdown_mode:
    - enter_lockdown_mode: true
    - control: ESXI-80-000008
    - severity: medium
    - require:
      - vmware_esxi: only listed accounts are exempt from lockdown
