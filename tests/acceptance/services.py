"""The services that cases talk to, on the loopback ports that their connections name."""

import fcntl
import hashlib
import json
import os
import shutil
import subprocess
import tempfile
import threading
from collections import Counter
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qsl, urlsplit

from tests.acceptance.blocks import StepFailed

POSTGRES_PORT = 15432
HTTP_PORT = 18080
STATE = Path(tempfile.gettempdir(), f"airflow2kestra-acceptance-{os.getuid()}")


@contextmanager
def exclusive(name):
    """Holds a fixed port or path against other threads, and against other runs of the harness."""
    STATE.mkdir(exist_ok=True)
    with open(STATE / f"{name}.lock", "w") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        yield


def lacking(needs):
    """What this machine lacks of a case's `needs`."""
    found = {"postgres": _postgres_folder(), "node": shutil.which("node"), "ts-sdk": shutil.which("npm")}
    return [need for need in needs if not found.get(need, True)]


@contextmanager
def http(files, port=HTTP_PORT):
    """Describes each request back as JSON. /status/N, /after/N and /data/NAME change the answer."""
    try:
        server = ThreadingHTTPServer(("127.0.0.1", port), _Mirror)
    except OSError as error:
        raise StepFailed(f"the HTTP service cannot listen on port {port}: {error}") from None
    server.files, server.visits = Path(files), Counter()
    threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
    try:
        yield server.server_address[1]
    finally:
        server.shutdown()
        server.server_close()


class _Mirror(BaseHTTPRequestHandler):
    def do_GET(self):
        target = urlsplit(self.path)
        sent = {name.lower(): value for name, value in self.headers.items()}
        request = {
            "body": self.rfile.read(int(sent.get("content-length") or 0)).decode(),
            "headers": {name: sent[name] for name in sorted(sent) if name == "authorization" or name[:2] == "x-"},
            "method": self.command,
            "path": target.path,
            "query": dict(sorted(parse_qsl(target.query), key=lambda pair: pair[0])),
        }
        self.server.visits[target.path] += 1
        status, content = 200, json.dumps(request).encode()
        match target.path.split("/")[1:]:
            case ["status", code]:
                status = int(code)
            case ["after", misses] if self.server.visits[target.path] <= int(misses):
                status = 404
            case ["data", name] if (self.server.files / name).is_file():
                content = (self.server.files / name).read_bytes()
            case ["data", *_]:
                status = 404
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content)

    do_POST = do_PUT = do_PATCH = do_DELETE = do_GET

    def log_message(self, *_):
        pass


@contextmanager
def postgres(port=POSTGRES_PORT):
    """A new cluster with the empty database `warehouse`, owned by `etl`."""
    programs = _postgres_folder()
    user = "postgres" if os.geteuid() == 0 else None  # PostgreSQL does not run as root
    home = Path(tempfile.mkdtemp(prefix="acceptance-postgres-"))
    if user:
        shutil.chown(home, user)

    def call(program, *arguments, script=""):
        _run([programs / program, *arguments], cwd=home, user=user, input=script)

    try:
        call("initdb", "--pgdata=data", "--no-sync", "--encoding=UTF8", "--no-locale", "--auth=trust")
        (home / "data/pg_hba.conf").write_text("host all all 127.0.0.1/32 scram-sha-256\n")
        setup = "CREATE ROLE etl LOGIN PASSWORD 'fake-password'\nCREATE DATABASE warehouse OWNER etl\n"
        call("postgres", "--single", "-F", "-D", "data", "postgres", script=setup)
        settings = f"-F -c port={port} -c listen_addresses=127.0.0.1 -c unix_socket_directories= -c timezone=UTC"
        call("pg_ctl", "--pgdata=data", "--log=log", f"--options={settings}", "--wait", "start")
        try:
            yield port
        finally:
            call("pg_ctl", "--pgdata=data", "--mode=immediate", "stop")
    finally:
        shutil.rmtree(home, ignore_errors=True)


def bundle(project):
    """Packs a case's TypeScript project with the real SDK, once for each state of its source."""
    sources = sorted(path for path in project.rglob("*") if path.is_file() and "node_modules" not in path.parts)
    copy = STATE / f"ts-{hashlib.sha256(b''.join(path.read_bytes() for path in sources)).hexdigest()[:12]}"
    with exclusive(copy.name):
        if not (copy / "dist/bundle.mjs").exists():
            shutil.copytree(project, copy, dirs_exist_ok=True, copy_function=shutil.copyfile)
            _run(["npm", "install", "--no-audit", "--no-fund"], cwd=copy)
            _run(["npm", "run", "bundle"], cwd=copy)
    return copy / "dist/bundle.mjs"


def _postgres_folder():
    initdb = shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None)
    return initdb and Path(initdb).resolve().parent


def _run(command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    if done.returncode:
        raise StepFailed(f"{' '.join(map(str, command))} failed:\n{done.stdout[-1000:]}{done.stderr[-1000:]}")
