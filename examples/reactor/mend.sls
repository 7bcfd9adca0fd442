mend the host:
  local.state.apply:
    - tgt: {{ data['id'] }}
