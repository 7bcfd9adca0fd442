# Warns in the master's log, naming the odd hosts and settings. For the tag vsphere/cluster/*/inconsistent.
# List webhook.sls for the same tag to post the same words.
warn of the difference:
  runner.halosphere.alert:
    - args:
      - event_id: {{ data.get('event_id', '') | string | json }}
