id: produce_customers
namespace: company.team

tasks:
  - id: write
    type: io.kestra.plugin.scripts.shell.Commands
    containerImage: python:3.11
    interpreter: [/bin/bash, "-c"]
    failFast: false
    commands:
      - echo CASE customers

  # Flows that are scheduled on these assets look for the labels.
  - id: write_assets
    type: io.kestra.plugin.core.execution.Labels
    labels:
      asset_customers_parquet_518bc3: updated
---
id: produce_orders
namespace: company.team

tasks:
  - id: write
    type: io.kestra.plugin.scripts.shell.Commands
    containerImage: python:3.11
    interpreter: [/bin/bash, "-c"]
    failFast: false
    commands:
      - echo CASE orders

  # Flows that are scheduled on these assets look for the labels.
  - id: write_assets
    type: io.kestra.plugin.core.execution.Labels
    labels:
      asset_orders_parquet_8c3426: updated
---
id: refresh_dashboard
namespace: company.team

tasks:
  - id: refresh
    type: io.kestra.plugin.scripts.python.Commands
    containerImage: python:3.11
    namespaceFiles:
      enabled: true
      include:
        - scripts/refresh_dashboard/refresh.py
    commands:
      - python scripts/refresh_dashboard/refresh.py

triggers:
  - id: assets
    type: io.kestra.plugin.core.trigger.Flow
    preconditions:
      id: assets
      timeWindow:
        type: SLIDING_WINDOW
        window: P3650D
      flows:
        - namespace: company.team
          labels:
            asset_customers_parquet_518bc3: updated
          states: [SUCCESS, WARNING, FAILED, KILLED, CANCELLED]
        - namespace: company.team
          labels:
            asset_orders_parquet_8c3426: updated
          states: [SUCCESS, WARNING, FAILED, KILLED, CANCELLED]
