# Mends outside changes, under the engine's guards. For the tags vsphere/*/*/drift and vsphere/*/*/flapping.
# Nothing in the event is trusted: the engine confirms event_id, and decides for itself what to write.
# A VM that is no target is reached through `via`, its host. With no object above it, only its own master can mend it.
{% set event_id = data.get('event_id', '') | string | json %}
{% if data.get('target') is sameas false and 'via' not in data %}
mend a VM that no job can reach:
  runner.halosphere.mend:
    - args:
      - event_id: {{ event_id }}
{% elif '__peer_id' not in data %}
# A master cluster copies each event to every peer; only the master that it came from acts.
mend the object:
  local.drift.remediate:
    - tgt: [{{ data.get('via', data.get('id', '')) | string | json }}]
    - tgt_type: list
    - args:
      - event_id: {{ event_id }}
{% endif %}
