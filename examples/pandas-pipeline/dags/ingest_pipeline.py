from datetime import datetime

import pandas as pd
import requests
from airflow.sdk import dag, task

API = "https://dummyjson.com"


@dag(
    description="Summarise the shop's sales and stock",
    schedule="@daily",
    start_date=datetime(2026, 1, 1),
    catchup=False,
    tags=["shop"],
    default_args={"owner": "analytics"},
)
def ingest_pipeline():
    @task
    def fetch_products():
        # A limit of 0 asks for every row.
        response = requests.get(f"{API}/products", params={"limit": 0}, timeout=30)
        response.raise_for_status()
        return response.json()["products"]

    @task
    def fetch_carts():
        response = requests.get(f"{API}/carts", params={"limit": 0}, timeout=30)
        response.raise_for_status()
        return [line for cart in response.json()["carts"] for line in cart["products"]]

    @task
    def summarise_sales(products, lines):
        frame = pd.DataFrame(lines).merge(pd.DataFrame(products)[["id", "category"]], on="id")
        by_category = frame.groupby("category")["total"].sum().round(2)
        return {category: float(value) for category, value in by_category.nlargest(5).items()}

    @task
    def summarise_stock(products, lines):
        ordered = pd.DataFrame(lines).groupby("id")["quantity"].sum()
        stock = pd.DataFrame(products).set_index("id")["stock"]
        return {"products": len(stock), "short": int((stock.sub(ordered, fill_value=0) < 0).sum())}

    @task(retries=2)
    def report(sales, stock):
        print(f"{stock['short']} of {stock['products']} products are short")
        for category, value in sales.items():
            print(f"{category}: {value:,.2f} in carts")

    products, lines = fetch_products(), fetch_carts()
    report(summarise_sales(products, lines), summarise_stock(products, lines))


ingest_pipeline()
