"""S3 and Cloud Storage on loopback. Clients get their keys, region and endpoint, so none looks for them elsewhere.

Each server is a process of its own, since pyarrow can hold the GIL while it waits for a reply.
"""

import json
import os
import re
import subprocess
import sys
import threading
from contextlib import contextmanager
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from unittest import mock
from urllib.parse import parse_qsl, unquote, urlsplit

from pyarrow import fs


@dataclass(frozen=True)
class S3Server:
    address: str
    key: str = "test-key"
    secret: str = "test-secret"
    region: str = "us-east-1"

    @property
    def filesystem(self):
        endpoint = {"region": self.region, "endpoint_override": self.address, "scheme": "http"}
        return fs.S3FileSystem(access_key=self.key, secret_key=self.secret, allow_bucket_creation=True, **endpoint)

    def url(self, path):
        return f"s3://{self.key}:{self.secret}@{path}?region={self.region}&scheme=http&endpoint_override={self.address}"


@contextmanager
def local_s3():
    with mock.patch.dict(os.environ, AWS_EC2_METADATA_DISABLED="true"), _serving() as address:
        yield S3Server(address)


@contextmanager
def local_gcs(folder):
    """Serves a folder's files as every bucket. Yields a function from a path to its URL, for an anonymous client."""
    with _serving(folder) as address:
        yield lambda path: f"gs://anonymous@{path}?scheme=http&endpoint_override={address}&retry_limit_seconds=5"


@contextmanager
def _serving(*arguments):
    command = [sys.executable, "-P", __file__, *arguments]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        yield f"127.0.0.1:{int(process.stdout.readline())}"


class _CloudStorage(BaseHTTPRequestHandler):
    """The read calls of the JSON API."""

    def do_GET(self):
        url, objects = urlsplit(self.path), self.server.objects
        query = dict(parse_qsl(url.query))
        bucket, is_object, name = unquote(url.path.partition("/b/")[2]).partition("/o")
        name = name.removeprefix("/")

        def describe(name):
            return {"bucket": bucket, "name": name, "size": str(len(objects[name])), "generation": "1"}

        if not is_object:
            self._send(200, {"name": bucket})
        elif not name:
            prefix = query.get("prefix", "")
            names = [each for each in objects if each.startswith(prefix)]
            nested = [each for each in names if "delimiter" in query and "/" in each.removeprefix(prefix)]
            folders = sorted({each[: each.index("/", len(prefix)) + 1] for each in nested})
            self._send(200, {"items": [describe(each) for each in names if each not in nested], "prefixes": folders})
        elif name not in objects:
            self._send(404, {"error": {"code": 404, "message": "No such object"}})
        elif query.get("alt") == "media":
            start, end = re.fullmatch(r"bytes=(\d+)-(\d*)", self.headers.get("Range", "bytes=0-")).groups()
            self._send(200, objects[name][int(start) : int(end) + 1 if end else None])
        else:
            self._send(200, describe(name))

    def _send(self, status, body):
        data = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.send_response(status)
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)

    def log_message(self, *_):
        pass


def _serve(folder=None):
    if folder:
        server = ThreadingHTTPServer(("127.0.0.1", 0), _CloudStorage)
        files = (path for path in sorted(Path(folder).rglob("*")) if path.is_file())
        server.objects = {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}
        threading.Thread(target=server.serve_forever, daemon=True).start()
        port = server.server_port
    else:
        from moto.server import ThreadedMotoServer

        moto = ThreadedMotoServer("127.0.0.1", port=0, verbose=False)
        moto.start()
        _, port = moto.get_host_and_port()
    print(port, flush=True)
    sys.stdin.read()  # until the tests close it, or die


if __name__ == "__main__":
    _serve(*sys.argv[1:])
