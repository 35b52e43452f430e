"""A loopback proxy in front of the local BigQuery server: it records calls, injects faults and reports costs.

A REST fault is `fault(call, forward) -> Reply | None`; `forward()` asks the server and None drops the connection.
A Storage fault is `fault(messages, context)`, a generator that stands between the server's messages and the client.
"""

import contextlib
import http.client
import itertools
import json
import re
import threading
import urllib.parse
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import grpc
from google.cloud.bigquery_storage_v1 import types

from tests.support.bigquery_server import LocalBigQuery

REST_METHODS = {
    "jobs.query": r"POST .*/queries",
    "jobs.getQueryResults": r"GET .*/queries/[^/]+",
    "jobs.insert": r"POST .*/jobs",
    "jobs.list": r"GET .*/jobs",
    "jobs.get": r"GET .*/jobs/[^/]+",
    "jobs.cancel": r"POST .*/cancel",
    "datasets.get": r"GET .*/datasets/[^/]+",
    "tables.insert": r"POST .*/tables",
    "tables.list": r"GET .*/tables",
    "tables.get": r"GET .*/tables/[^/]+",
    "tables.delete": r"DELETE .*/tables/[^/]+",
    "tabledata.list": r"GET .*/data",
}
STORAGE_SERVICE = "google.cloud.bigquery.storage.v1.BigQueryRead"
STORAGE_METHODS = {"CreateReadSession": types.CreateReadSessionRequest, "ReadRows": types.ReadRowsRequest}


@dataclass
class Call:
    method: str
    """A key of `REST_METHODS` or `STORAGE_METHODS`, or `dryRun`."""
    path: str
    body: object
    """The JSON body, the URL's parameters if there is none, or the gRPC request."""


@dataclass
class Reply:
    status: int
    body: dict


def error(status, reason=None, message="Injected by the test proxy"):
    """Answers with an error in the form of Google's REST reference, without asking the server."""
    errors = [{"reason": reason, "message": message, "domain": "global"}] if reason else []
    return lambda call, forward: Reply(status, {"error": {"code": status, "message": message, "errors": errors}})


def drop_request(call, forward):
    """Closes the connection before the server has seen the request."""


def drop_reply(call, forward):
    """Closes the connection after the server has acted."""
    forward()


def edit(change):
    """Lets `change(body)` alter the server's successful reply in place."""

    def fault(call, forward):
        reply = forward()
        if reply.status == 200:
            change(reply.body)
        return reply

    return fault


def abort(code, after=0):
    """Fails a Storage call with a gRPC status, after so many messages."""

    def fault(messages, context):
        yield from itertools.islice(messages, after)
        context.abort(code, "Injected by the test proxy")

    return fault


def stall(after=0):
    """Goes silent after so many messages, until the client hangs up."""

    def fault(messages, context):
        ended = threading.Event()
        context.add_callback(ended.set)
        yield from itertools.islice(messages, after)
        ended.wait(60)

    return fault


