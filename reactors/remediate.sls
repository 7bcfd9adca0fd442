# Mends outside changes, under the engine's guards. For the tags vsphere/*/*/drift and vsphere/*/*/flapping.
# Nothing in the event is trusted: the engine confirms event_id, and decides for itself what to write.
{% set event_id = data.get('event_id', '') | string | json %}
{% if data.get('target') is sameas false %}
mend a VM that is no target:
  runner.halosphere.mend:
    - args:
      - event_id: {{ event_id }}
{% else %}
mend the object:
  local.drift.remediate:
    - tgt: [{{ data.get('id', '') | string | json }}]
    - tgt_type: list
    - args:
      - event_id: {{ event_id }}
{% endif %}
