"""A local BigQuery server, and the real Google clients pointed at it.

The server runs on DuckDB: it proves the protocol, never the meaning of the SQL.
"""

import contextlib
import io
import subprocess
import tempfile
import uuid
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from tests.support.bigquery_environment import server_python

PROJECT = "test-project"


@dataclass
class LocalBigQuery:
    """The address of the server, or of a proxy in front of it."""

    endpoint: str
    storage_endpoint: str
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

    def create_dataset(self, tables=None):
        """Makes a dataset under a new name, which it returns, holding `tables`: names and Arrow tables."""
        dataset = f"d_{uuid.uuid4().hex[:12]}"
        self.client.create_dataset(dataset)
        for name, rows in (tables or {}).items():
            self.load(f"{dataset}.{name}", rows)
        return dataset

    def load(self, table, rows):
        """Creates or replaces `dataset.table`."""
        from google.cloud.bigquery import LoadJobConfig

        file = io.BytesIO()
        pq.write_table(pa.table(rows), file)
        config = LoadJobConfig(source_format="PARQUET", write_disposition="WRITE_TRUNCATE")
        self.client.load_table_from_file(file, table, rewind=True, size=file.tell(), job_config=config).result()

    def run(self, googlesql, dataset=None):
        """Runs any statement, DDL and DML included, and returns its rows as tuples."""
        from google.cloud.bigquery import QueryJobConfig

        config = QueryJobConfig(default_dataset=dataset and f"{self.project}.{dataset}")
        return [row.values() for row in self.client.query_and_wait(googlesql, job_config=config, job_retry=None)]


@contextlib.contextmanager
def local_bigquery():
    """Starts an empty server on free loopback ports."""
    launcher = Path(__file__).with_name("bigquery_launcher.py")
    with tempfile.TemporaryDirectory() as folder, Path(folder, "log").open("w") as log:
        command = [server_python(), "-I", launcher, folder, PROJECT]
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=log, text=True) as server:
            try:
                ports = server.stdout.readline().split()
                if not ports:
                    raise RuntimeError(f"The local BigQuery server did not start:\n{Path(log.name).read_text()}")
                yield LocalBigQuery(f"http://127.0.0.1:{ports[0]}", f"127.0.0.1:{ports[1]}")
            finally:
                server.kill()
