id: ingest_pipeline
namespace: company.team
description: Summarise the shop's products and customers

labels:
  owner: analytics
  tags: shop

tasks:
  - id: parallel
    type: io.kestra.plugin.core.flow.Parallel
    tasks:
      - id: fetch_products_branch
        type: io.kestra.plugin.core.flow.Sequential
        allowFailure: true
        tasks:
          - id: fetch_products
            type: io.kestra.plugin.scripts.python.Commands
            containerImage: python:3.11
            dependencies:
              - requests==2.32.3
            namespaceFiles:
              enabled: true
              include:
                - scripts/fetch_products.py
            outputFiles:
              - fetch_products.json
            commands:
              - python scripts/fetch_products.py
            retry:
              type: constant
              interval: PT5M
              maxAttempts: 3

          - id: summarise_products
            type: io.kestra.plugin.scripts.python.Commands
            containerImage: python:3.11
            dependencies:
              - pandas==2.2.3
            namespaceFiles:
              enabled: true
              include:
                - scripts/summarise_products.py
            inputFiles:
              fetch_products.json: "{{ outputs.fetch_products.outputFiles['fetch_products.json'] }}"
            outputFiles:
              - summarise_products.json
            commands:
              - python scripts/summarise_products.py
            retry:
              type: constant
              interval: PT5M
              maxAttempts: 3

      - id: fetch_users_branch
        type: io.kestra.plugin.core.flow.Sequential
        allowFailure: true
        tasks:
          - id: fetch_users
            type: io.kestra.plugin.scripts.python.Commands
            containerImage: python:3.11
            dependencies:
              - requests==2.32.3
            namespaceFiles:
              enabled: true
              include:
                - scripts/fetch_users.py
            outputFiles:
              - fetch_users.json
            commands:
              - python scripts/fetch_users.py
            retry:
              type: constant
              interval: PT5M
              maxAttempts: 3

          - id: summarise_users
            type: io.kestra.plugin.scripts.python.Commands
            containerImage: python:3.11
            dependencies:
              - pandas==2.2.3
            namespaceFiles:
              enabled: true
              include:
                - scripts/summarise_users.py
            inputFiles:
              fetch_users.json: "{{ outputs.fetch_users.outputFiles['fetch_users.json'] }}"
            outputFiles:
              - summarise_users.json
            commands:
              - python scripts/summarise_users.py
            retry:
              type: constant
              interval: PT5M
              maxAttempts: 3

  # A failure above lets the other branches finish, and stops the run here.
  - id: parallel_check
    type: io.kestra.plugin.core.execution.Fail
    condition: "{{ (tasks.fetch_products_branch.state ?? '') == 'WARNING' or (tasks.fetch_users_branch.state ?? '') == 'WARNING' }}"
    errorMessage: A task of parallel has failed.

  - id: report
    type: io.kestra.plugin.scripts.python.Commands
    containerImage: python:3.11
    namespaceFiles:
      enabled: true
      include:
        - scripts/report.py
    inputFiles:
      summarise_products.json: "{{ outputs.summarise_products.outputFiles['summarise_products.json'] }}"
      summarise_users.json: "{{ outputs.summarise_users.outputFiles['summarise_users.json'] }}"
    commands:
      - python scripts/report.py
    retry:
      type: constant
      interval: PT5M
      maxAttempts: 3

triggers:
  - id: schedule
    type: io.kestra.plugin.core.trigger.Schedule
    cron: "@daily"
    timezone: UTC
    recoverMissedSchedules: LAST
    allowConcurrent: true
