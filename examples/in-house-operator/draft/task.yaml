- id: announce
  type: io.kestra.plugin.scripts.python.Commands
  containerImage: python:3.11
  dependencies:
    - requests
  namespaceFiles:
    enabled: true
    include:
      - scripts/announce.py
  inputFiles:
    counts.json: "{{ outputs.count_rows.outputFiles['count_rows.json'] }}"
    connection.json: "{{ secret('CONN_TEAM_CHAT') }}"
    title.txt: "Rows loaded for {{ render(vars.ds) }}"
  outputFiles:
    - announce.json
  commands:
    - python scripts/announce.py
