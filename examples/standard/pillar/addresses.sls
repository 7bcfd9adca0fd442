# Each host gets its own addresses and no other's. A host that is not listed gets none, so its adapters are refused.
{% set hosts = {
  'esx0001.lab.test': {'vmotion': '198.51.100.11', 'storage': '203.0.113.111'},
  'esx0002.lab.test': {'vmotion': '198.51.100.12', 'storage': '203.0.113.112'},
} %}
addresses: {{ hosts.get(grains['id'], {}) | json }}
