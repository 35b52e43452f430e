"""llama.cpp's server on loopback, for the length of a run."""

import http.client
import socket
import subprocess
import time
from contextlib import contextmanager, suppress

from gateway.model import LanguageModel

# One thread and no sampling, so that a run can be repeated. No right answer here needs 400 tokens.
_OPTIONS = "--threads 1 --parallel 1 --temp 0 --ctx-size 4096 --n-predict 400 --flash-attn off"


@contextmanager
def serving(program, weights, log):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = [program, "--model", weights.resolve(), "--host", "127.0.0.1", "--port", str(port), *_OPTIONS.split()]
    with log.open("w") as output, subprocess.Popen(command, stdout=output, stderr=output) as process:
        try:
            deadline = time.monotonic() + 120
            while not _is_ready(port):
                if process.poll() is not None or time.monotonic() > deadline:
                    raise SystemExit(f"{program} did not start. See {log}.")
                time.sleep(0.5)
            yield LanguageModel(weights.stem, f"http://127.0.0.1:{port}/v1", timeout=600)
        finally:
            process.terminate()


def _is_ready(port):
    connection = http.client.HTTPConnection("127.0.0.1", port, timeout=5)
    with suppress(OSError):
        connection.request("GET", "/health")
        return connection.getresponse().status == 200
    return False
