from datetime import datetime

from airflow import DAG
from airflow.operators.bash import BashOperator
from airflow.operators.python import PythonOperator


def extract():
    return [{"sku": "tea", "sold": 3}, {"sku": "rice", "sold": 5}]


def total(ti):
    print("sold", sum(row["sold"] for row in ti.xcom_pull(task_ids="extract")))


with DAG("etl", schedule="0 5 * * *", start_date=datetime(2026, 1, 1), catchup=False):
    (
        PythonOperator(task_id="extract", python_callable=extract)
        >> PythonOperator(task_id="total", python_callable=total)
        >> BashOperator(task_id="done", bash_command="echo done")
    )
