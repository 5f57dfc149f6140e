"""Task orders of the flow order_totals."""

import json


def orders():
    return [{"item": "tea", "cents": 400}, {"item": "rice", "cents": 900}]


def write_json(path, value):
    with open(path, "w", encoding="utf-8") as file:
        json.dump(value, file)


if __name__ == "__main__":
    result = orders()
    write_json("orders.json", result)
