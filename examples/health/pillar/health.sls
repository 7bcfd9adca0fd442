# The limits of the health audits. A state whose limit is missing is unknown.
health:
  # The age needs a unit, as in 72h or 3d.
  snapshot_max_age: 3d
  snapshot_max_count: 3
  # How many days a certificate or a licence must have left.
  certificate_days: 30
  license_days: 30
  datastore_min_free_percent: 15
