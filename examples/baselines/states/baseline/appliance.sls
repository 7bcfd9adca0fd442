# The appliance that vCenter runs on.
# Control ids, settings and passing values are facts read from vmware/dod-compliance-and-automation.
{% import 'baseline/site.jinja' as site %}

vCenter's logs go to the site collector:
  vmware_vcenter.appliance_configured:
    - syslog: {{ site.list('vcenter_log_hosts') }}
    - accept:
        syslog: {min_length: 1, subset_of: {{ site.list('vcenter_log_hosts') }} }
    - review: Check that the collector receives them
    - control: VCSA-80-000148
    - severity: medium

vCenter's time comes from site servers alone:
  vmware_vcenter.appliance_configured:
    - ntp_servers: {{ site.list('ntp_servers') }}
    - time_sync: NTP
    - accept:
        ntp_servers: {min_length: 1, subset_of: {{ site.list('ntp_servers') }} }
    - review: Check that the appliance reaches its time servers
    - control: VCSA-80-000158
    - severity: medium

the appliance's SSH is off:
  vmware_vcenter.appliance_configured:
    - ssh: false
    - control: VCSA-80-000303
    - severity: medium

vCenter's TLS profile is NIST's:
  vmware_vcenter.rest_matches:
    - name: /api/appliance/tls/profiles/global
    - field: profile
    - accept: {one_of: [NIST_2024]}
    - control: VCSA-80-000009
    - severity: medium

vCenter runs in FIPS mode:
  vmware_vcenter.rest_matches:
    - name: /api/appliance/system/global-fips
    - field: enabled
    - accept: {one_of: [true]}
    - control: VCSA-80-000077
    - severity: high

vCenter's certificate is from an approved issuer:
  vsphere.certificate_valid:
    - issuer: {{ site.list('certificate_issuers') }}
    - days: 0
    - control: VCSA-80-000195
    - severity: medium

{% if site.flag('third_party_backup') == 'true' %}
another product backs vCenter up every day:
  vsphere.attested:
    - review: Check that the backup product copies vCenter every day
    - control: VCSA-80-000292
    - severity: medium
{% else %}
vCenter's backup is scheduled:
  vmware_vcenter.rest_matches:
    - name: /api/appliance/recovery/backup/schedules
    - field: default.enable
    - accept: {one_of: [true]}
    - control: VCSA-80-000292
    - severity: medium

# A daily schedule names no day, or all seven.
that backup runs every day:
  vmware_vcenter.rest_matches:
    - name: /api/appliance/recovery/backup/schedules
    - field: default.recurrence_info.days
    - accept: {absent: true, min_length: 7}
    - control: VCSA-80-000292
    - severity: medium
{% endif %}
