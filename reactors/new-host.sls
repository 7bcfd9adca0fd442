# Gives a host that was just added its highstate, once, under the engine's guards. For the tag vsphere/esxi/*/added.
highstate the new host:
  local.drift.onboard:
    - tgt: [{{ data.get('id', '') | string | json }}]
    - tgt_type: list
    - args:
      - event_id: {{ data.get('event_id', '') | string | json }}
