"""Task record of the flow row_counts."""

import json


def record(total):
    print(f"announced {total} rows")


def read_json(path):
    with open(path, encoding="utf-8") as file:
        return json.loads(file.read() or "null")


if __name__ == "__main__":
    record(read_json("announce.json"))
