# Gives a host that was just added its highstate, once, under the engine's guards. For the tag vsphere/esxi/*/added.
# A master cluster copies each event to every peer; only the master that it came from acts.
{% if '__peer_id' not in data %}
highstate the new host:
  local.drift.onboard:
    - tgt: [{{ data.get('id', '') | string | json }}]
    - tgt_type: list
    - args:
      - event_id: {{ data.get('event_id', '') | string | json }}
{% endif %}
