"""Asks about its own earlier runs, and about those of `source`. Each printed line is compared with Airflow's."""

from datetime import datetime

from airflow import DAG
from airflow.decorators import task
from airflow.models import BaseOperator, DagRun, XCom
from airflow.operators.bash import BashOperator
from airflow.utils.session import provide_session

START = datetime(2025, 1, 1)


class Cursor(BaseOperator):
    @provide_session
    def last(self, run_id, session=None):
        query = XCom.get_many(
            include_prior_dates=True,
            dag_ids=self.dag_id,
            run_id=run_id,
            task_ids=self.task_id,
            key="cursor",
            session=session,
            limit=1,
        )
        row = query.first()
        return row.value if row else self.dag.start_date.to_iso8601_string()

    def execute(self, context):
        print("CASE before", self.last(context["run_id"]))
        context["ti"].xcom_push("cursor", context["data_interval_end"].to_iso8601_string())
        print("CASE after", self.last(context["run_id"]))


def days(runs):
    return [(str(run.execution_date)[:13], str(run.data_interval_start)[:13], str(run.state)) for run in runs]


with DAG("source", schedule="0 6 * * *", start_date=START, catchup=False):
    BashOperator(task_id="count", bash_command="echo rows-{{ ds }}")

    @task
    def square(number):
        return {"n": number * number}

    square.expand(number=[2, 3])

with DAG("history", schedule="@daily", start_date=START, catchup=False):

    @task
    def runs(dag_run, ds):
        print("CASE own", days(DagRun.find(dag_id=dag_run.dag_id)))
        print("CASE failed", days(DagRun.find(dag_id=dag_run.dag_id, state="failed")))
        print("CASE by id", days(DagRun.find(dag_id=dag_run.dag_id, run_id=dag_run.run_id)))
        print("CASE source", days(DagRun.find("source", execution_end_date=dag_run.execution_date)))
        previous = [DagRun.get_previous_dagrun(dag_run), dag_run.get_previous_dagrun(dag_run, "success")]
        print("CASE previous", days(filter(None, previous)))
        if ds == "2026-03-02":
            raise ValueError("this run fails")

    @task
    def pulls(ti, logical_date):
        print("CASE prior", ti.xcom_pull(task_ids="pulls", include_prior_dates=True))
        print("CASE other", ti.xcom_pull(task_ids="count", dag_id="source", include_prior_dates=True))
        print("CASE mapped", list(ti.xcom_pull(task_ids="square", dag_id="source", include_prior_dates=True) or []))
        print("CASE one", XCom.get_one(execution_date=logical_date, task_id="square", dag_id="source", map_index=1))
        print("CASE upstream", XCom.get_one(run_id=ti.run_id, key="cursor", task_id="cursor", dag_id=ti.dag_id))
        return logical_date.day

    Cursor(task_id="cursor") >> pulls() >> runs()
