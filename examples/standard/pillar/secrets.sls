# Fill these in from your secret store, with the gpg renderer or an external pillar. While one is empty, its state is refused.
secrets:
  root_password:
  monitor_password:
  join_user:
  join_password:
  snmp_community:
  chap_secret:
