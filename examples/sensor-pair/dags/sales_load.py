from datetime import datetime

from airflow import DAG
from airflow.operators.bash import BashOperator

with DAG("sales_load", schedule="0 2 * * *", start_date=datetime(2026, 1, 1), catchup=False):
    BashOperator(task_id="load", bash_command="echo loading the sales of {{ ds }}")
