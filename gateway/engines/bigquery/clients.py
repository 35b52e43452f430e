"""Builds Google's two clients."""

from __future__ import annotations

import grpc
from google.auth.credentials import AnonymousCredentials
from google.cloud import bigquery
from google.cloud.bigquery_storage_v1 import BigQueryReadClient
from google.cloud.bigquery_storage_v1.services.big_query_read.transports import BigQueryReadGrpcTransport


def loopback_client(project: str, endpoint: str) -> bigquery.Client:
    return bigquery.Client(project, AnonymousCredentials(), client_options={"api_endpoint": endpoint})


def loopback_storage_client(endpoint: str) -> BigQueryReadClient:
    options = [("grpc.max_receive_message_length", -1), ("grpc.enable_http_proxy", 0)]
    return BigQueryReadClient(transport=BigQueryReadGrpcTransport(channel=grpc.insecure_channel(endpoint, options)))
