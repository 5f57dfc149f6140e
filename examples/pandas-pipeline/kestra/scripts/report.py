"""Task report of the flow ingest_pipeline."""

import json


def report(sales, stock):
    print(f"{stock['short']} of {stock['products']} products are short")
    for category, value in sales.items():
        print(f"{category}: {value:,.2f} in carts")


def read_json(path):
    with open(path, encoding="utf-8") as file:
        return json.loads(file.read() or "null")


if __name__ == "__main__":
    report(read_json("summarise_sales.json"), read_json("summarise_stock.json"))
