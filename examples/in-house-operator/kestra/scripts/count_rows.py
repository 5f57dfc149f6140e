"""Task count_rows of the flow row_counts."""

import json


def count_rows():
    return {"orders": 1250, "refunds": 31}


def write_json(path, value):
    with open(path, "w", encoding="utf-8") as file:
        json.dump(value, file)


if __name__ == "__main__":
    result = count_rows()
    write_json("count_rows.json", result)
