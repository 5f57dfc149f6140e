"""Task report of the flow order_totals."""

import json


def report(total):
    print(f"{total / 100:.2f} with tax")


def read_json(path):
    with open(path, encoding="utf-8") as file:
        return json.loads(file.read() or "null")


if __name__ == "__main__":
    report(read_json("add_tax.json"))
