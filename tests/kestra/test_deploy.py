"""What `deploy` sends, seen by a scripted server and a fake kestractl. test_server.py has what a real Kestra does."""

import json
import os
import socket
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from airflow2kestra.kestra import client
from tests.kestra.helpers import write_migration

KESTRACTL = """\
import json, os, sys
command, (namespace, source, target), flags = sys.argv[1:3], sys.argv[3:6], sys.argv[6:]
assert command == ["nsfiles", "upload"] and os.path.isfile(source) and target.strip("./"), sys.argv
assert "--override" in flags and set(flags) <= {"--override", "--allow-missing-namespace"}, flags
with open(sys.argv[0] + ".log", "a") as log:
    print(json.dumps([namespace, target, os.environ["KESTRACTL_HOST"]]), file=log)
"""
FLOW = "tasks:\n  - id: hello\n    type: io.kestra.plugin.core.log.Log\n    message: hello\n"


class Server(ThreadingHTTPServer):
    version, drops = "1.3.25", 0


class Handler(BaseHTTPRequestHandler):
    def answer(self):
        self.rfile.read(int(self.headers.get("content-length", 0)))
        path = self.path.removeprefix("/api/v1")
        if "files?" in path and self.server.drops:
            self.server.drops -= 1
            return
        self.server.seen.append(f"{self.command} {path}")
        answers = {"/configs": {"version": self.server.version}, "/plugins": [], "/main/flows/validate": [{}]}
        missing = self.command == "GET" and path not in answers
        body = json.dumps(answers.get(path, {})).encode()
        self.send_response(404 if missing else 200)
        self.send_header("content-length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    do_GET = do_POST = do_PUT = answer

    def log_message(self, *_):
        pass


@pytest.fixture
def server(monkeypatch, tmp_path):
    with Server(("127.0.0.1", 0), Handler) as running:
        running.seen = []
        threading.Thread(target=running.serve_forever, args=[0.01], daemon=True).start()
        for name in [name for name in os.environ if name.startswith("KESTRACTL_")]:
            monkeypatch.delenv(name)
        monkeypatch.setenv("KESTRACTL_HOST", f"http://127.0.0.1:{running.server_port}")
        monkeypatch.setenv("HOME", str(tmp_path))
        monkeypatch.setenv("PATH", str(tmp_path))
        monkeypatch.setattr(client, "WAITS", (0, 0))
        yield running
        running.shutdown()


@pytest.fixture
def folder(tmp_path):
    files = {"scripts/a.py": "", "scripts/deep/b.py": ""}
    return write_migration(tmp_path / "out", "shop", {"etl": (FLOW, {"files": list(files), "line": "1.3"})}, files)


def writes(server):
    return [line for line in server.seen if not line.startswith("GET") and "validate" not in line]


def test_files_go_one_by_one_before_the_flow_and_a_missing_flow_is_never_put(server, folder, cli):
    status, _, message = cli("deploy", folder)
    assert status == 0 and "namespace shop" in message and "127.0.0.1" in message
    upload = "POST /main/namespaces/shop/files?path=%2Fscripts%2F"
    assert writes(server) == [f"{upload}a.py", f"{upload}deep%2Fb.py", "POST /main/flows"]


def test_kestractl_uploads_where_it_is_installed(server, folder, cli, tmp_path):
    (tmp_path / "kestractl").write_text(f"#!{sys.executable}\n{KESTRACTL}")
    (tmp_path / "kestractl").chmod(0o755)
    assert cli("deploy", folder)[0] == 0
    calls = [json.loads(line) for line in (tmp_path / "kestractl.log").read_text().splitlines()]
    assert calls == [["shop", path, os.environ["KESTRACTL_HOST"]] for path in ("scripts/a.py", "scripts/deep/b.py")]
    assert writes(server) == ["POST /main/flows"]


def test_a_dry_run_writes_nothing(server, folder, cli):
    assert (cli("deploy", folder, "--dry-run")[0], writes(server)) == (0, [])


def test_a_flow_for_the_other_line_is_refused_with_the_remedy(server, folder, cli):
    server.version = "2.0.8"
    status, *texts = cli("deploy", folder)
    assert (status, writes(server)) == (1, []) and "--kestra 2" in "".join(texts)


def test_a_dropped_connection_is_retried_and_a_second_run_completes(server, folder, cli):
    server.drops = 4
    status, _, message = cli("deploy", folder)
    assert status == 1 and "the same command completes it" in message
    assert (cli("deploy", folder)[0], len(writes(server))) == (0, 3)


def test_an_unreachable_server_is_one_message(server, folder, cli):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        status, _, message = cli("deploy", folder, "--host", f"http://127.0.0.1:{unused.getsockname()[1]}")
    assert status == 1 and len(message.splitlines()) == 1 and "127.0.0.1" in message
