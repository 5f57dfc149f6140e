from datetime import datetime, timedelta

from airflow import DAG
from airflow.decorators import task
from announce import AnnounceOperator

with DAG("row_counts", schedule="0 6 * * *", start_date=datetime(2026, 1, 1), catchup=False):

    @task
    def count_rows():
        return {"orders": 1250, "refunds": 31}

    @task
    def record(total):
        print(f"announced {total} rows")

    announce = AnnounceOperator(
        task_id="announce",
        title="Rows loaded for {{ ds }}",
        counts_from="count_rows",
        retries=2,
        retry_delay=timedelta(minutes=1),
    )
    count_rows() >> announce
    record(announce.output)
