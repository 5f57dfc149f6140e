"""Posts the row counts to the team's channel, and returns their total."""

import json
import sys
from pathlib import Path

import requests

counts = json.loads(Path("counts.json").read_text(encoding="utf-8"))
connection = json.loads(Path("connection.json").read_text(encoding="utf-8"))
title = Path("title.txt").read_text(encoding="utf-8")

lines = [title, *(f"{table}: {rows:,}" for table, rows in sorted(counts.items()))]
message = {"msgtype": "text", "text": {"content": "\n".join(lines)}, "at": {"atMobiles": None, "isAtAll": False}}

url = f"{(connection['host'] or 'https://oapi.dingtalk.com').rstrip('/')}/robot/send"
try:
    response = requests.post(url, params={"access_token": connection["password"]}, json=message, timeout=60)
except requests.RequestException as error:
    # The address holds the robot's token, so it stays out of the log.
    sys.exit(f"DingTalk could not be reached: {type(error).__name__}")
if not response.ok or int(response.json()["errcode"]) != 0:
    sys.exit(f"DingTalk answered {response.status_code}: {response.text}")

Path("announce.json").write_text(json.dumps(sum(counts.values())), encoding="utf-8")
