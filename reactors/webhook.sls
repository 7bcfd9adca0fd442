# Posts the engine's own copy of an event as JSON. For any vsphere/ tag; vsphere/engine/digest sums up a burst of drift.
# The URL is often a secret, so it is read from a file and never passes over the bus.
post the event:
  runner.halosphere.webhook:
    - args:
      - event_id: {{ data.get('event_id', '') | string | json }}
      - url_file: halosphere-webhook.url
