"""A loopback server that answers the Messages API from a script, and keeps what it was sent."""

import itertools
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

_IDS = itertools.count(1)
USAGE = {"input_tokens": 100, "output_tokens": 50, "cache_creation_input_tokens": 20, "cache_read_input_tokens": 1000}


def reply(content, stop_reason):
    message = {"id": f"msg_{next(_IDS)}", "type": "message", "role": "assistant", "model": "scripted"}
    return 200, message | {"content": content, "stop_reason": stop_reason, "stop_sequence": None, "usage": USAGE}


def use(name, **given):
    return {"type": "tool_use", "id": f"toolu_{next(_IDS)}", "name": name, "input": given}


def calls(*uses):
    return reply(list(uses), "tool_use")


def call(name, **given):
    return calls(use(name, **given))


def say(text):
    return reply([{"type": "text", "text": text}], "end_turn")


def error(status, kind):
    return status, {"type": "error", "error": {"type": kind, "message": f"scripted {kind}"}}


class Api:
    """A step is a (status, body), or a function that gives one. `hooks` are the bodies that were posted to
    /robot/send, and `others` the paths of any other requests."""

    def __init__(self):
        self.steps, self.requests, self.hooks, self.others = [], [], [], []
        api = self

        class Handler(BaseHTTPRequestHandler):
            def answer(self):
                body = self.rfile.read(int(self.headers.get("content-length", 0)))
                if self.path == "/v1/messages":
                    status, answer = api._next(json.loads(body))
                elif self.path.startswith("/robot/send?"):
                    api.hooks.append(json.loads(body))
                    status, answer = 200, {"errcode": 0}
                else:
                    api.others.append(self.path)
                    status, answer = error(404, "not_found_error")
                content = json.dumps(answer).encode()
                self.send_response(status)
                self.send_header("content-type", "application/json")
                self.send_header("content-length", str(len(content)))
                self.send_header("retry-after-ms", "1")
                self.end_headers()
                self.wfile.write(content)

            do_GET = do_POST = do_PUT = answer

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()

    def play(self, *steps):
        self.steps, self.requests = list(steps), []

    def close(self):
        self._server.shutdown()
        self._server.server_close()

    @property
    def results(self):
        """The tool results of the conversation so far, as (text, failed)."""
        blocks = [block for message in self.requests[-1]["messages"] for block in message["content"]]
        return [(block["content"], block["is_error"]) for block in blocks if block["type"] == "tool_result"]

    @property
    def sent(self):
        return json.dumps(self.requests, ensure_ascii=False)

    def _next(self, request):
        self.requests.append(request)
        if not self.steps or not _well_formed(request["messages"]):
            return error(400, "invalid_request_error")
        step = self.steps.pop(0)
        return step() if callable(step) else step


def _well_formed(messages):
    """The API's documented rules: no empty content, and each tool use answered first thing in the next message."""
    waiting = []
    for message in messages:
        blocks = message["content"]
        answered = [block.get("tool_use_id") for block in blocks[: len(waiting)]]
        if not blocks or answered != waiting or any(block.get("text") == "" for block in blocks):
            return False
        waiting = [block["id"] for block in blocks if block["type"] == "tool_use"]
    return not waiting
