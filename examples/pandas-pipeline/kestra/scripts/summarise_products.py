"""Task summarise_products of the flow ingest_pipeline."""

import json

import pandas as pd


def summarise_products(products):
    frame = pd.DataFrame(products)
    frame["value"] = frame["price"] * frame["stock"]
    by_category = frame.groupby("category")["value"].sum().round(2)
    return {category: float(value) for category, value in by_category.nlargest(5).items()}


def read_json(path):
    with open(path, encoding="utf-8") as file:
        return json.loads(file.read() or "null")


def write_json(path, value):
    with open(path, "w", encoding="utf-8") as file:
        json.dump(value, file)


if __name__ == "__main__":
    result = summarise_products(read_json("fetch_products.json"))
    write_json("summarise_products.json", result)
