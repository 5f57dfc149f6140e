id: partner_sync
namespace: integrations
description: Start the Node worker that copies the partner's orders

inputs:
  - id: logical_date
    type: DATETIME
    required: false
    description: The logical date of a run that is started by hand. Without it, the time of the start.

concurrency:
  limit: 1

tasks:
  - id: sync
    type: io.kestra.plugin.scripts.python.Commands
    containerImage: python:3.11
    taskRunner:
      type: io.kestra.plugin.core.runner.Process
    dependencies:
      - jinja2
    namespaceFiles:
      enabled: true
      include:
        - scripts/sync.py
        - scripts/dag_support/**
    inputFiles:
      kestra/run.json: "{{ {'execution': {'id': execution.id, 'startDate': execution.startDate | date('iso_sec')}, 'trigger': trigger ?? null, 'taskrun': taskrun, 'inputs': inputs ?? null} | toJson }}"
      kestra/connections.json: |-
        {
          "app_db": {{ secret('CONN_APP_DB') }},
          "partner_api": {{ secret('CONN_PARTNER_API') }}
        }
    commands:
      - python scripts/sync.py
    retry:
      type: exponential
      interval: PT1M
      maxInterval: PT10M
      delayFactor: 2
      maxAttempts: 4

triggers:
  - id: schedule
    type: io.kestra.plugin.core.trigger.Schedule
    cron: "15 * * * *"
    timezone: UTC
    recoverMissedSchedules: LAST
