import base64
import json

from tests.kestra.helpers import source, write_migration


def test_secrets_prints_what_is_needed_and_names_what_is_missing(tmp_path, cli):
    needs = {f"CONN_{name.upper()}": source("connection", name, name == "aws") for name in ("shop", "crm", "aws")}
    folder = write_migration(tmp_path, "shop", {"etl": ("tasks: []", {"needs": {"secrets": needs}})})
    export = {"shop": "postgres://etl:p%40ss-word@db/shop?sslmode=require", "unused": "http://user:other-word@host"}
    (tmp_path / "connections.json").write_text(json.dumps(export))
    status, text, message = cli("secrets", folder, "--connections", tmp_path / "connections.json")
    values = {
        name: json.loads(base64.b64decode(value)) for name, value in (line.split("=", 1) for line in text.split())
    }
    assert values.keys() == {"SECRET_CONN_SHOP", "SECRET_CONN_AWS"} and values["SECRET_CONN_AWS"] is None
    assert values["SECRET_CONN_SHOP"]["password"] == "p@ss-word"
    assert values["SECRET_CONN_SHOP"]["jdbc_url"] == "jdbc:postgresql://db:5432/shop?sslmode=require"
    assert status == 1 and "'crm'" in message and "-word" not in message
