"""An OpenAI-compatible server on loopback that answers from a script, for the real client to talk to."""

import json
import threading
from collections import deque
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from gateway.model import LanguageModel

HANG = object()
"""A reply that never comes."""


@dataclass(frozen=True)
class HttpError:
    status: int
    message: str = "scripted failure"


class CutOff(str):
    """Text that ends because the server's tokens ran out."""


class ModelServer:
    """Gives one reply to each request: a dict as JSON, a str as it is, `HANG` or an `HttpError`."""

    def __init__(self, *replies):
        self.replies = deque(replies)
        self.requests = []
        self.headers = []
        self.closing = threading.Event()
        self._http = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._http.script = self
        self.url = f"http://127.0.0.1:{self._http.server_port}/v1"

    def __enter__(self):
        threading.Thread(target=self._http.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.closing.set()
        self._http.shutdown()
        self._http.server_close()

    def model(self, **options):
        return LanguageModel("scripted", self.url, **options)

    @property
    def environment(self):
        return {"DUCKBQ_MODEL": "scripted", "DUCKBQ_MODEL_URL": self.url}

    @property
    def prompts(self):
        """All the text of each request so far."""
        return ["\n".join(message["content"] for message in request["messages"]) for request in self.requests]


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        script = self.server.script
        script.requests.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
        script.headers.append(self.headers)
        reply = script.replies.popleft() if script.replies else HttpError(400)
        if reply is HANG:
            script.closing.wait()
        elif isinstance(reply, HttpError):
            self._send(reply.status, {"error": {"message": reply.message}})
        else:
            message = {"role": "assistant", "content": reply if isinstance(reply, str) else json.dumps(reply)}
            reason = "length" if isinstance(reply, CutOff) else "stop"
            choices = [{"index": 0, "message": message, "finish_reason": reason}]
            self._send(200, {"id": "1", "object": "chat.completion", "created": 1, "model": "m", "choices": choices})

    def _send(self, status, body):
        data = json.dumps(body).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)

    def log_message(self, *_):
        pass
