"""A chat endpoint on 127.0.0.1, which can be slow, refuse, and die."""

import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

KEY = "sk-a-secret-key"


def some_legal_move(messages):
    moves = re.search("Legal moves: (.*)", messages[-1]["content"])[1].split()
    return rf"\boxed{{{next((move for move in moves if move[1] == 'h'), moves[-1])}}}"


class Server(ThreadingHTTPServer):
    """`before(request)` may wait, and may return the status of an error, or 0 to hang up.

    It may also return a whole answer: a dict with `status` and `body`.
    """

    request_queue_size = 128
    daemon_threads = True

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.before, self.answer = lambda request: None, some_legal_move
        self.model = "tiny-v1"
        self.answered, self.in_flight, self.most_in_flight = [], 0, 0
        self.lock = threading.Lock()

    def handle_error(self, request, client_address):
        """A client that was killed."""


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        server = self.server
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        given_key = self.headers["Authorization"].removeprefix("Bearer ")
        if given_key != KEY:
            return self.send(401, {"error": {"message": f"wrong key {given_key}"}})
        if not request["model"].startswith("tiny") or self.path != "/v1/chat/completions":
            return self.send(404, {"error": {"message": "not found"}})
        with server.lock:
            server.in_flight += 1
            server.most_in_flight = max(server.most_in_flight, server.in_flight)
        status = server.before(request)
        with server.lock:
            server.in_flight -= 1
        if isinstance(status, dict):
            return self.send(status["status"], status["body"])
        if status is not None:
            return status and self.send(status, {"error": {"message": f"busy, {given_key}"}})
        server.answered.append(request)
        message = {"role": "assistant", "content": server.answer(request["messages"])}
        usage = {"prompt_tokens": 100, "completion_tokens": 7, "total_tokens": 107}
        return self.send(
            200, {"choices": [{"message": message}], "usage": usage, "model": server.model}
        )

    def send(self, status, content):
        data = json.dumps(content).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(data)))
        self.send_header("retry-after-ms", "1")
        self.end_headers()
        self.wfile.write(data)

    def log_message(self, *_):
        pass
