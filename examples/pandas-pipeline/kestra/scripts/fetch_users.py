"""Task fetch_users of the flow ingest_pipeline."""

import json

import requests

API = "https://dummyjson.com"


def fetch_users():
    response = requests.get(f"{API}/users", params={"limit": 0}, timeout=30)
    response.raise_for_status()
    return response.json()["users"]


def write_json(path, value):
    with open(path, "w", encoding="utf-8") as file:
        json.dump(value, file)


if __name__ == "__main__":
    result = fetch_users()
    write_json("fetch_users.json", result)
