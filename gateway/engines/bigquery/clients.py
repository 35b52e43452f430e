"""Builds Google's two clients: for BigQuery with the user's credentials, or for a local server with none."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from typing import Any

import google.auth
import grpc
from google.auth.credentials import AnonymousCredentials
from google.auth.exceptions import GoogleAuthError
from google.cloud import bigquery
from google.cloud.bigquery_storage_v1 import BigQueryReadClient
from google.cloud.bigquery_storage_v1.services.big_query_read.transports import BigQueryReadGrpcTransport

from gateway.core.errors import BadInputError
from gateway.core.settings import Settings
from gateway.engines.bigquery.failures import credentials_error

_LOOPBACK = r"(?:localhost|127\.0\.0\.1|\[::1\]):\d{1,5}"
WINDOW_BYTES = 32 * 2**20
"""What a stream may send ahead of its reader: enough for 300 MiB/s across a round trip of 100 ms."""
# Left alone, gRPC keeps widening its window, and so buffers more and more ahead of a slow reader.
_FIXED_WINDOW = [("grpc.http2.bdp_probe", 0), ("grpc.http2.lookahead_bytes", WINDOW_BYTES)]


def make_clients(project: str, settings: Settings) -> tuple[bigquery.Client, BigQueryReadClient | None]:
    """No Storage client where the other has an endpoint of its own, whose jobs Google's service would not know."""
    if settings.endpoint:
        return loopback_client(project, settings.endpoint), None
    if settings.storage_endpoint:
        raise BadInputError("storage_endpoint is set without endpoint. Set both to use a local server, or neither.")
    try:
        credentials, _ = google.auth.default(scopes=bigquery.Client.SCOPE)
        client = bigquery.Client(project, credentials)
        if os.environ.get("BIGQUERY_EMULATOR_HOST"):
            return client, None
        return client, BigQueryReadClient(credentials=credentials, transport=bounded_transport)
    except GoogleAuthError as error:
        raise credentials_error(error) from None


def bounded_transport(**arguments: Any) -> BigQueryReadGrpcTransport:
    def channel(host: str, *, options: Sequence[tuple[str, Any]], **rest: Any) -> grpc.Channel:
        return BigQueryReadGrpcTransport.create_channel(host, options=[*options, *_FIXED_WINDOW], **rest)

    return BigQueryReadGrpcTransport(channel=channel, **arguments)


def loopback_client(project: str, endpoint: str) -> bigquery.Client:
    _check_loopback("endpoint", endpoint, "http://")
    return bigquery.Client(project, AnonymousCredentials(), client_options={"api_endpoint": endpoint.rstrip("/")})


def loopback_storage_client(endpoint: str) -> BigQueryReadClient:
    _check_loopback("storage_endpoint", endpoint, "")
    options = [("grpc.max_receive_message_length", -1), ("grpc.enable_http_proxy", 0), *_FIXED_WINDOW]
    channel = grpc.insecure_channel(endpoint.rstrip("/"), options)
    return BigQueryReadClient(transport=BigQueryReadGrpcTransport(channel=channel))


def _check_loopback(setting: str, endpoint: str, scheme: str) -> None:
    """A duckbq.toml that someone else wrote must not be able to send queries and staged data off the machine."""
    if not re.fullmatch(f"{scheme}{_LOOPBACK}/?", endpoint):
        raise BadInputError(
            f"{setting} must be a server on this machine, such as {scheme}127.0.0.1:9050, not {endpoint!r}. "
            "For any other server, pass your own client= and storage_client=."
        )
