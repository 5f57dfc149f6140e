"""Task summarise_users of the flow ingest_pipeline."""

import json

import pandas as pd


def summarise_users(users):
    frame = pd.DataFrame(users)
    return {"count": len(frame), "median_age": float(frame["age"].median())}


def read_json(path):
    with open(path, encoding="utf-8") as file:
        return json.loads(file.read() or "null")


def write_json(path, value):
    with open(path, "w", encoding="utf-8") as file:
        json.dump(value, file)


if __name__ == "__main__":
    result = summarise_users(read_json("fetch_users.json"))
    write_json("summarise_users.json", result)
