"""Reading AWS Secrets Manager."""

from __future__ import annotations

import base64
import json
from typing import Any

from .base import AwsBaseHook


class SecretsManagerHook(AwsBaseHook):
    client_type = "secretsmanager"

    def get_secret(self, secret_name: str) -> Any:
        found = self.conn.get_secret_value(SecretId=secret_name)
        return found["SecretString"] if "SecretString" in found else base64.b64decode(found["SecretBinary"])

    def get_secret_as_dict(self, secret_name: str) -> Any:
        return json.loads(self.get_secret(secret_name))
