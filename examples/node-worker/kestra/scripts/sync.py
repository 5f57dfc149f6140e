"""Task sync of the flow partner_sync."""

from dag_support.models import DAG
from dag_support.operators.bash import BashOperator
from dag_support.runner import run
from dag_support.templates import render
from dag_support.timetable import Timetable

if __name__ == "__main__":
    dag = DAG("partner_sync", airflow=3, renderer=render, timetable=Timetable(crons=["15 * * * *"], intervals=False))
    task = BashOperator(
        task_id="sync",
        bash_command="pnpm --filter @example/sync-worker run:once",
        cwd="/opt/monorepo",
        env={"DATABASE_URL": "{{ conn.app_db.get_uri() }}", "PARTNER_KEY": "{{ conn.partner_api.password }}"},
        append_env=True,
        skip_on_exit_code=None,
        retries=3,
        dag=dag,
    )
    run(task)
