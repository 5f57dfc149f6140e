"""Posts the row counts to the team's channel, and returns their total."""

import json
import sys
from pathlib import Path

import requests

counts = json.loads(Path("counts.json").read_text(encoding="utf-8"))
connection = json.loads(Path("connection.json").read_text(encoding="utf-8"))
title = Path("title.txt").read_text(encoding="utf-8")

lines = [f"**{title}**", *(f"{table}: {rows:,}" for table, rows in sorted(counts.items()))]
message = "\n".join(lines)
if len(message) > 2000:
    sys.exit("Discord takes at most 2000 characters")

url = f"{connection['host'].rstrip('/')}/{connection['extra_dejson']['webhook_endpoint']}"
try:
    response = requests.post(url, json={"username": "warehouse", "tts": False, "content": message}, timeout=60)
except requests.RequestException as error:
    # The address holds the webhook's token, so it stays out of the log.
    sys.exit(f"Discord could not be reached: {type(error).__name__}")
if not response.ok:
    sys.exit(f"Discord answered {response.status_code}")

Path("announce.json").write_text(json.dumps(sum(counts.values())), encoding="utf-8")
