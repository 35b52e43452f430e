"""A local BigQuery server, and the real Google clients pointed at it.

Google's reference implementation runs its GoogleSQL. Its bills are a model of the documentation, not BigQuery's.
"""

import contextlib
import threading
import uuid
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property
from http.server import ThreadingHTTPServer

import grpc

from tests.support.bigquery_service.rest import Handler, Service
from tests.support.bigquery_service.storage import Storage
from tests.support.bigquery_service.tables import Table

PROJECT = "test-project"


@dataclass
class LocalBigQuery:
    """The address of the server, or of a proxy in front of it."""

    endpoint: str
    storage_endpoint: str
    service: Service | None = None
    """The server's state. Tests may patch its `time_zone`, `largest_result` and `warehouse.seconds_ahead`."""
    project: str = PROJECT

    @cached_property
    def client(self):
        from gateway.engines.bigquery.clients import loopback_client

        return loopback_client(self.project, self.endpoint)

    @cached_property
    def storage_client(self):
        from gateway.engines.bigquery.clients import loopback_storage_client

        return loopback_storage_client(self.storage_endpoint)

    @property
    def environment(self):
        """Variables that point the `duckbq` command here."""
        return {"DUCKBQ_ENDPOINT": self.endpoint, "DUCKBQ_STORAGE_ENDPOINT": self.storage_endpoint}

    def target(self, dataset):
        return f"bigquery://{self.project}/{dataset}"

    def connect(self, dataset, **options):
        import gateway

        clients = {"client": self.client, "storage_client": self.storage_client}
        return gateway.connect(self.target(dataset), **clients | options)

    @property
    def jobs(self):
        """Every job so far, oldest first. Dry runs are no jobs."""
        return list(self.service.jobs.values())

    def create_dataset(self, tables=None, location="US"):
        """Makes a dataset under a new name, which it returns, holding `tables`: names and Arrow tables."""
        dataset = f"d_{uuid.uuid4().hex[:12]}"
        self.service.warehouse.datasets[self.project, dataset] = location
        for name, rows in (tables or {}).items():
            self.load(f"{dataset}.{name}", rows)
        return dataset

    def load(self, table, rows, **options):
        """Creates or replaces `dataset.table`.

        The options are `partition`, `require_filter`, `primary_key`, `size`, `days` and `bulk`: see `Table`.
        """
        self.service.warehouse.put((self.project, *table.split(".")), Table.of(rows, **options))

    @contextlib.contextmanager
    def holding(self, pattern=""):
        """Jobs whose SQL matches keep running until they are cancelled or the block ends."""
        hold = pattern, threading.Event()
        self.service.holds.append(hold)
        try:
            yield
        finally:
            self.service.holds.remove(hold)
            hold[1].set()

    def run(self, googlesql, dataset=None):
        """Runs any statement, DDL and DML included, and returns its rows as tuples."""
        from google.cloud.bigquery import QueryJobConfig

        config = QueryJobConfig(default_dataset=dataset and f"{self.project}.{dataset}")
        return [row.values() for row in self.client.query_and_wait(googlesql, job_config=config, job_retry=None)]


@contextlib.contextmanager
def local_bigquery():
    """Starts an empty server on free loopback ports."""
    service = Service()
    storage = grpc.server(ThreadPoolExecutor(32), [Storage(service.warehouse).handler()])
    storage_port = storage.add_insecure_port("127.0.0.1:0")
    with _RestServer(("127.0.0.1", 0), Handler) as rest:
        rest.service = service
        threading.Thread(target=rest.serve_forever, args=(0.05,), daemon=True).start()
        storage.start()
        try:
            yield LocalBigQuery(f"http://127.0.0.1:{rest.server_port}", f"127.0.0.1:{storage_port}", service)
        finally:
            for job in list(service.jobs.values()):
                job.cancel()
            rest.shutdown()
            storage.stop(grace=None).wait()


class _RestServer(ThreadingHTTPServer):
    request_queue_size = 64
