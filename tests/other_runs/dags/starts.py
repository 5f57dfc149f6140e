"""Starts runs from code. It loads on Airflow 2 and 3, which differ in what follows `execute`."""

import json
from datetime import UTC, datetime

from airflow import DAG
from airflow.decorators import task
from airflow.operators.trigger_dagrun import TriggerDagRunOperator

START = datetime(2025, 1, 1)


def trigger(number, **more):
    conf = {"number": number, "text": "é {{ x }}", "nothing": [None]}
    return TriggerDagRunOperator(task_id=f"start_{number}", trigger_dag_id="target", conf=conf, **more)


with DAG("target", schedule=None, start_date=START, params={"number": 0}):

    @task
    def show(params, dag_run):
        print("CASE", json.dumps([dag_run.conf, dag_run.logical_date.year == 2025]))
        if params["number"] == 9:
            raise ValueError("this run fails")

    show()

with DAG("starter", schedule=None, start_date=START) as starter:

    @task
    def loop(**context):
        for number in (1, 2):
            trigger(number).execute(context)
        print("CASE after the loop")
        return "done"

    @task(trigger_rule="all_done")
    def dated(**context):
        trigger(3, logical_date=datetime(2025, 6, 1, tzinfo=UTC), trigger_run_id="june").execute(context)

    @task(trigger_rule="all_done")
    def twice(**context):
        trigger(4, trigger_run_id="june").execute(context)

    @task(trigger_rule="all_done")
    def unless(**context):
        trigger(5, logical_date="2025-06-01T00:00:00+00:00", skip_when_already_exists=True).execute(context)

    @task(trigger_rule="all_done")
    def results(ti):
        print("CASE", ti.xcom_pull(task_ids="loop"), ti.xcom_pull(task_ids="dated", key="trigger_run_id"))

    loop() >> dated() >> twice() >> unless() >> results()

with DAG("waiter", schedule=None, start_date=START):

    @task
    def wait(**context):
        trigger(9, wait_for_completion=True, poke_interval=1).execute(context)

    wait()
    TriggerDagRunOperator.partial(task_id="each", trigger_dag_id="target").expand(conf=[{"number": 6}, {"number": 7}])
