# Takes the hosts of a cluster through maintenance mode, one at a time, and stops at the first that fails.
# Copy this folder into the state tree, then:
#
#   salt-run state.orchestrate orchestrate.rolling pillar='{"cluster": "cluster01", "work": "esxi.lockout"}'

service each host in turn:
  salt.state:
    - tgt: {{ ('G@vsphere:kind:esxi and G@vsphere:cluster:' ~ pillar['cluster'] | replace(' ', '?')) | tojson }}
    - tgt_type: compound
    - sls: orchestrate.service_host
    - pillar: {{ {'work': pillar['work']} | tojson }}
    - batch: 1
    - failhard: true
    - timeout: 3600