class Proxy(LocalBigQuery):
    """Has the methods of the server that it stands for. Use it in a `with` block."""

    def __init__(self, server):
        self.server = server
        self._earlier_jobs = len(server.jobs)
        self.calls = []
        self.scan_bytes = None
        """If set, what every query reads: dry runs report it, the cap is enforced, and jobs bill it."""
        self._faults = defaultdict(list)
        self._lock = threading.Lock()
        self._rest = ThreadingHTTPServer(("127.0.0.1", 0), _RestHandler)
        self._rest.proxy = self
        self._upstream = grpc.insecure_channel(server.storage_endpoint, [("grpc.max_receive_message_length", -1)])
        self._storage = grpc.server(ThreadPoolExecutor(32), [self._storage_handler()])
        storage_port = self._storage.add_insecure_port("127.0.0.1:0")
        super().__init__(f"http://127.0.0.1:{self._rest.server_port}", f"127.0.0.1:{storage_port}", server.service)

    def __enter__(self):
        threading.Thread(target=self._rest.serve_forever, args=(0.01,), daemon=True).start()
        self._storage.start()
        return self

    def __exit__(self, *exception):
        self._rest.shutdown()
        self._rest.server_close()
        self._storage.stop(grace=0.2).wait()
        self._upstream.close()

    @property
    def jobs(self):
        """Those that began since the proxy was made."""
        return self.server.jobs[self._earlier_jobs :]

    def inject(self, method, *faults, always=False):
        """Applies the faults to the next calls of `method`, one each; with `always`, the last one stays."""
        self._faults[method] += [(fault, always and fault is faults[-1]) for fault in faults]

    def heal(self):
        self._faults.clear()

    def bodies(self, method):
        return [call.body for call in self.calls if call.method == method]

    @property
    def methods(self):
        return [call.method for call in self.calls]

    def _fault_for(self, call):
        with self._lock:
            self.calls.append(call)
            if not (faults := self._faults[call.method]):
                return None
            fault, stays = faults[0]
            if not stays:
                del faults[0]
            return fault

    def _answer(self, call, forward):
        def priced():
            return forward() if self.scan_bytes is None else self._price(call, forward)

        fault = self._fault_for(call)
        return fault(call, priced) if fault else priced()

    def _price(self, call, forward):
        size = str(self.scan_bytes)
        cap = call.body.get("configuration", {}).get("query", call.body).get("maximumBytesBilled")
        if call.method != "dryRun" and cap and 0 < int(cap) < self.scan_bytes:
            message = f"Query exceeded limit for bytes billed: {cap}. {size} or higher required."
            return error(400, "bytesBilledLimitExceeded", message)(call, forward)
        reply = forward()
        statistics = reply.body.get("statistics", {})
        for part in (reply.body, statistics, statistics.get("query", {})):
            part.update({key: size for key in ("totalBytesProcessed", "totalBytesBilled") if key in part})
        return reply

    def _storage_handler(self):
        def relay(method, request, context):
            fault = self._fault_for(Call(method, "", STORAGE_METHODS[method].deserialize(request)))
            messages = self._upstream.unary_stream(f"/{STORAGE_SERVICE}/{method}")(request)
            context.add_callback(messages.cancel)
            try:
                yield from fault(messages, context) if fault else messages
            except grpc.RpcError as failure:
                context.abort(failure.code(), failure.details())

        # On the wire a unary reply is a stream of one message, so one kind of handler serves both methods.
        handlers = {
            method: grpc.unary_stream_rpc_method_handler(lambda *call, method=method: relay(method, *call))
            for method in STORAGE_METHODS
        }
        return grpc.method_handlers_generic_handler(STORAGE_SERVICE, handlers)


class _RestHandler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        with contextlib.suppress(ConnectionError):  # the client may hang up at any time
            super().handle()

    def relay(self):
        sent = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        reply = self.server.proxy._answer(self.describe(sent), lambda: self.forward(sent))
        if reply is None:
            self.close_connection = True
            return
        body = json.dumps(reply.body).encode()
        self.send_response(reply.status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        for name, value in self.upload_headers:
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = relay
    upload_headers = ()

    def describe(self, sent):
        url = urllib.parse.urlsplit(self.path)
        is_json = sent and self.headers.get("Content-Type", "").startswith("application/json")
        body = json.loads(sent) if is_json else dict(urllib.parse.parse_qsl(url.query))
        line = f"{self.command} {url.path}"
        method = next((name for name, pattern in REST_METHODS.items() if re.fullmatch(pattern, line)), line)
        is_dry_run = body.get("configuration", body).get("dryRun")
        return Call("dryRun" if is_dry_run else method, urllib.parse.unquote(url.path), body)

    def forward(self, sent):
        address = urllib.parse.urlsplit(self.server.proxy.server.endpoint).netloc
        with contextlib.closing(http.client.HTTPConnection(address)) as connection:
            connection.request(self.command, self.path, sent, {**self.headers, "Accept-Encoding": "identity"})
            response = connection.getresponse()
            self.upload_headers = [each for each in response.getheaders() if each[0] in ("Location", "Range")]
            return Reply(response.status, json.loads(response.read() or "{}"))

    def log_message(self, *arguments):
        pass
