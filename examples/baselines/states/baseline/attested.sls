# The vCenter's controls that the engine cannot read. Each is not reviewed until pillar attests it: see pillar/attestations.sls.
# Control ids, settings and passing values are facts read from vmware/dod-compliance-and-automation.

# Single sign-on's policies and groups.
single sign-on locks an account after three failures:
  vsphere.attested:
    - review: In the lockout policy, check that the most failed logins is 3
    - control: VCSA-80-000023
    - severity: medium

it counts failures over 15 minutes:
  vsphere.attested:
    - review: In the lockout policy, check that the interval between failures is 900 seconds or more
    - control: VCSA-80-000145
    - severity: medium

only an administrator unlocks an account:
  vsphere.attested:
    - review: In the lockout policy, check that the unlock time is 0. The engine's own account then stays locked too
    - control: VCSA-80-000266
    - severity: medium

its passwords have 15 characters:
  vsphere.attested:
    - review: In the password policy, check that the least length is 15 or more
    - control: VCSA-80-000069
    - severity: medium

its last five passwords cannot return:
  vsphere.attested:
    - review: In the password policy, check that 5 or more earlier passwords are barred
    - control: VCSA-80-000070
    - severity: medium

its passwords have a capital letter:
  vsphere.attested:
    - review: In the password policy, check that an uppercase character is required
    - control: VCSA-80-000071
    - severity: medium

its passwords have a small letter:
  vsphere.attested:
    - review: In the password policy, check that a lowercase character is required
    - control: VCSA-80-000072
    - severity: medium

its passwords have a digit:
  vsphere.attested:
    - review: In the password policy, check that a numeric character is required
    - control: VCSA-80-000073
    - severity: medium

its passwords have a symbol:
  vsphere.attested:
    - review: In the password policy, check that a special character is required
    - control: VCSA-80-000074
    - severity: medium

its passwords last 90 days:
  vsphere.attested:
    - review: In the password policy, check that the lifetime is 90 days or less
    - control: VCSA-80-000079
    - severity: medium

a login needs a second factor:
  vsphere.attested:
    - review: Check that smart card authentication is on, or that the federated provider asks for a second factor
    - control: VCSA-80-000060
    - severity: medium

a revoked certificate cannot log in:
  vsphere.attested:
    - review: Check that smart card authentication, or the federated provider, uses OCSP or a revocation list
    - control: VCSA-80-000080
    - severity: medium

only a smart card logs in:
  vsphere.attested:
    - review: Check that password and Windows logins are off. With a federated provider, attest it as not applicable
    - control: VCSA-80-000283
    - severity: medium

the appliance's shell group has only approved members:
  vsphere.attested:
    - review: Check the users and groups in SystemConfiguration.BashShellAdministrators
    - control: VCSA-80-000290
    - severity: medium

TrustedAdmins has only approved members:
  vsphere.attested:
    - review: Check the users and groups in TrustedAdmins
    - control: VCSA-80-000291
    - severity: medium

the Kerberos accounts are disabled:
  vsphere.attested:
    - review: Check that K/M and krbtgt/VSPHERE.LOCAL are disabled. With Integrated Windows Authentication, attest it as not applicable
    - control: VCSA-80-000305
    - severity: medium

# Who logs in, and what they may do.
the login page shows the banner:
  vsphere.attested:
    - review: Check that the login page shows the DoD's notice, with a box for consent
    - control: VCSA-80-000024
    - severity: medium

users come from a directory:
  vsphere.attested:
    - review: Check that the identity source is Active Directory or a federated provider
    - control: VCSA-80-000059
    - severity: medium

the directory is asked over TLS:
  vsphere.attested:
    - review: Check that the URL of each LDAP identity source starts with ldaps://
    - control: VCSA-80-000288
    - severity: medium

idle client sessions end:
  vsphere.attested:
    - review: Check that the vSphere Client's session timeout is 15 minutes or less
    - control: VCSA-80-000089
    - severity: medium

roles and their holders are the approved ones:
  vsphere.attested:
    - review: Compare the roles, and who holds each, with the site's record
    - control: VCSA-80-000095
    - severity: medium

only local principals are administrators:
  vsphere.attested:
    - review: Check that every holder of an administrative role is a user or group of vsphere.local
    - control: VCSA-80-000298
    - severity: medium

each application has its own account:
  vsphere.attested:
    - review: Check that no two applications share an account
    - control: VCSA-80-000278
    - severity: medium

# The appliance and what it talks to.
only approved plug-ins are installed:
  vsphere.attested:
    - review: Compare the client's plug-ins with the site's record
    - control: VCSA-80-000057
    - severity: medium

a failure of auditing alerts someone:
  vsphere.attested:
    - review: Check that the log collector raises an alert when vCenter's audit records fail
    - control: VCSA-80-000150
    - severity: medium

telemetry is off:
  vsphere.attested:
    - review: Check that vCenter has not joined the Customer Experience Improvement Program
    - control: VCSA-80-000248
    - severity: medium

the appliance's SNMP is off or private:
  vsphere.attested:
    - review: In the appliance's shell, check that snmp.get shows it off, or SHA1 and AES128 with every user at priv
    - control: VCSA-80-000253
    - severity: medium

patches do not come straight from the internet:
  vsphere.attested:
    - review: Check that Lifecycle Manager downloads through UMDS or a proxy, or not at all
    - control: VCSA-80-000277
    - severity: low

backups of key providers have a password:
  vsphere.attested:
    - review: Check that each backup of a native key provider is protected by a password
    - control: VCSA-80-000294
    - severity: medium

# Storage.
port groups for IP storage are isolated:
  vsphere.attested:
    - review: Check that each distributed port group for IP storage has a VLAN of its own
    - control: VCSA-80-000279
    - severity: medium

vSAN's keys are rotated:
  vsphere.attested:
    - review: Check that the site has a procedure to renew the keys of encrypted vSAN datastores
    - control: VCSA-80-000287
    - severity: medium

vSAN is encrypted at rest:
  vsphere.attested:
    - review: In each cluster's vSAN services, check that data-at-rest encryption is on
    - cluster_name: "*"
    - applies_if: {path: configurationEx.vsanConfigInfo.enabled, accept: {one_of: [true]}, reason: no cluster has vSAN}
    - control: VCSA-80-000196
    - severity: medium

vSAN is encrypted in transit:
  vsphere.attested:
    - review: In each cluster's vSAN services, check that data-in-transit encryption is on
    - cluster_name: "*"
    - applies_if: {path: configurationEx.vsanConfigInfo.enabled, accept: {one_of: [true]}, reason: no cluster has vSAN}
    - control: VCSA-80-000304
    - severity: medium

vSAN's health service has no direct way to the internet:
  vsphere.attested:
    - review: Check that vSAN's internet connectivity is off, or goes through a proxy
    - cluster_name: "*"
    - applies_if: {path: configurationEx.vsanConfigInfo.enabled, accept: {one_of: [true]}, reason: no cluster has vSAN}
    - control: VCSA-80-000281
    - severity: medium

vSAN's iSCSI service authenticates both ways:
  vsphere.attested:
    - review: Check that the iSCSI target service uses mutual CHAP. Where it is off, attest it as not applicable
    - cluster_name: "*"
    - applies_if: {path: configurationEx.vsanConfigInfo.enabled, accept: {one_of: [true]}, reason: no cluster has vSAN}
    - control: VCSA-80-000286
    - severity: medium
