from datetime import timedelta

import pendulum
from airflow.providers.standard.operators.bash import BashOperator
from airflow.sdk import DAG

with DAG(
    dag_id="partner_sync",
    description="Start the Node worker that copies the partner's orders",
    schedule="15 * * * *",
    start_date=pendulum.datetime(2026, 1, 1, tz="UTC"),
    catchup=False,
    max_active_runs=1,
):
    BashOperator(
        task_id="sync",
        bash_command="pnpm --filter @example/sync-worker run:once",
        cwd="/opt/monorepo",
        env={
            "DATABASE_URL": "{{ conn.app_db.get_uri() }}",
            "PARTNER_KEY": "{{ conn.partner_api.password }}",
        },
        append_env=True,
        skip_on_exit_code=None,
        retries=3,
        retry_delay=timedelta(minutes=1),
        retry_exponential_backoff=True,
        max_retry_delay=timedelta(minutes=10),
    )
