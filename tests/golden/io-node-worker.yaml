id: partner_sync
namespace: company.team

inputs:
  - id: logical_date
    type: DATETIME
    required: false
    description: The logical date of a run that is started by hand. Without it, the time of the start.

variables:
  data_interval_start: "{{ (trigger.previous ?? (((inputs.logical_date ?? execution.startDate) | timestamp) / 3600 * 3600 - 3600)) | date('iso_sec', timeZone='UTC') }}"

tasks:
  - id: sync
    type: io.kestra.plugin.scripts.shell.Commands
    taskRunner:
      type: io.kestra.plugin.core.runner.Process
    interpreter: [/bin/bash, "-c"]
    failFast: false
    env:
      DATABASE_URL: "{{ secret('CONN_APP_DB', subkey='uri') }}"
      PARTNER_URL: "http://{{ (fromJson(secret('CONN_PARTNER_API')).host ?? 'None') | replace({'{': \"{{ '{' }}\"}) }}:{{ (fromJson(secret('CONN_PARTNER_API')).port ?? 'None') | replace({'{': \"{{ '{' }}\"}) }}"
      PARTNER_KEY: "{{ ((fromJson(secret('CONN_PARTNER_API')).password == null ? null : secret('CONN_PARTNER_API', subkey='password')) ?? 'None') | replace({'{': \"{{ '{' }}\"}) }}"
      SINCE: "{{ render(vars.data_interval_start) | date(\"yyyy-MM-dd'T'HH:mm:ssxxx\", timeZone='UTC') }}"
    beforeCommands:
      - cd /tmp/pytest-of-root/pytest-3/test_the_flows_are_the_golden_12/dags/worker || exit 1
    commands:
      - npm run --silent sync
    retry:
      type: exponential
      interval: PT1S
      maxInterval: PT3S
      delayFactor: 2
      maxAttempts: 4

triggers:
  - id: schedule
    type: io.kestra.plugin.core.trigger.Schedule
    cron: "0 * * * *"
    timezone: UTC
    recoverMissedSchedules: LAST
    allowConcurrent: true
