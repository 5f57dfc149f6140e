from datetime import timedelta

from airflow.sdk import dag, task


@dag(schedule=None)
def order_totals():
    @task
    def orders():
        return [{"item": "tea", "cents": 400}, {"item": "rice", "cents": 900}]

    @task.stub(queue="typescript", retries=1, retry_delay=timedelta(seconds=30))
    def add_tax(): ...

    @task
    def report(total):
        print(f"{total / 100:.2f} with tax")

    total = add_tax()
    orders() >> total
    report(total)


order_totals()
