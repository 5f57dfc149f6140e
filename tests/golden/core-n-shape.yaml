id: n_shaped
namespace: company.team

tasks:
  - id: prepare
    type: io.kestra.plugin.scripts.python.Commands
    containerImage: python:3.11
    taskRunner:
      type: io.kestra.plugin.core.runner.Process
    namespaceFiles:
      enabled: true
      include:
        - scripts/prepare.py
    commands:
      - python scripts/prepare.py

  - id: graph
    type: io.kestra.plugin.core.flow.Dag
    tasks:
      - task:
          id: prices
          type: io.kestra.plugin.scripts.python.Commands
          allowFailure: true
          containerImage: python:3.11
          namespaceFiles:
            enabled: true
            include:
              - scripts/prices.py
          outputFiles:
            - prices.json
          commands:
            - python scripts/prices.py

      - task:
          id: stock
          type: io.kestra.plugin.scripts.python.Commands
          allowFailure: true
          containerImage: python:3.11
          taskRunner:
            type: io.kestra.plugin.core.runner.Process
          namespaceFiles:
            enabled: true
            include:
              - scripts/stock.py
          outputFiles:
            - stock.json
          commands:
            - python scripts/stock.py

      - task:
          id: publish_prices
          type: io.kestra.plugin.scripts.python.Commands
          runIf: "{{ (tasks.prices.state ?? '') == 'SUCCESS' }}"
          allowFailure: true
          containerImage: python:3.11
          taskRunner:
            type: io.kestra.plugin.core.runner.Process
          namespaceFiles:
            enabled: true
            include:
              - scripts/publish_prices.py
          inputFiles:
            prices.json: "{{ outputs.prices.outputFiles['prices.json'] }}"
          commands:
            - python scripts/publish_prices.py
        dependsOn: [prices]

      - task:
          id: valuation
          type: io.kestra.plugin.scripts.python.Commands
          runIf: "{{ (tasks.prices.state ?? '') == 'SUCCESS' and (tasks.stock.state ?? '') == 'SUCCESS' }}"
          allowFailure: true
          containerImage: python:3.11
          taskRunner:
            type: io.kestra.plugin.core.runner.Process
          namespaceFiles:
            enabled: true
            include:
              - scripts/valuation.py
          inputFiles:
            prices.json: "{{ outputs.prices.outputFiles['prices.json'] }}"
            stock.json: "{{ outputs.stock.outputFiles['stock.json'] }}"
          commands:
            - python scripts/valuation.py
        dependsOn: [prices, stock]

  # A failure above lets the other branches finish, and stops the run here.
  - id: graph_check
    type: io.kestra.plugin.core.execution.Fail
    condition: "{{ (tasks.prices.state ?? '') isIn ['FAILED', 'WARNING'] or (tasks.stock.state ?? '') isIn ['FAILED', 'WARNING'] or (tasks.publish_prices.state ?? '') isIn ['FAILED', 'WARNING'] or (tasks.valuation.state ?? '') isIn ['FAILED', 'WARNING'] }}"
    errorMessage: A task of graph has failed.
