"""A model service on loopback, which answers each request with the next of its replies."""

import json
import threading
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@dataclass
class Answer:
    body: object
    status: int = 200
    headers: dict = field(default_factory=dict)
    missing_bytes: int = 0


SILENCE = Answer(None)


def openai(text, finish_reason="stop"):
    choice = {"message": {"role": "assistant", "content": text}, "finish_reason": finish_reason}
    return Answer({"model": "served", "choices": [choice]})


def anthropic(text, stop_reason="end_turn"):
    content = [{"type": "thinking", "thinking": "hm"}, {"type": "text", "text": text}]
    return Answer({"model": "served", "content": content, "stop_reason": stop_reason})


def error(status, message="no", headers=None, **keys):
    body = {"type": "error", "error": {"message": message} | keys}
    return Answer(body, status, {"retry-after-ms": "1"} if headers is None else headers)


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        self.body = self.rfile.read(int(self.headers["Content-Length"])).decode()
        self.server.requests.append(self)
        self.server.was_asked.set()
        answer = self.server.answers.pop(0)
        if answer is SILENCE:
            self.server.is_closing.wait()
            return
        body = answer.body if isinstance(answer.body, bytes) else json.dumps(answer.body).encode()
        self.send_response(answer.status)
        length = {"Content-Length": str(len(body) + answer.missing_bytes)}
        for name, value in (answer.headers | length).items():
            self.send_header(name, value)
        self.end_headers()
        with suppress(ConnectionError):
            self.wfile.write(body)

    def log_message(self, *_):
        pass


class ModelServer(ThreadingHTTPServer):
    def __init__(self, answers):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.answers = list(answers)
        self.requests = []
        self.was_asked = threading.Event()
        self.is_closing = threading.Event()
        threading.Thread(target=self.serve_forever, args=[0.01]).start()

    def close(self):
        self.is_closing.set()
        self.shutdown()
        self.server_close()
