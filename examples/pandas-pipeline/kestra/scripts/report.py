"""Task report of the flow ingest_pipeline."""

import json


def report(stock, customers):
    print(f"{customers['count']} customers, median age {customers['median_age']:g}")
    for category, value in stock.items():
        print(f"{category}: {value:,.2f} in stock")


def read_json(path):
    with open(path, encoding="utf-8") as file:
        return json.loads(file.read() or "null")


if __name__ == "__main__":
    report(read_json("summarise_products.json"), read_json("summarise_users.json"))
