# Shared storage, reached through vmk2.
{% set site = salt['pillar.get'] %}

# A mount cannot be changed. To move it, remove it first with nfs_datastore_absent.
images:
  vmware_esxi.nfs_datastore_present:
    - server: {{ site('standard:nfs_server') | json }}
    - path: /export/images
    - version: 3
    - read_only: true
    - require: [vmk2]

# vSphere never shows a CHAP secret, so a change of it that is made elsewhere is not seen.
software iSCSI logs in to the array:
  vmware_esxi.iscsi_configured:
    - enabled: true
    - targets: {{ site('standard:iscsi_targets') | json }}
    - bound_adapters: [vmk2]
    - chap: required
    - chap_name: {{ grains['id'] | json }}
    - chap_secret: {{ site('secrets:chap_secret') | yaml_dquote }}
    - require: [vmk2]

# Each array has its own best policy, so pick devices by vendor. On a host with none, this is not applicable.
NetApp devices use every path:
  vmware_esxi.multipath_policy:
    - name: "naa.*"
    - vendor: NETAPP
    - policy: round_robin
    - accept:
        dead_paths: {max: 0}
