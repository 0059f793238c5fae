"""A local stand-in for Resend's POST /emails, written from its API reference."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

KEY = "re_Test_Key123"
FIELDS = {
    "from",
    "to",
    "subject",
    "cc",
    "bcc",
    "reply_to",
    "html",
    "text",
    "headers",
    "attachments",
}
LOSE_ANSWER = object()


class FakeResend(ThreadingHTTPServer):
    """`script` holds the next answers: (status, error name), or LOSE_ANSWER after accepting."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_address[1]}"
        self.accepted, self.script, self.seen = [], [], {}

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        step = self.server.script.pop(0) if self.server.script else None
        key = self.headers["Idempotency-Key"]
        if refusal := step if isinstance(step, tuple) else self.refusal(body, key):
            status, name = refusal
            message = f"Refused for {self.headers['Authorization']}"
            self.answer(status, {"statusCode": status, "name": name, "message": message})
            return
        if key not in self.server.seen:
            self.server.accepted.append(body)
            self.server.seen[key] = (body, f"id-{len(self.server.accepted)}")
        if step is not LOSE_ANSWER:
            self.answer(200, {"id": self.server.seen[key][1]})

    def refusal(self, body, key):
        if self.path != "/emails":
            return 404, "not_found"
        if self.headers["Authorization"] != f"Bearer {KEY}":
            return 403, "invalid_api_key"
        if not 1 <= len(key) <= 256:
            return 400, "invalid_idempotency_key"
        if not {"from", "to", "subject"} <= body.keys() <= FIELDS or not 1 <= len(body["to"]) <= 50:
            return 422, "missing_required_field"
        if self.server.seen.get(key, (body,))[0] != body:
            return 409, "invalid_idempotent_request"
        return None

    def answer(self, status, body):
        content = json.dumps(body).encode()
        self.send_response(status)
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *_):
        pass
