id: row_counts
namespace: data.warehouse

inputs:
  - id: logical_date
    type: DATETIME
    required: false
    description: The logical date of a run that is started by hand. Without it, the time of the start.

variables:
  ds: "{{ (trigger.previous ?? inputs.logical_date ?? execution.startDate) | date('yyyy-MM-dd', timeZone='UTC') }}"

tasks:
  - id: count_rows
    type: io.kestra.plugin.scripts.python.Commands
    containerImage: python:3.11
    namespaceFiles:
      enabled: true
      include:
        - scripts/count_rows.py
    outputFiles:
      - count_rows.json
    commands:
      - python scripts/count_rows.py

  # Written by a model: see its finding in the report.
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
    retry:
      type: constant
      interval: PT1M
      maxAttempts: 3

  - id: record
    type: io.kestra.plugin.scripts.python.Commands
    containerImage: python:3.11
    namespaceFiles:
      enabled: true
      include:
        - scripts/record.py
    inputFiles:
      announce.json: "{{ outputs.announce.outputFiles['announce.json'] ?? '' }}"
    commands:
      - python scripts/record.py

triggers:
  - id: schedule
    type: io.kestra.plugin.core.trigger.Schedule
    cron: "0 6 * * *"
    timezone: UTC
    recoverMissedSchedules: LAST
    allowConcurrent: true
