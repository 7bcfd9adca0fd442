# Applies an SLS to the hosts of a cluster in maintenance mode, one at a time, and stops at the first that fails.
# A host that needs no change stays as it is. Copy this folder into the state tree, then:
#
#   salt-run state.orchestrate orchestrate.rolling pillar='{"cluster": "cluster.vc1.cluster01", "work": "esxi.lockout"}'

{% set objects = salt['saltutil.runner']('halosphere.inventory') %}
{% set clusters = objects | selectattr('kind', 'eq', 'cluster') | list %}
{# A name will do where only one cluster has it. #}
{% set found = clusters | selectattr('id', 'eq', pillar['cluster']) | list or clusters | selectattr('name', 'eq', pillar['cluster']) | list %}
{% if found | length != 1 %}
  {{ raise('Give `cluster` as one of these ids: ' ~ (found or clusters) | map(attribute='id') | join(', ')) }}
{% endif %}

service each host in turn:
  salt.state:
    - tgt: {{ objects | selectattr('parent', 'eq', found[0]['id']) | selectattr('kind', 'eq', 'esxi') | map(attribute='id') | list | tojson }}
    - tgt_type: list
    - sls: orchestrate.service_host
    - pillar: {{ {'work': pillar['work']} | tojson }}
    - batch: 1
    - failhard: true
    - timeout: 3600
