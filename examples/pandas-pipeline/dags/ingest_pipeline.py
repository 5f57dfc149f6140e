from datetime import datetime, timedelta

import pandas as pd
import requests
from airflow.sdk import dag, task

API = "https://dummyjson.com"


@dag(
    description="Summarise the shop's products and customers",
    schedule="@daily",
    start_date=datetime(2026, 1, 1),
    catchup=False,
    tags=["shop"],
    default_args={"owner": "analytics", "retries": 2, "retry_delay": timedelta(minutes=5)},
)
def ingest_pipeline():
    @task
    def fetch_products():
        # A limit of 0 asks for every row.
        response = requests.get(f"{API}/products", params={"limit": 0}, timeout=30)
        response.raise_for_status()
        return response.json()["products"]

    @task
    def fetch_users():
        response = requests.get(f"{API}/users", params={"limit": 0}, timeout=30)
        response.raise_for_status()
        return response.json()["users"]

    @task
    def summarise_products(products):
        frame = pd.DataFrame(products)
        frame["value"] = frame["price"] * frame["stock"]
        by_category = frame.groupby("category")["value"].sum().round(2)
        return {category: float(value) for category, value in by_category.nlargest(5).items()}

    @task
    def summarise_users(users):
        frame = pd.DataFrame(users)
        return {"count": len(frame), "median_age": float(frame["age"].median())}

    @task
    def report(stock, customers):
        print(f"{customers['count']} customers, median age {customers['median_age']:g}")
        for category, value in stock.items():
            print(f"{category}: {value:,.2f} in stock")

    report(summarise_products(fetch_products()), summarise_users(fetch_users()))


ingest_pipeline()
