from datetime import datetime, timedelta

from airflow import DAG
from airflow.operators.bash import BashOperator
from airflow.sensors.external_task import ExternalTaskSensor

with DAG("sales_report", schedule="0 3 * * *", start_date=datetime(2026, 1, 1), catchup=False):
    wait = ExternalTaskSensor(
        task_id="wait_for_load",
        external_dag_id="sales_load",
        external_task_id="load",
        execution_delta=timedelta(hours=1),
        failed_states=["failed"],
        poke_interval=60,
        timeout=2 * 60 * 60,
    )
    wait >> BashOperator(task_id="report", bash_command="echo reporting the sales of {{ ds }}")
